"""Where a curve equals y, and where its band does. In NumPy, with a curve and a y in each lane.

The interval is every x around the answer whose band holds y. C. Eisenhart (1939), The
interpretation of certain regression methods and their use in biological and industrial research,
Ann. Math. Statist. 10(2).
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from jaxpoly._fitting.bands import Band
from jaxpoly._fitting.roots import root_between, roots_within
from jaxpoly._runtime import numpy_ops
from jaxpoly._runtime.numpy_ops import some_lanes
from jaxpoly._solver import newton
from jaxpoly._types import Array

ROUNDING = 16 * np.finfo(float).eps  # of the curve's height: a miss of this much is a touch

# The search for a bound steps outward from the answer.
GROWTH = 1.5
LONGEST_STEP = 1 / 32  # of the range, or of 8 times the distance if more: no bend is stepped over
FARTHEST = 1e9  # ranges; a band that holds y out to there holds it for ever
MOST_STEPS = 400


class Miss(NamedTuple):
    """By how much the curve, in Newton's form, misses y."""

    nodes: Array
    gains: Array
    coef: Array
    y: np.ndarray

    def __call__(self, u: np.ndarray) -> np.ndarray:
        return np.asarray(newton.horner(self.nodes, self.gains, self.coef, u)) - self.y


class BandMiss(NamedTuple):
    """By how much the band misses y. It is negative while the band holds y."""

    miss: Miss
    band: Band

    def __call__(self, u: np.ndarray) -> np.ndarray:
        return np.abs(self.miss(u)) - self.band.half_width(u[None])[0]


class _Chebyshev(NamedTuple):
    coef: np.ndarray

    def __call__(self, t: np.ndarray) -> np.ndarray:
        return chebyshev.chebval(t, self.coef, tensor=False)


class _Walk(NamedTuple):
    band_miss: BandMiss
    start: np.ndarray
    direction: np.ndarray
    span: np.ndarray


def crossings(miss: Miss, ends: np.ndarray) -> np.ndarray:
    """Each u between the ends at which the curve equals y, among NaNs. A constant has both ends."""
    edges = _monotonic_stretches(miss, ends)
    misses = miss(edges)
    misses[np.abs(misses) < ROUNDING * (np.abs(miss.y) + np.abs(miss.coef).sum(0))] = 0
    touches = misses == 0
    constant = touches.all(0) & (ends[1] > ends[0])
    touches[1:] &= misses[:-1] != 0
    touches[-1] |= constant
    found = np.where(touches, edges, np.nan)
    found[:-1] = np.fmin(found[:-1], roots_within(miss, edges, misses))
    return found


def bounds(band_miss: BandMiss, u: np.ndarray, span: np.ndarray) -> list[np.ndarray]:
    """The nearest u on each side at which the band stops holding y."""
    span, depth = np.where(span > 0, span, 1), band_miss(u)
    nudge = 1e-6 * span
    slope = np.abs(band_miss.miss(u + nudge) - band_miss.miss(u - nudge)) / (2 * nudge)
    # A little past where a straight band would end.
    first = np.maximum(np.fmin(-1.05 * depth / slope, LONGEST_STEP * span), 1e-17 * span)
    found = []
    for direction in -1.0, 1.0:
        walk = _Walk(band_miss, u, np.array([direction]), span)
        state = np.stack([0 * u, 0 * u, depth, depth, first])
        near, far, inside, outside, _ = numpy_ops.fixed_point(_step, state, walk, MOST_STEPS)
        bound = np.where(depth < 0, direction * np.inf, u)
        (lane,) = np.nonzero((outside >= 0) & (depth < 0))
        bracket = u + direction * near, u + direction * far, inside, outside
        bound[lane] = root_between(some_lanes(band_miss, lane), *(a[lane] for a in bracket))
        found.append(bound)
    return found


def _monotonic_stretches(miss: Miss, ends: np.ndarray) -> np.ndarray:
    """Rising u from end to end, between which the curve only rises or only falls.

    Each derivative is monotonic between the roots of the next, so they are found from the top down.
    """
    degree, ends = len(miss.coef) - 1, ends + np.zeros(miss.coef.shape[-1])
    if degree < 2:
        return ends
    middle, half = ends.mean(0), (ends[1] - ends[0]) / 2
    places = chebyshev.chebpts1(degree + 1)
    heights = miss._replace(y=np.asarray(miss.coef[0]))(middle + half * places[:, None])
    derivatives = [np.linalg.inv(chebyshev.chebvander(places, degree)) @ heights]
    for _ in range(degree - 1):
        derivatives.append(chebyshev.chebder(derivatives[-1] / np.abs(derivatives[-1]).max(0)))
    edges = np.sign(ends - middle)
    for slope in map(_Chebyshev, derivatives[:0:-1]):
        roots = np.fmax(edges[:-1], roots_within(slope, edges, slope(edges)))
        edges = np.concatenate([edges[:1], roots, edges[-1:]])
    inner = np.where(edges[1:-1] > -1, np.clip(middle + half * edges[1:-1], *ends), ends[0])
    return np.concatenate([ends[:1], inner, ends[1:]])


def _step(state: np.ndarray, walk: _Walk) -> tuple[np.ndarray, np.ndarray]:
    _, near, _, inside, step = state
    far = near + step
    outside = walk.band_miss(walk.start + walk.direction * far)
    step = np.minimum(GROWTH * step, LONGEST_STEP * np.maximum(walk.span, 8 * far))
    return np.stack([near, far, inside, outside, step]), ~(outside < 0) | (
        far > FARTHEST * walk.span
    )
