"""What was run, as plain data. A result keeps this, and none of the user's functions."""

import contextlib
import dataclasses
from typing import Literal

import numpy as np

from jaxpoly._text.numbers import exactly, significant

MOST_LISTED = 6  # test points that a heading spells out


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """The defaults are those of a bootstrap."""

    engine: Literal["exact", "polynomial", "general"] = "general"
    target_text: str
    labels: tuple[str, ...]
    degrees: tuple[int, ...]  # none, if there are models
    domain: tuple[float, float] = (0.0, 0.0)
    design: np.ndarray | None = None  # the x of a fixed design
    design_text: str = "bootstrap"  # or "random", "grid", "given", or a distribution
    points: int
    trials: int
    seed: int
    dtype: np.dtype
    noise: float = 0.0  # the standard deviation, or its root mean square over the domain
    noise_text: str | None = None  # where it varies with x
    test_x: np.ndarray | None = None
    ridge: float = 0.0
    intercept: bool = True
    sampler: str = "plain"
    weighted: bool = False  # whether degrees are fitted with the sigmas of a `Fit`

    @property
    def from_data(self) -> bool:
        return self.design_text == "bootstrap"

    @property
    def counts(self) -> np.ndarray:
        """The number of unknowns at each degree."""
        return np.array(self.degrees) + self.intercept

    def plain(self) -> Settings:
        """A copy without what a subclass adds."""
        return Settings(**{f.name: getattr(self, f.name) for f in dataclasses.fields(Settings)})

    def arguments(self) -> dict[str, object]:
        """Those that repeat the run. What is no formula or number is only described."""
        found: dict[str, object]
        found = {"degrees": self.degrees} if self.degrees else {"models": self.labels}
        found |= {"trials": self.trials, "seed": self.seed}
        if not self.from_data:
            found |= {
                "target": self.target_text,
                "domain": self.domain,
                "design": self.design if self.design_text == "given" else self.design_text,
                "points": self.points,
                "noise": self.noise_text or self.noise,
                "ridge": self.ridge,
                "intercept": self.intercept,
                "test_x": self.test_x,
                "sampler": self.sampler,
                "dtype": self.dtype.name,
            }
        return {name: np.asarray(value, object).tolist() for name, value in found.items()}

    def heading(self, varied: tuple[str, ...] = ()) -> str:
        """The experiment in a line, less whatever varies in a sweep."""
        if self.from_data:
            return self.target_text
        lo, hi = map(exactly, self.domain)
        count = "" if "points" in varied else f"{self.points} "
        points = "point" if count == "1 " else "points"
        placed = {"random": "random", "grid": "evenly spaced", "given": "given"}
        if how := placed.get(self.design_text):
            parts = [f"y = {self.target_text} on [{lo}, {hi}]", f"{count}{how} {points}"]
        else:
            parts = [f"y = {self.target_text}", f"{count}{points} from {self.design_text}"]
        if "noise_sd" not in varied:
            noise = self.noise_text or self.noise
            parts.append(f"noise sd {level(noise)}" if noise else "no noise")
        if self.weighted:
            parts.append("weighted as the fit was")
        if self.ridge and "ridge" not in varied:
            parts.append(f"ridge {level(self.ridge)}")
        if not self.intercept:
            parts.append("no intercept")
        if self.test_x is not None and len(self.test_x) <= MOST_LISTED:
            verb = "tested at" if len(self.test_x) == 1 else "averaged over"
            parts.append(f"{verb} x = {', '.join(map(exactly, self.test_x))}")
        elif self.test_x is not None:
            parts.append(f"averaged over {len(self.test_x):,} x")
        return ", ".join(parts)


def level(value: object) -> str:
    """A degree, a label, or a setting that a sweep varies. A number gets six digits at most."""
    with contextlib.suppress(ValueError):
        if isinstance(value, str) and repr(float(value)) == value:  # as a float's label is
            value = float(value)
    return significant(value, 6) if isinstance(value, float) else str(value)
