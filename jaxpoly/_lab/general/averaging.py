"""Where models are tested, and with what weights their errors are averaged over x.

A fit of any shape must be averaged well, steps included. Evenly spaced x would fall in step with a
grid design, so averages use Gauss's rule in panels, and the evenly spaced x serve only the curves.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import legendre
lazy from scipy.special import ndtr, ndtri

from jaxpoly._lab.distribution import Distribution
from jaxpoly._lab.quadrature import FAR_SHARE, Accuracy, Curve, Rule, subdivide
from jaxpoly._lab.result import CURVE_POINTS

NODES = 6  # in a panel. Every fit is evaluated at them all, so they are few
FOR_MODELS = Accuracy(degree=NODES - 1, tolerance=1e-7, parts=2, most_panels=4000)
PANELS = 20  # before they are first halved
MOST_STEPS = 512  # points of a design, or values of a discrete x, that are each followed exactly
REACH = 8  # in standard deviations of a normal; a chance much smaller is lost in 1 − chance

_NODES, _WEIGHTS = legendre.leggauss(NODES)


def over_domain(
    curves: Sequence[Curve], domain: tuple[float, float], design: np.ndarray | None
) -> Rule:
    """Uniformly, and finely enough for `curves`.

    Neighbours and trees jump at a design's points and midway between them, so panels end there.
    """
    lo, hi = domain
    points = np.unique([] if design is None else (design - lo) / (hi - lo))
    if 0 < len(points) <= MOST_STEPS:
        breaks = np.unique(np.r_[0, points, 1].clip(0, 1))
        # Each gap is split into equal panels, no wider than 1 / PANELS.
        parts = np.r_[0, np.ceil(np.diff(breaks) * PANELS).cumsum()]
        edges = np.interp(np.arange(parts[-1] + 1), parts, breaks)
    else:  # closer at the ends, where fits change fastest
        edges = np.sin(np.linspace(0, np.pi / 2, PANELS + 1)) ** 2

    def place(t: np.ndarray) -> np.ndarray:
        return np.clip(lo + (hi - lo) * t, lo, hi)

    return _gauss_rule(curves, domain, edges, place, np.ones_like, unbounded=False)


def over_distribution(
    curves: Sequence[Curve], domain: tuple[float, float], source: Distribution
) -> Rule:
    """By a distribution, written as a function of a standard normal so as to reach its tails."""

    def place(z: np.ndarray) -> np.ndarray:
        x, tail = np.empty_like(z), ndtr(-np.abs(z))
        x[z < 0], x[z >= 0] = source.below(tail[z < 0]), source.above(tail[z >= 0])
        return x

    if source.chance is not None:
        first, last = place(np.array([-REACH, REACH], float))
        if last - first < MOST_STEPS * NODES:
            x = np.arange(first, last + 1)
            chance = source.chance(x)
            if np.isclose(chance.sum(), 1, 1e-6):  # unless its values are not a whole step apart
                rule = Rule(x, chance / chance.sum())
                _check_discrete_tails(curves, rule, source)
                return rule
    inner, outer = ndtri(np.linspace(0, 1, PANELS)[1:-1]), np.arange(2.0, REACH + 1)
    edges = np.r_[-outer[::-1], inner, outer]
    rule = _gauss_rule(curves, domain, edges, place, lambda z: np.exp(-(z**2) / 2), unbounded=True)
    if not all(rule.settles(curve(rule.x) ** 2) for curve in curves):
        raise _too_heavy(source)
    return rule


def _check_discrete_tails(curves: Sequence[Curve], rule: Rule, source: Distribution) -> None:
    """Refuse a curve if the next x beyond either end of the rule would add to its mean square."""
    assert source.chance is not None
    beyond = np.array([rule.x[0] - 1, rule.x[-1] + 1])
    chance = source.chance(beyond)
    beyond, chance = beyond[chance > 0], chance[chance > 0]
    if beyond.size and not all(
        chance @ curve(beyond) ** 2 <= FAR_SHARE * (rule.weights @ curve(rule.x) ** 2)
        for curve in curves
    ):
        raise _too_heavy(source)


def _too_heavy(source: Distribution) -> ValueError:
    return ValueError(
        f"the target or the noise has no mean square under {source.text}, whose tails are too "
        "heavy for it: choose another design, or give test_x"
    )


def _gauss_rule(
    curves: Sequence[Curve],
    domain: tuple[float, float],
    edges: np.ndarray,
    place: Callable[[np.ndarray], np.ndarray],
    density: Callable[[np.ndarray], np.ndarray],
    unbounded: bool,
) -> Rule:
    """Integrate over a variable t, which has these first edges and this density. x = place(t)."""

    def edges_for(curve: Curve) -> np.ndarray:
        """Follow (curve − a middle value) · √density, whose square is what errors are made of."""
        middle = curve(place(edges[len(edges) // 2, None]))
        panels = subdivide(
            lambda t: (curve(place(t)) - middle) * density(t) ** 0.5, edges, FOR_MODELS, "target"
        )
        if (rough := panels.too_rough(FOR_MODELS.tolerance)).any():
            x = place(panels.x[1, rough])[0]
            raise ValueError(
                f"the target or the noise changes too fast near x = {x:.6g} for its average to "
                "settle: narrow the domain, or give test_x"
            )
        return panels.x[[0, -1]]

    ends = np.unique(np.hstack([edges_for(curve) for curve in curves]))
    width = np.diff(ends)[:, None]
    t = ends[:-1, None] + width * (_NODES + 1) / 2
    weights = density(t) * width * _WEIGHTS
    return Rule(
        np.r_[np.linspace(*domain, CURVE_POINTS), place(t.ravel())],
        np.r_[np.zeros(CURVE_POINTS), weights.ravel() / weights.sum()],
        panels=(len(t), NODES),
        unbounded=unbounded,
    )
