"""What was run, as plain data: a result keeps this, and none of the user's functions."""

from typing import NamedTuple

import numpy as np

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.formula import Formula
from jaxpoly._text.numbers import exactly, significant

MOST_LISTED = 6  # test points that a heading spells out


class Record(NamedTuple):
    """A target, a noise or a distribution that is no formula is only described."""

    target: str
    labels: tuple[str, ...]
    degrees: tuple[int, ...]  # none, if there were models
    domain: tuple[float, float] | None
    design: str | np.ndarray  # "random", "grid", "bootstrap", a distribution, or the x
    points: int
    trials: int
    seed: int
    dtype: str
    noise: float | str | None = None
    test_x: np.ndarray | None = None
    ridge: float = 0.0
    intercept: bool = True
    sampler: str = "plain"
    exact: bool = False  # whether nothing was sampled
    tuned: bool = False  # whether the polynomial kernel ran, which has a choice of samplers
    weighted: bool = False  # whether degrees were fitted with the sigmas of a `Fit`

    @property
    def from_data(self) -> bool:
        return self.noise is None

    @property
    def identity(self) -> str:
        """Equal for equal experiments, in any process."""
        return repr([part.tolist() if isinstance(part, np.ndarray) else part for part in self])

    def heading(self, varied: tuple[str, ...] = ()) -> str:
        """The experiment in a line, less whatever varies in a sweep."""
        if self.domain is None:
            return self.target
        lo, hi = map(exactly, self.domain)
        count = "" if "points" in varied else f"{self.points} "
        points = "point" if count == "1 " else "points"
        design = self.design if isinstance(self.design, str) else "given"
        placed = {"random": "random", "grid": "evenly spaced", "given": "given"}.get(design)
        if placed:
            parts = [f"y = {self.target} on [{lo}, {hi}]", f"{count}{placed} {points}"]
        else:
            parts = [f"y = {self.target}", f"{count}{points} from {design}"]
        if "noise_sd" not in varied:
            parts.append(f"noise sd {level(self.noise)}" if self.noise else "no noise")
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
    """A degree, a label, or a setting that a sweep varies."""
    return significant(value, 6) if isinstance(value, float) else str(value)


def record_of(setup: Setup, tuned: bool) -> Record:
    design: str | np.ndarray = "random" if setup.distribution is None else setup.distribution.text
    if setup.design is not None:
        design = "grid" if setup.on_grid else setup.design
    noise: float | str = setup.noise
    if isinstance(setup.noise_curve, Formula):
        noise = setup.noise_curve.text
    elif setup.noise_curve is not None:  # its size tells one lambda from another
        noise = f"{setup.noise_curve.text} (rms {significant(setup.noise)})"
    return Record(
        target=setup.target.text,
        labels=tuple(model.label for model in setup.models) or degree_labels(setup.degrees),
        degrees=setup.degrees,
        domain=setup.domain,
        design=design,
        points=setup.points,
        trials=setup.trials,
        seed=setup.seed,
        dtype=setup.dtype.name,
        noise=noise,
        test_x=setup.test_x,
        ridge=setup.ridge,
        intercept=setup.intercept,
        sampler=setup.sampler if tuned else "plain",
        exact=tuned and setup.design is not None,
        tuned=tuned,
        weighted=setup.sigma is not None and not setup.models,
    )


def degree_labels(degrees: tuple[int, ...]) -> tuple[str, ...]:
    return tuple(f"degree {degree}" for degree in degrees)
