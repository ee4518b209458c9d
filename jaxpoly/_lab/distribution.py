"""A SciPy distribution of x, of the old frozen kind or the new, behind one interface."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

SHOWN_TAIL = 1e-3  # of an unbounded distribution, left out of the curves at each end


class SciPyDistribution(Protocol):
    """Such as `scipy.stats.norm(0, 2)` or `scipy.stats.Normal(sigma=2)`."""

    def support(self) -> tuple[float, float]: ...


class Distribution(NamedTuple):
    text: str
    draw: Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]
    below: Callable[[np.ndarray], np.ndarray]  # the x with this chance of a lower one
    above: Callable[[np.ndarray], np.ndarray]  # and of a higher one
    chance: Callable[[np.ndarray], np.ndarray] | None  # of each x, if they are discrete

    @property
    def domain(self) -> tuple[float, float]:
        """Its support if that is bounded, and otherwise nearly all of it."""
        lo, hi = float(self.below(np.zeros(()))), float(self.above(np.zeros(())))
        if self.chance is None and np.isfinite([lo, hi]).all():
            return lo, hi
        return float(self.below(np.array(SHOWN_TAIL))), float(self.above(np.array(SHOWN_TAIL)))


def as_distribution(design: object) -> Distribution | None:
    """None if the design is no distribution."""
    methods = {name: getattr(design, name, None) for name in dir(design) if name in _METHODS}
    if "rvs" not in methods and "icdf" not in methods:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            found = _frozen(design, methods) if "rvs" in methods else _modern(design, methods)
            median = found.below(np.array(0.5))
    except KeyError, TypeError:
        median = np.array(np.nan)
    if np.ndim(median) or not np.isfinite(median):
        raise ValueError(
            "a design that is a distribution must be of one number, and have valid parameters, "
            "such as scipy.stats.norm(0, 1)"
        )
    return found


_METHODS = ("rvs", "ppf", "isf", "sample", "icdf", "iccdf", "pmf", "pdf")


def _frozen(design: Any, methods: dict) -> Distribution:
    # `rvs` rounds a shifted discrete x to whole numbers, and wraps a shifted angle, where `ppf`
    # does neither. So x is drawn unshifted and unscaled, and moved here.
    standard, moves = design, {}
    if hasattr(design, "dist"):
        shapes = design.dist.numargs
        moves = dict(zip(("loc", "scale"), design.args[shapes:], strict=False))
        moves |= {name: design.kwds[name] for name in ("loc", "scale") if name in design.kwds}
        named = {name: value for name, value in design.kwds.items() if name not in moves}
        standard = design.dist(*design.args[:shapes], **named)

    def draw(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        x = np.asarray(standard.rvs(size=shape, random_state=rng), float)
        return moves.get("loc", 0) + moves.get("scale", 1) * x

    given = [f"{value}" for value in getattr(design, "args", ())]
    given += [f"{name}={value}" for name, value in getattr(design, "kwds", {}).items()]
    name = getattr(getattr(design, "dist", design), "name", "a distribution")
    text = f"{name}({', '.join(given)})"
    return Distribution(text, draw, methods["ppf"], methods["isf"], methods.get("pmf"))


def _modern(design: object, methods: dict) -> Distribution:
    def draw(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return np.asarray(methods["sample"](shape, rng=rng), float)

    # Here a continuous distribution has a `pmf` too, which is 0, or recurses if it is truncated or
    # transformed. A discrete one has an infinite density at each of its values.
    discrete = np.all(np.isinf(methods["pdf"](methods["icdf"](np.array([0.3, 0.6])))))
    chance = methods["pmf"] if discrete else None
    text = " ".join(str(design).split())
    return Distribution(text, draw, methods["icdf"], methods["iccdf"], chance)
