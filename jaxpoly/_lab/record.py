"""Opens the results that release 0.2.0 pickled, whose settings were a `Record` in this module."""

from typing import Any

import numpy as np

from jaxpoly._lab.settings import Settings

FIELDS = (
    *("target_text", "labels", "degrees", "domain", "design", "points", "trials", "seed", "dtype"),
    *("noise", "test_x", "ridge", "intercept", "sampler", "exact", "tuned", "weighted"),
)


class Record:
    def __new__(cls, *values: Any) -> Any:
        old = dict(zip(FIELDS, values, strict=False))
        exact, tuned = old.pop("exact"), old.pop("tuned")
        old["engine"] = "exact" if exact else "polynomial" if tuned else "general"
        old["dtype"] = np.dtype(old["dtype"])
        old["design_text"] = old.pop("design") if isinstance(old["design"], str) else "given"
        if isinstance(old["noise"], str):
            old["noise_text"] = old.pop("noise")
        return Settings(**{name: value for name, value in old.items() if value is not None})
