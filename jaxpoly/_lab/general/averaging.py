"""Where fits are tested, and with what weights their errors are averaged over x.

A fit of any shape must be averaged well, steps included. Evenly spaced x would fall in step with a
grid design, so averages use Gauss's rule in panels, and the evenly spaced x serve only the curves.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
lazy from scipy.special import ndtr, ndtri

from jaxpoly._lab.distribution import Distribution

CURVE_POINTS = 501
ORDER = 6  # nodes in a panel
PANELS = 40  # before any is split
MOST_PANELS = 2000
MOST_SPLITS = 48  # halvings of a panel, which then spans a few steps of a float64
MOST_STEPS = 512  # points of a design, or values of a discrete x, that are each followed exactly
FINER = 8  # a panel is checked against this many parts of itself
TOLERANCE = 1e-6  # for each panel, as a share of the whole integral
REACH = 8  # in standard deviations of a normal; a chance much smaller is lost in 1 − chance
FAR_SHARE = 1e-4  # an average has not settled if its two farthest panels hold more than this

_NODES, _WEIGHTS = legendre.leggauss(ORDER)
_WIGGLE = legendre.legval(_NODES, np.eye(ORDER)[-1]) * np.sqrt(2 * ORDER - 1)

type Curves = Callable[[np.ndarray], list[np.ndarray]]


class Average(NamedTuple):
    """The average of a curve over x is `curve(x) @ weights`."""

    x: np.ndarray
    weights: np.ndarray
    shown: int  # this many x come first, for the curves; any others are Gauss nodes
    unbounded: bool = False  # whether the first and the last panel cut a tail off

    def doubt(self, curve: np.ndarray) -> float:
        """The likely error of an average, from what is too fine for each panel to follow."""
        return float(np.hypot.reduce(self._by_panel(curve) @ _WIGGLE, initial=0))

    def settles(self, curve: np.ndarray) -> bool:
        """Whether the far tails of a distribution add next to nothing to an average."""
        parts = self._by_panel(curve).sum(1)
        return not self.unbounded or bool(parts[0] + parts[-1] <= FAR_SHARE * parts.sum())

    def _by_panel(self, curve: np.ndarray) -> np.ndarray:
        return (curve * self.weights)[self.shown :].reshape(-1, ORDER)


def over_points(x: np.ndarray) -> Average:
    return Average(x, np.full(len(x), 1 / len(x)), len(x))


def over_domain(curves: Curves, domain: tuple[float, float], design: np.ndarray | None) -> Average:
    """Uniformly, and finely enough for `curves`.

    Neighbours and trees jump at a design's points and midway between them, so panels end there.
    """
    lo, hi = domain
    points = np.unique([] if design is None else (design - lo) / (hi - lo))
    if 0 < len(points) <= MOST_STEPS:
        breaks = np.unique(np.r_[0, points, (points[1:] + points[:-1]) / 2, 1].clip(0, 1))
        parts = np.r_[0, np.ceil(np.diff(breaks) * PANELS).cumsum()]
        edges = np.interp(np.arange(parts[-1] + 1), parts, breaks)
    else:  # closer at the ends, where fits change fastest
        edges = np.sin(np.linspace(0, np.pi / 2, PANELS + 1)) ** 2
    x, weights = _refined(curves, edges, lambda t: (lo + (hi - lo) * t, np.ones_like(t)))
    return _with_curves(domain, x, weights, unbounded=False)


def over_distribution(curves: Curves, domain: tuple[float, float], source: Distribution) -> Average:
    """By a distribution, written as a function of a standard normal so as to reach its tails."""

    def place(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, tail = np.empty_like(z), ndtr(-np.abs(z))
        x[z < 0], x[z >= 0] = source.below(tail[z < 0]), source.above(tail[z >= 0])
        return x, np.exp(-(z**2) / 2)

    if source.chance is not None:
        first, last = place(np.array([-REACH, REACH], float))[0]
        if last - first < MOST_STEPS * ORDER:
            x = np.arange(first, last + 1)
            chance = source.chance(x)
            if abs(chance.sum() - 1) < TOLERANCE:  # unless its values are not a whole step apart
                return Average(x, chance / chance.sum(), len(x))
    inner = ndtri(np.linspace(0, 1, PANELS)[1:-1])
    outer = np.arange(2.5, REACH + 0.25, 0.5)
    x, weights = _refined(curves, np.r_[-outer[::-1], inner, outer], place)
    average = _with_curves(domain, x, weights, unbounded=True)
    if not all(average.settles(curve**2) for curve in curves(average.x)):
        raise ValueError(
            f"the target or the noise has no mean square under {source.text}, whose tails are too "
            "heavy for it: choose another design, or give test_x"
        )
    return average


def _with_curves(
    domain: tuple[float, float], x: np.ndarray, weights: np.ndarray, unbounded: bool
) -> Average:
    every = np.r_[np.linspace(*domain, CURVE_POINTS), x.ravel()]
    weights = np.r_[np.zeros(CURVE_POINTS), weights.ravel() / weights.sum()]
    return Average(every, weights, CURVE_POINTS, unbounded)


def _refined(
    curves: Curves, edges: np.ndarray, place: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights by panel. Panels are halved until each curve's spread has settled.

    `place` takes the variable of integration to x and its density.
    """

    def rule(parts: int) -> tuple[np.ndarray, np.ndarray]:
        within = (np.arange(parts)[:, None] + (_NODES + 1) / 2).ravel() / parts
        width = np.diff(edges)[:, None]
        x, density = place(edges[:-1, None] + width * within)
        return x, density * width * np.tile(_WEIGHTS, parts) / parts

    for _ in range(MOST_SPLITS):
        (x, weights), (fine_x, fine_weights) = rule(1), rule(FINER)
        signed = np.c_[-weights, fine_weights]
        rough = np.zeros(len(x), bool)
        for curve in curves(np.c_[x, fine_x].ravel()):
            y = curve.reshape(signed.shape) / (np.abs(curve).max() or 1)
            centre = np.average(y[:, ORDER:], weights=fine_weights)
            spread = (y - centre) ** 2
            # A spread much below the curve's own size is mostly rounding.
            whole = np.sum((spread[:, ORDER:] + (TOLERANCE * centre) ** 2) * fine_weights)
            rough |= np.abs(np.sum(spread * signed, 1)) > TOLERANCE * whole
        if not rough.any():
            return x, weights
        edges = np.sort(np.r_[edges, (edges[:-1] + edges[1:])[rough] / 2])
        if len(edges) > MOST_PANELS:
            break
    raise ValueError(
        f"the target or the noise changes too fast near x = {x[rough.argmax(), 0]:.6g} for its "
        "average to settle: narrow the domain, or give test_x"
    )
