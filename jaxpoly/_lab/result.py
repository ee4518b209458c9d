"""The result of `bias_variance`."""

import dataclasses
from typing import Any

import numpy as np

from jaxpoly._lab import table
from jaxpoly._lab.experiment import Setup

PER_DEGREE = (
    *("bias2", "bias2_se", "variance", "variance_se", "noise", "mse", "mse_se"),
    *("median_mse", "dropped", "status", "points_needed"),
)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """Each degree's expected squared error on a new point, and its parts. Prints as a table.

    Arrays up to `points_needed` have an entry for each degree, and the three curves have a row.
    """

    degrees: np.ndarray
    bias2: np.ndarray
    bias2_se: np.ndarray
    variance: np.ndarray
    variance_se: np.ndarray
    noise: np.ndarray  # its variance
    mse: np.ndarray  # bias2 + variance + noise
    mse_se: np.ndarray
    median_mse: np.ndarray  # a typical dataset's
    dropped: np.ndarray  # datasets too near singular to fit
    status: np.ndarray  # "ok", "exact", "heavy-tailed" or "infinite"
    points_needed: np.ndarray  # for a finite variance; 0 where no rule sets a least number
    x: np.ndarray
    truth: np.ndarray
    mean_curve: np.ndarray
    bias2_curve: np.ndarray
    variance_curve: np.ndarray
    train_mse: np.ndarray
    train_mse_se: np.ndarray
    sample_curves: np.ndarray
    device: str
    seconds: float
    _setup: Setup

    @property
    def setup(self) -> dict[str, Any]:
        """The arguments that repeat this run, with a target that is no formula only described."""
        s = self._setup
        design = "random" if s.design is None else "grid" if s.on_grid else s.design.tolist()
        return {
            "target": s.target.text,
            "degrees": list(s.degrees),
            "domain": list(s.domain),
            "design": design,
            "test_x": None if s.test_x is None else s.test_x.tolist(),
            "dtype": s.dtype.name,
            **{name: getattr(s, name) for name in ("points", "trials", "noise", "ridge")},
            **{name: getattr(s, name) for name in ("intercept", "sampler", "seed")},
        }

    def rows(self) -> list[dict[str, Any]]:
        """The figures of each degree, as plain Python values."""
        return [
            {"degree": degree, "points": self._setup.points, "ridge": self._setup.ridge}
            | {name: getattr(self, name)[k].item() for name in PER_DEGREE}
            for k, degree in enumerate(self._setup.degrees)
        ]

    def __repr__(self) -> str:
        return table.report(self.setup, self.rows(), self.device, self.seconds)
