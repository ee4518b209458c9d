"""The sigma to expect of a new point, from the sigmas of the data around it."""

import math
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.ops import join, namespace, shared, stop_gradient
from jaxpoly._solver.arithmetic import golden_fractions, masked, norm, reciprocal, spread_out
from jaxpoly._solver.points import Points
from jaxpoly._solver.variables import is_several
from jaxpoly._types import Array, PerVariable

MOST_KEPT = 128  # points, which is enough to show a trend and keeps a fit small
BINS = 16

# Sigma varies with x if neighbours differ by less than this fraction of what any two points do.
# Three sigmas in even steps give 0.5, and unrelated ones about 1 ± 1/√n. J. von Neumann (1941),
# Distribution of the ratio of the mean square successive difference to the variance, Ann. Math.
# Statist. 12(4).
SMOOTH = 0.6


class Sigmas(NamedTuple):
    """A sample of the data's sigmas, each over the least of them."""

    u: Array  # (kept,): x − origin at some of the points, with the least and the greatest x
    values: Array  # (kept,), and 0 at a gap
    typical: Array  # the root mean square of all


class Profile(NamedTuple):
    """Knots to interpolate between, in rising order."""

    u: np.ndarray
    values: np.ndarray


def sample_sigmas(points: Points, origin: PerVariable) -> Sigmas:
    """What a fit keeps of its sigmas. In several variables, that is only their root mean square."""
    xp, present, values = namespace(points.y), points.present, stop_gradient(points.precision)
    values = reciprocal(values, values > 0)
    typical = norm(values) / xp.maximum(points.used, 1).astype(values.dtype) ** 0.5
    if is_several(origin):
        return Sigmas(0 * typical[None], typical[None], typical)
    u = stop_gradient(points.u - (origin - points.origin))
    if len(u) > MOST_KEPT:
        u, values = xp.broadcast_arrays(u, values)
        places = _places_to_keep(u, present, points.used)
        u, values = (xp.take_along_axis(a, places, 0) for a in (u, values))
    return Sigmas(u, values, typical)


def _places_to_keep(u: Array, present: Array | None, used: Array) -> Array:
    """The indices of `MOST_KEPT` points. Gaps do not change which points those are."""
    xp = namespace(u)
    ends = masked(u, present, math.inf).argmin(0), masked(u, present, -math.inf).argmax(0)
    if present is None:
        places = spread_out(MOST_KEPT - 2, len(u)).reshape(-1, *[1] * (u.ndim - 1))
        return join([xp.asarray(places), xp.stack(ends)])
    gaps_last = xp.argsort(~present, axis=0, stable=True)
    ranks = (shared(golden_fractions(MOST_KEPT - 2), u[0]) * used.astype(u.dtype)).astype(int)
    sampled = join([xp.take_along_axis(gaps_last, ranks, 0), xp.stack(ends)])
    return xp.where(used > MOST_KEPT, sampled, gaps_last[:MOST_KEPT])


def profile(sigmas: Sigmas) -> Profile:
    """Means in bins of x, or the root mean square of all if sigma does not vary with x. NumPy."""
    u, values = np.broadcast_arrays(np.where(sigmas.values > 0, sigmas.u, np.inf), sigmas.values)
    order = np.argsort(u, 0, kind="stable")
    u, values = (np.take_along_axis(a, order, 0) for a in (u, values))
    kept, count = values > 0, np.maximum(np.count_nonzero(values, 0), 1)
    u, logs = np.where(kept, u, 0), np.log(np.where(kept, values, 1))

    neighbours = (np.diff(logs, axis=0) ** 2 * kept[1:]).sum(0)
    any_two = 2 * ((logs - logs.sum(0) / count) ** 2 * kept).sum(0)
    varies = neighbours < any_two * np.maximum(SMOOTH, 1 - 2 / np.sqrt(count))

    # The bins hold runs of points. Edges spaced as sin² make them narrow to one point at each end,
    # so that the first and last knots are the ends of the data. None is empty.
    rank = np.arange(len(u)).reshape(-1, *[1] * count.ndim)
    steps = np.arange(BINS + 1).reshape(-1, *rank.shape[1:])
    spare = np.maximum(count - BINS, 0)
    fractions = np.sin(np.clip((steps - 1) / (BINS - 2), 0, 1) * np.pi / 2) ** 2
    edges = np.minimum(steps, count) + np.rint(fractions * spare)
    firsts = np.minimum(edges[:-1], count - 1)
    knots = []
    for first, stop in zip(firsts, np.maximum(edges[1:], firsts + 1), strict=True):
        weights = ((first <= rank) & (rank < stop)) / (stop - first)
        knots.append([(weights * u).sum(0), (weights * values).sum(0)])
    places, levels = np.swapaxes(knots, 0, 1)
    return Profile(np.maximum.accumulate(places), np.where(varies, levels, sigmas.typical))


def sigma_at(knots: Profile, u: Array) -> np.ndarray:
    """Interpolate. Beyond the data, the last value holds."""
    found = knots.values[0] + 0 * u
    for k in range(1, BINS):
        along = np.fmin((u - knots.u[k - 1]) / (knots.u[k] - knots.u[k - 1]), 1)
        found = np.where(
            along > 0, knots.values[k - 1] * (1 - along) + knots.values[k] * along, found
        )
    return found
