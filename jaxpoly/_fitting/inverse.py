"""Read a fit backwards, in NumPy: where the curve equals y, and where its band does.

The interval is every x around the answer whose band holds y. C. Eisenhart (1939), The
interpretation of certain regression methods and their use in biological and industrial research,
Ann. Math. Statist. 10(2).
"""

import math
from typing import NamedTuple

import jax
import numpy as np
from numpy.polynomial import chebyshev

from jaxpoly._fitting import bands, curve
from jaxpoly._fitting.evaluation import as_x
from jaxpoly._fitting.roots import root_between
from jaxpoly._runtime import checks, dates, numpy_ops, pieces
from jaxpoly._runtime.arrays import on_host
from jaxpoly._runtime.rows import as_rows, from_rows
from jaxpoly._solver import newton
from jaxpoly._solver.summary import Summary
from jaxpoly._text.numbers import exactly, significant
from jaxpoly._types import Array, Namespace

ROUNDING = 16 * np.finfo(float).eps  # of the curve's height: a miss of this much is a touch

# The search for a bound steps outward from the answer.
GROWTH = 1.5
LONGEST_STEP = 1 / 32  # of the range, or of 8 times the distance if more: no bend is stepped over
FARTHEST = 1e9  # ranges; a band that holds y out to there holds it for ever
MOST_STEPS = 400

PIECE = 2**17  # numbers in the largest array, of which the search uses a row at a time


class Inverse(NamedTuple):
    """Where a fit equals y, and the interval around that."""

    x: Array
    lower: Array
    upper: Array


class _Line(NamedTuple):
    """The curve less y."""

    nodes: np.ndarray
    gains: np.ndarray
    coef: np.ndarray
    y: np.ndarray

    def __call__(self, u: np.ndarray) -> np.ndarray:
        return newton.horner(self.nodes, self.gains, self.coef, u) - self.y


class _Reach(NamedTuple):
    """By how much the band misses y."""

    line: _Line
    band: bands.Band

    def __call__(self, u: np.ndarray) -> np.ndarray:
        return np.abs(self.line(u)) - self.band.half_width(u[None])[0]


class _Walk(NamedTuple):
    reach: _Reach
    start: np.ndarray
    direction: np.ndarray
    span: np.ndarray


def read_backwards(
    how: tuple[bool, float, str],
    fit: Summary,
    y: np.ndarray,
    between: object,
    epoch: np.datetime64 | None,
) -> Inverse:
    """`Fit.invert`. Every pair of a series and a y is a row, of one y."""
    ends = fit.domain if between is None else _two_x(between, epoch)
    shape = checks.batch_shape(fit=fit.ok.shape + (1,) * bool(fit.ok.ndim and y.ndim), y=y.shape)
    checks.check_size("the size of the result", count := math.prod(shape))

    def rows(array: np.ndarray, rank: int) -> np.ndarray:
        array = np.expand_dims(array, rank) if rank and y.ndim else np.asarray(array)
        return as_rows(numpy_ops, array, rank + bool(rank and y.ndim), shape)

    args = (
        jax.tree.map(lambda a: rows(a, fit.ok.ndim), fit),
        as_rows(numpy_ops, y.astype(float), y.ndim, shape)[:, None],
        rows(ends, ends.ndim - 1),
    )
    found = Inverse._make(
        a.reshape(shape)[()]
        for a in from_rows(numpy_ops, pieces.in_numpy(invert, how, args, count, PIECE), (count,))
    )
    if not shape and np.isnan(found.x) and fit.ok and not np.isnan(y):
        places = pieces.in_numpy(crossings, (), args, 1).ravel() + fit.curve.origin
        raise ValueError(_no_single_answer(float(y), places[~np.isnan(places)], ends, epoch))
    return found if epoch is None else Inverse._make(dates.dates_after(epoch, a) for a in found)


def _two_x(between: object, epoch: np.datetime64 | None) -> np.ndarray:
    ends = on_host(as_x(between, epoch, "between").values).astype(float)
    if ends.shape != (2,) or not np.isfinite(ends).all() or not ends[0] < ends[1]:
        raise ValueError(f"between must be two finite x, the lower first, not {between!r}")
    return ends


def _no_single_answer(
    y: float, places: np.ndarray, ends: np.ndarray, epoch: np.datetime64 | None
) -> str:
    def listed(x: np.ndarray, joint: str) -> str:
        if epoch is None:
            return joint.join(significant(value, 10) for value in x)
        return joint.join(np.datetime_as_string(dates.dates_after(epoch, x), "s"))

    where = f"between x = {listed(ends, ' and ')}"
    if not len(places):
        return (
            f"the curve never equals {exactly(y)} {where}, so there is no crossing: to look "
            "elsewhere, pass between=(low, high)"
        )
    return (
        f"the curve equals {exactly(y)} at several x {where} ({listed(places, ', ')}): choose one "
        "crossing with between=(low, high)"
    )


def crossings(xp: Namespace, fit: Summary, y: np.ndarray, between: np.ndarray) -> np.ndarray:
    """Each u at which the curve equals y, as `(stretches, y, lanes)`, with NaN for none.

    A constant curve that equals y has both ends.
    """
    form, ends = fit.curve.form, between - fit.curve.origin
    curve_at = _Line(form.nodes, form.gains, curve.own_coefficients(xp, fit), 0.0)
    edges = _monotonic_stretches(curve_at, ends)
    heights = curve_at(edges)
    misses = heights[:, None] - y
    misses[np.abs(misses) <= ROUNDING * (np.abs(heights)[:, None] + np.abs(curve_at.coef[0]))] = 0
    signs = np.sign(misses)

    found = np.full(misses.shape, np.nan)
    touches = signs == 0
    constant = touches.all(0) & (ends[1] > ends[0])
    touches[1:] &= signs[:-1] != 0
    touches[-1] |= constant
    np.copyto(found, edges[:, None], where=touches)
    k, target, lane = np.nonzero(signs[:-1] * signs[1:] < 0)
    line = _lanes(curve_at._replace(y=None), lane)._replace(
        y=np.broadcast_to(y, misses.shape[1:])[target, lane]
    )
    bracket = (
        edges[k, lane],
        edges[k + 1, lane],
        misses[k, target, lane],
        misses[k + 1, target, lane],
    )
    found[k, target, lane] = root_between(line, *bracket)
    return np.where(fit.ok, found, np.nan)


def invert(
    absolute: bool,
    level: float,
    kind: str,
    xp: Namespace,
    fit: Summary,
    y: np.ndarray,
    between: np.ndarray,
) -> Inverse:
    """For y of shape `(m, lanes)`. All three are NaN unless there is exactly one crossing."""
    found = crossings(xp, fit, y, between)
    u = np.where(np.count_nonzero(found == found, 0) == 1, np.fmax.reduce(found), np.nan)
    band, form = bands.band(absolute, level, kind, fit), fit.curve.form
    target, lane = np.nonzero(np.isfinite(u + band.width))
    line = _lanes(_Line(form.nodes, form.gains, curve.own_coefficients(xp, fit), None), lane)
    reach = _Reach(line._replace(y=np.broadcast_to(y, u.shape)[target, lane]), _lanes(band, lane))
    span = _lanes(np.fmax(fit.domain[1] - fit.domain[0], between[1] - between[0]), lane)
    lower, upper = np.full((2, *u.shape), np.nan)
    if len(lane):
        lower[target, lane], upper[target, lane] = _bounds(reach, u[target, lane], span)
    return Inverse(*(fit.curve.origin + place for place in (u, lower, upper)))


def _lanes(tree: tuple, lane: np.ndarray) -> tuple:
    return jax.tree.map(lambda a: a if a.shape[-1] == 1 else a.take(lane, -1), tree)


class _Chebyshev(NamedTuple):
    coef: np.ndarray

    def __call__(self, t: np.ndarray) -> np.ndarray:
        return chebyshev.chebval(t, self.coef, tensor=False)


def _monotonic_stretches(curve_at: _Line, ends: np.ndarray) -> np.ndarray:
    """Rising u from end to end, between which the curve only rises or only falls.

    Each derivative is monotonic between the roots of the next, so they are found from the top down.
    """
    degree, middle, half = len(curve_at.coef) - 1, ends.mean(0), (ends[1] - ends[0]) / 2
    ends = ends + 0 * curve_at.coef[:1]
    if degree < 2:
        return ends
    places = chebyshev.chebpts1(degree + 1)
    heights = curve_at._replace(y=curve_at.coef[0])(middle + half * places[:, None])
    derivatives = [np.linalg.inv(chebyshev.chebvander(places, degree)) @ heights]
    for _ in range(degree - 1):
        derivatives.append(chebyshev.chebder(derivatives[-1] / np.abs(derivatives[-1]).max(0)))
    edges = np.sign(ends - middle)
    for coef in derivatives[:0:-1]:
        slopes, roots = _Chebyshev(coef)(edges), edges[:-1].copy()
        k, lane = np.nonzero(slopes[:-1] * slopes[1:] < 0)
        bracket = edges[k, lane], edges[k + 1, lane], slopes[k, lane], slopes[k + 1, lane]
        roots[k, lane] = root_between(_lanes(_Chebyshev(coef), lane), *bracket)
        edges = np.concatenate([edges[:1], roots, edges[-1:]])
    inner = np.clip(middle + half * edges[1:-1], *ends)
    return np.concatenate([ends[:1], np.where(edges[1:-1] > -1, inner, ends[0]), ends[1:]])


def _bounds(reach: _Reach, u: np.ndarray, span: np.ndarray) -> list[np.ndarray]:
    """The nearest u on each side at which the band stops holding y."""
    span, depth = np.where(span > 0, span, 1), reach(u)
    nudge = 1e-6 * span
    slope = np.abs(reach.line(u + nudge) - reach.line(u - nudge)) / (2 * nudge)
    # A little past where a straight band would end.
    first = np.clip(np.fmin(-1.05 * depth / slope, LONGEST_STEP * span), 1e-17 * span, None)
    bounds = []
    for direction in -1.0, 1.0:
        walk = _Walk(reach, u, np.array([direction]), span)
        state = np.stack([0 * u, 0 * u, depth, depth, first])
        near, far, inside, outside, _ = numpy_ops.fixed_point(_step, state, walk, MOST_STEPS)
        bound = np.where(depth < 0, direction * np.inf, u)
        (lane,) = np.nonzero((outside >= 0) & (depth < 0))
        bracket = u + direction * near, u + direction * far, inside, outside
        bound[lane] = root_between(_lanes(reach, lane), *(a[lane] for a in bracket))
        bounds.append(bound)
    return bounds


def _step(state: np.ndarray, walk: _Walk) -> tuple[np.ndarray, np.ndarray]:
    _, near, _, inside, step = state
    far = near + step
    outside = walk.reach(walk.start + walk.direction * far)
    step = np.minimum(GROWTH * step, LONGEST_STEP * np.maximum(walk.span, 8 * far))
    return np.stack([near, far, inside, outside, step]), ~(outside < 0) | (
        far > FARTHEST * walk.span
    )
