"""Follow a curve across its domain, in panels that are split wherever it is not yet smooth.

That gives a rule for averages, and leads to any singularity: each panel is judged by its own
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
TAIL = 3  # its last coefficients, whose size is the panel's roughness
FIRST_PANELS = 256  # enough for the square of a polynomial of degree 40
SPLIT = 8
MOST_PANELS = 2**15  # about 30,000 oscillations, or 400 jumps
NARROWEST = 2**9 * EPS  # of the largest x: a panel's nodes must stay well apart
ROUNDING = 64 * EPS  # of a panel's values
# Cancellation in a formula leaves more than that. It is told from a singularity by being this
# faint beside the curve's range, and by standing out no more than this from the panels around it.
FAINT, STANDS_OUT = 1e-10, 30
# Toward a singularity, a curve's bend grows at each of these distances, in panel widths. It holds
# steady for a logarithm, and for |x|ᵃ falls by 4⁻ᵃ a step, which passes for steady if a < 0.04.
DISTANCES = 4.0 ** np.arange(1, 7)
STEADY = 0.95


@dataclasses.dataclass(frozen=True, eq=False)
class Survey:
    """The average of g over the domain is `weights @ g(x)`, if g is as smooth as the curve."""

    x: np.ndarray
    weights: np.ndarray
    y: np.ndarray  # the curve at x
    height: float  # its greatest magnitude
    unresolved: float  # the root mean square of what is finer than the panels, and not rounding


class _Panels(NamedTuple):
    """Panels run along the last axis."""

    x: np.ndarray  # (ORDER + 1, panels)
    y: np.ndarray
    roughness: np.ndarray  # 0 where it is only rounding

    @property
    def width(self) -> np.ndarray:
        return self.x[-1] - self.x[0]

    def only(self, which: np.ndarray) -> _Panels:
        return _Panels._make(field[..., which] for field in self)


def survey(curve: Curve, lo: float, hi: float, name: str) -> Survey:
    """Raises `ValueError`, with the curve's `name`, if it is not finite on the whole domain."""
    edges, narrowest = np.linspace(lo, hi, FIRST_PANELS + 1), NARROWEST * max(-lo, hi)
    with np.errstate(all="ignore"):
        latest = _look(curve, edges[:-1], edges[1:], 0.0, f"the {name} is not finite at")
        height, span = np.abs(latest.y).max(), np.ptp(latest.y)
        room, done = MOST_PANELS - FIRST_PANELS, []
        while latest.roughness.any() and room >= SPLIT:
            if latest.width.max() < SPLIT * narrowest:
                _refuse_singularities(curve, latest.only(latest.roughness > 0), lo, hi, name)
                # A value at an edge alone, as floor(x) has at the end of [0, 1], has no weight.
                inner = latest.y[np.arange(ORDER + 1).clip(1, ORDER - 1)]
                latest = _Panels(latest.x, inner, np.minimum(latest.roughness, np.ptp(inner, 0)))
                break
            split = np.zeros(len(latest.width), bool)
            split[np.argsort(-latest.roughness)[: room // SPLIT]] = True
            split &= latest.roughness > 0
            done.append(latest.only(~split))
            cuts = np.linspace(latest.x[0, split], latest.x[-1, split], SPLIT + 1, axis=1)
            complaint = f"the {name} is not finite near"
            latest = _look(curve, cuts[:, :-1].ravel(), cuts[:, 1:].ravel(), span, complaint)
            height, room = max(height, np.abs(latest.y).max()), room - len(latest.width)
        panels = _Panels._make(np.hstack(field) for field in zip(*done, latest, strict=True))
        share = panels.width / (hi - lo)
        unresolved = height * np.sqrt(share @ (panels.roughness / (height or 1)) ** 2)
    weights = np.outer(_lobatto().weights, share)
    return Survey(panels.x.ravel(), weights.ravel(), panels.y.ravel(), height, unresolved)


def _look(
    curve: Curve, left: np.ndarray, right: np.ndarray, span: float, complaint: str
) -> _Panels:
    """Evaluate panels, which come in runs of `SPLIT` neighbours. `span` is of all y so far."""
    rule = _lobatto()
    x = left + np.outer(rule.nodes, right - left)
    x[-1] = right
    y = curve(x.ravel()).reshape(x.shape)
    if not (finite := np.isfinite(y)).all():
        raise ValueError(f"{complaint} x = {exactly(x[~finite].min())}")
    roughness, top, bottom = np.abs(rule.to_tail @ y).max(0), y.max(0), y.min(0)
    size = np.maximum(top, -bottom)
    # x is rounded too, which the curve's slope turns into an error in y.
    rounding = ROUNDING * size + EPS * (top - bottom) * np.maximum(-left, right) / (right - left)
    around = np.sort(roughness.reshape(-1, SPLIT))[:, SPLIT // 2 - 1].repeat(SPLIT)
    cancellation = np.minimum(FAINT * (span or top.max() - bottom.min()), STANDS_OUT * around)
    return _Panels(x, y, np.where(roughness > np.maximum(rounding, cancellation), roughness, 0))


def _refuse_singularities(curve: Curve, rough: _Panels, lo: float, hi: float, name: str) -> None:
    """Tell poles and logarithms from jumps and cusps, by the bend on either side of a panel."""
    rough = rough.only((rough.x[0] > lo) & (rough.x[-1] < hi))  # the ends are known to be finite
    if not rough.width.size:
        return
    place = rough.x[ORDER // 2]
    steps = np.outer(DISTANCES, [-1, 1])[..., None] * rough.width  # (distance, side, panel)
    x = np.clip(place + np.multiply.outer([1, 2, 3], steps), lo, hi)
    near, middle, far = curve(x.ravel()).reshape(x.shape)
    bend = near - 2 * middle + far
    bend = np.where(np.abs(bend) > ROUNDING * np.abs(middle), bend, np.nan)
    # The nearest distance is out by up to an eighth, so there the bend need only keep its sign.
    growth = bend[:-1] / bend[1:]
    singular = ((growth[0] > 0) & (growth[1:] > STEADY).all(0)).any(0)
    if singular.any():
        where = round(float(place[singular].min()), -math.ceil(math.log10(np.abs(steps[1]).max())))
        raise ValueError(f"the {name} is not finite near x = {exactly(where + 0.0)}")


class _Rule(NamedTuple):
    nodes: np.ndarray  # on [0, 1]
    weights: np.ndarray  # add up to 1
    to_tail: np.ndarray  # takes values at the nodes to the last Legendre coefficients


@functools.cache
def _lobatto() -> _Rule:
    inner = legendre.Legendre.basis(ORDER).deriv().roots().real
    t = np.concatenate([[-1], np.subtract(inner, inner[::-1]) / 2, [1]])
    to_legendre = np.linalg.inv(legendre.legvander(t, ORDER))
    return _Rule((t + 1) / 2, to_legendre[0], to_legendre[-TAIL:])
