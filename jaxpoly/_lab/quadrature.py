"""Adaptive quadrature: cut an interval into panels, and split each until a curve is smooth on it.

That gives a rule for averages over x, and leads to any singularity. Each panel is judged by its own
rounding errors, so a steep term elsewhere hides nothing.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from jaxpoly._text.numbers import exactly

type Curve = Callable[[np.ndarray], np.ndarray]

EPS = float(np.finfo(float).eps)
ORDER = 16  # of the polynomial on a panel; a Lobatto rule has the ends, so no jump slips between
NARROWEST = 2**9 * EPS  # of the largest x: a panel's nodes must stay well apart
ROUNDING = 64 * EPS  # of a panel's values
# Cancellation in a formula leaves more than that. So roughness also counts as rounding if it is
# under FAINT times the curve's range, and under STANDS_OUT times the median of its sibling panels.
FAINT, STANDS_OUT = 1e-10, 30
# Beside a point c, the second difference f(c + h) − 2 f(c + 2h) + f(c + 3h) of |x − c|ᵃ scales as
# hᵃ. If it does not shrink with h, there is a pole or a logarithm at c. It is tried at these h, in
# panel widths. A ratio above STEADY counts as not shrinking, which takes in any a < 0.04.
DISTANCES = 4.0 ** np.arange(1, 7)
STEADY = 0.95
FAR_SHARE = 1e-4  # an average has not settled if its two farthest panels hold more than this


class Accuracy(NamedTuple):
    """A panel's *roughness* is the largest of its Legendre coefficients above `degree`."""

    degree: int
    tolerance: float  # for roughness² · width, over the curve's variance · the whole width
    parts: int  # into which a rough panel is split
    most_panels: int


TO_ROUNDING = Accuracy(13, 0.0, 8, 2**15)  # enough for 30,000 oscillations, or 400 jumps
FIRST_PANELS = 256  # of a survey: enough for the square of a polynomial of degree 40


@dataclasses.dataclass(frozen=True, eq=False)
class Rule:
    """The average of a curve over x is `curve(x) @ weights`.

    x holds the points at which curves are reported, and then any nodes of Gauss's rule. If there
    are such nodes, they have all the weight, and `panels` is their shape: `(panels, nodes)`.
    """

    x: np.ndarray
    weights: np.ndarray
    panels: tuple[int, int] = (0, 1)
    unbounded: bool = False  # whether the first and the last panel cut off a distribution's tails

    @property
    def shown(self) -> slice:
        """The x before the panels, at which curves are reported."""
        return slice(len(self.weights) - math.prod(self.panels))

    def error(self, curves: np.ndarray) -> np.ndarray:
        """The likely error of each average, from what is too fine for the panels to follow."""
        terms = self._by_panel(curves) @ _last_legendre(self.panels[1])
        return np.hypot.reduce(terms, axis=-1, initial=0)

    def settles(self, curves: np.ndarray) -> np.ndarray:
        """Whether the far tails of a distribution add next to nothing to each average."""
        if not self.unbounded:
            return np.ones(curves.shape[:-1], bool)
        parts = self._by_panel(curves).sum(-1)
        return parts[..., 0] + parts[..., -1] <= FAR_SHARE * parts.sum(-1)

    def _by_panel(self, curves: np.ndarray) -> np.ndarray:
        terms = curves[..., self.shown.stop :] * self.weights[self.shown.stop :]
        return terms.reshape(*curves.shape[:-1], *self.panels)


def over_points(x: np.ndarray) -> Rule:
    return Rule(x, np.full(len(x), 1 / len(x)))


@dataclasses.dataclass(frozen=True, eq=False)
class Survey:
    """A curve, followed across its domain as closely as rounding allows."""

    rule: Rule  # for the average of anything as smooth as the curve
    y: np.ndarray  # the curve at the rule's x
    height: float  # its greatest magnitude
    unresolved: float  # the root mean square of what is finer than the panels, and not rounding


class Panels(NamedTuple):
    """They run along the last axis, in any order."""

    x: np.ndarray  # (ORDER + 1, panels)
    y: np.ndarray
    roughness: np.ndarray  # 0 where it is only rounding

    @property
    def width(self) -> np.ndarray:
        return self.x[-1] - self.x[0]

    @property
    def weights(self) -> np.ndarray:
        return np.outer(_lobatto().weights, self.width / self.width.sum())

    def only(self, which: np.ndarray) -> Panels:
        return Panels._make(field[..., which] for field in self)

    def too_rough(self, tolerance: float) -> np.ndarray:
        """Whether each panel's error exceeds the tolerance, as `Accuracy` defines it."""
        if not tolerance:
            return self.roughness > 0
        deviation = self.y - np.sum(self.weights * self.y)
        spread = np.hypot.reduce(deviation * self.weights**0.5, axis=None)
        return self.roughness * (self.width / self.width.sum() / tolerance) ** 0.5 > spread


@np.errstate(all="ignore")
def subdivide(curve: Curve, edges: np.ndarray, accuracy: Accuracy, name: str) -> Panels:
    """Split the panels between these edges once, and again wherever they are too rough.

    Some may stay so, if they are too narrow or too many to split. Raises `ValueError`, with the
    curve's `name`, where it is not finite.
    """
    parts, narrowest = accuracy.parts, NARROWEST * np.abs(edges).max()
    panels = _split(curve, edges[:-1], edges[1:], accuracy, 0.0, f"the {name} is not finite at")
    span, room = np.ptp(panels.y), accuracy.most_panels - len(panels.width)
    while True:
        wanted = panels.too_rough(accuracy.tolerance) & (panels.width >= parts * narrowest)
        chosen = np.flatnonzero(wanted)[np.argsort(-panels.roughness[wanted])]
        if not len(chosen := chosen[: max(room, 0) // parts]):
            return panels
        left, right = panels.x[0, chosen], panels.x[-1, chosen]
        new = _split(curve, left, right, accuracy, span, f"the {name} is not finite near")
        rest = panels.only(np.setdiff1d(np.arange(len(wanted)), chosen))
        panels = Panels._make(map(np.hstack, zip(rest, new, strict=True)))
        room -= len(new.width)


@np.errstate(all="ignore")
def survey(curve: Curve, lo: float, hi: float, name: str) -> Survey:
    """Split the domain until the curve is smooth on every panel, or no more can be split.

    Raises `ValueError`, with the curve's `name`, if it is not finite on the whole domain.
    """
    edges = np.linspace(lo, hi, FIRST_PANELS // TO_ROUNDING.parts + 1)
    x, y, roughness = panels = subdivide(curve, edges, TO_ROUNDING, name)
    height = np.abs(y).max()
    stuck = (roughness > 0) & (panels.width < TO_ROUNDING.parts * NARROWEST * max(-lo, hi))
    if stuck.any():
        _refuse_singularities(curve, panels.only(stuck), lo, hi, name)
        # These panels are too narrow to split. Their end values give way to their neighbours',
        # since a value at one x alone, as floor(x) has at the end of [0, 1], has no weight.
        y = np.where(stuck, y[np.arange(ORDER + 1).clip(1, ORDER - 1)], y)
        roughness = np.minimum(roughness, np.ptp(y, 0))
    unresolved = height * np.sqrt(panels.width / (hi - lo) @ (roughness / (height or 1)) ** 2)
    return Survey(Rule(x.ravel(), panels.weights.ravel()), y.ravel(), height, unresolved)


def _split(
    curve: Curve,
    left: np.ndarray,
    right: np.ndarray,
    accuracy: Accuracy,
    span: float,
    complaint: str,
) -> Panels:
    """The parts of some panels. `span` is the range of the curve, where that is known."""
    rule, parts = _lobatto(), accuracy.parts
    cuts = np.linspace(left, right, parts + 1, axis=1)
    left, right = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
    x = left + np.outer(rule.nodes, right - left)
    x[-1] = right
    y = curve(x.ravel()).reshape(x.shape)
    if not (finite := np.isfinite(y)).all():
        raise ValueError(f"{complaint} x = {exactly(x[~finite].min())}")
    roughness = np.abs(rule.to_legendre[accuracy.degree + 1 :] @ y).max(0)
    top, bottom = y.max(0), y.min(0)
    size = np.maximum(top, -bottom)
    # x is rounded too, which the curve's slope turns into an error in y.
    rounding = ROUNDING * size + EPS * (top - bottom) * np.maximum(-left, right) / (right - left)
    siblings = np.sort(roughness.reshape(-1, parts))[:, parts // 2 - 1].repeat(parts)  # median
    cancellation = np.minimum(FAINT * (span or top.max() - bottom.min()), STANDS_OUT * siblings)
    return Panels(x, y, np.where(roughness > np.maximum(rounding, cancellation), roughness, 0))


def _refuse_singularities(curve: Curve, rough: Panels, lo: float, hi: float, name: str) -> None:
    """Tell poles and logarithms from jumps and cusps, by second differences beside a panel."""
    rough = rough.only((rough.x[0] > lo) & (rough.x[-1] < hi))  # the ends are known to be finite
    if not rough.width.size:
        return
    place = rough.x[ORDER // 2]
    steps = np.outer(DISTANCES, [-1, 1])[..., None] * rough.width  # (distance, side, panel)
    x = np.clip(place + np.multiply.outer([1, 2, 3], steps), lo, hi)
    near, middle, far = curve(x.ravel()).reshape(x.shape)
    bend = near - 2 * middle + far  # the second difference
    bend = np.where(np.abs(bend) > ROUNDING * np.abs(middle), bend, np.nan)
    # The nearest distance is out by up to an eighth, so there the bend need only keep its sign.
    growth = bend[:-1] / bend[1:]
    singular = ((growth[0] > 0) & (growth[1:] > STEADY).all(0)).any(0)
    if singular.any():
        known_digits = -math.ceil(math.log10(np.abs(steps[1]).max()))
        where = round(float(place[singular].min()), known_digits)
        raise ValueError(f"the {name} is not finite near x = {exactly(where + 0.0)}")


class _Lobatto(NamedTuple):
    nodes: np.ndarray  # on [0, 1]
    weights: np.ndarray  # add up to 1
    to_legendre: np.ndarray  # takes values at the nodes to Legendre coefficients


@functools.cache
def _lobatto() -> _Lobatto:
    inner = legendre.Legendre.basis(ORDER).deriv().roots().real
    t = np.concatenate([[-1], np.subtract(inner, inner[::-1]) / 2, [1]])
    to_legendre = np.linalg.inv(legendre.legvander(t, ORDER))
    return _Lobatto((t + 1) / 2, to_legendre[0], to_legendre)


@functools.cache
def _last_legendre(size: int) -> np.ndarray:
    """The highest orthonormal polynomial that a Gauss rule of this size can see, at its nodes."""
    return legendre.legval(legendre.leggauss(size)[0], np.eye(size)[-1]) * np.sqrt(2 * size - 1)
