"""Huber's M-estimate, by iteratively reweighted least squares.

It solves Σ ψ(residual) · qₖ = 0 for each orthonormal polynomial qₖ, where ψ clips a residual to
± a threshold. The threshold is 1.345 times the noise's standard deviation, as estimated from the
median |residual|. P. J. Huber (1981), Robust Statistics: section 7.6 has the covariance, and
section 7.8 the iteration.
"""

import math
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.loops import fixed_point
from jaxpoly._runtime.ops import matmul, matvec, namespace, stop_gradient, total, vecmat
from jaxpoly._solver.arithmetic import count, epsilon, finfo, masked, median, norm
from jaxpoly._solver.least_squares import Solution
from jaxpoly._solver.orthonormal import inverse_lengths, orthonormal_values
from jaxpoly._solver.points import Points, has_free_constant
from jaxpoly._types import Array, Powers, abs

TUNING = 1.345  # the threshold, in standard deviations of the noise
EFFICIENCY = 0.95  # that this threshold gives on normal noise, against least squares
NORMAL_MEDIAN = 0.6744897501960817  # of |z|, which turns a median residual into a deviation
MOST_ITERATIONS = 5000  # most fits take under 30

# Where half or more of y share a value, the others are outliers, and not noise, if they are:
FEWEST_OTHERS = 3  # fewer than this,
OUTLIER_FRACTION = 1 / 8  # or no more than this fraction of all,
OUTLIER_RATIO = 10  # or off by this many times a shared value that is not 0, as -9999 is.

EXACT = 16  # times the rounding: the curve meets a point whose residual is within this

# Powers of the dtype's epsilon.
CONVERGED = 0.65  # a smaller step, relative to the threshold, is the last
ROUNDING = 0.75  # a smaller residual, relative to y's median absolute deviation, is none


class _Data(NamedTuple):
    """What the iteration works on. y and q are both times the precision."""

    y: Array  # (points,)
    q: Array  # (terms, points)
    present: Array | None
    threshold_ratio: Array  # to the median |residual|
    least_threshold: Array
    failed: Array  # whether least squares did, so that there is nothing to iterate on


def huber(powers: Powers, points: Points, start: Solution) -> tuple[Solution, Array]:
    """The robust fit, and a norm to use in place of the residual's in standard errors.

    `start` is the least-squares fit. A fit that has not converged is not `ok`.
    """
    xp, eps = namespace(points.y), epsilon(points.y)
    median_y = stop_gradient(median(points.y, points.present))
    offset = median_y * has_free_constant(powers, points)
    distance = stop_gradient(abs(points.y - median_y) * points.precision)
    mad, spread = median(distance, points.present), median(distance, distance > 0)
    # The last term only stops the threshold from underflowing where most y are 0.
    rounding = eps**ROUNDING * mad + eps * abs(median_y) + eps**3 * spread
    noise = _noise_beside_ties(points, median_y, distance, spread)
    data = _Data(
        y=(points.y - offset) * points.precision,
        q=orthonormal_values(start.design, start.factors, points),
        present=points.present,
        # Where most y are equal the median residual heads for 0, and a quarter of it sooner.
        threshold_ratio=xp.where(mad == 0, 0.25, 1.0).astype(mad.dtype) * TUNING / NORMAL_MEDIAN,
        least_threshold=xp.maximum(rounding, TUNING / NORMAL_MEDIAN * noise),
        failed=~start.ok,
    )

    z = fixed_point(_iteration, matvec(data.q, data.y), data, MOST_ITERATIONS)
    # Where the threshold shrinks to 0 the steps never quite end, but the curve has stopped moving.
    converged = _iteration(z, data, tolerance=eps**0.5 * mad)[1]
    residual = data.y - vecmat(z, data.q)
    threshold = _threshold(residual, data)
    solution = start._replace(
        design=start.design._replace(offset=offset, target=data.y),
        factors=start.factors._replace(z=z * inverse_lengths(start.factors), residual=residual),
        ok=start.ok & converged & (threshold < math.inf),
    )
    return solution, _noise_norm(len(powers), points, abs(residual), threshold, rounding, spread)


def _threshold(residual: Array, data: _Data) -> Array:
    typical = median(abs(residual), data.present)
    return namespace(typical).maximum(data.threshold_ratio * typical, data.least_threshold)


def _iteration(z: Array, data: _Data, tolerance: Array | float = 0.0) -> tuple[Array, Array]:
    """Refit with the weights w = min(1, threshold / |residual|), and say whether z has converged.

    As Q is orthonormal, the step solves (I − Qᵀ(1 − w)Q) step = Qᵀ(fitted + ψ(residual)) − z.
    """
    xp, eps, fitted = namespace(z), epsilon(z), vecmat(z, data.q)
    residual = data.y - fitted
    threshold = _threshold(residual, data)
    clipped = xp.minimum(xp.maximum(residual, -threshold), threshold)
    gradient = matvec(data.q, fitted + clipped) - z
    # The middle term is the rounding of z itself.
    limit = eps**CONVERGED * threshold + 8 * eps * total(abs(z + gradient)) + tolerance
    done = data.failed | ~(total(abs(gradient)) > limit)

    size = xp.maximum(abs(residual), threshold + finfo(z.dtype).tiny)
    lost = (abs(residual - clipped) / size) * (~data.failed * (1 - 64 * eps))  # 1 − w, kept below 1
    gram = stop_gradient(matmul(data.q * lost, data.q.swapaxes(0, 1))).T
    step = xp.linalg.solve(xp.eye(len(z), dtype=z.dtype) - gram, gradient.T[..., None])[..., 0].T
    return z + step, done


def _noise_beside_ties(points: Points, median_y: Array, distance: Array, spread: Array) -> Array:
    """A typical |residual| where half of y are equal, as dry days or coarse readings are; else 0.

    The median residual says nothing there, so this is the lower quartile of the other points'
    distances, unless those points are outliers. `distance` is from the median y, and `spread` is
    the median of the distances that are not 0.
    """
    others = count(distance > 0)
    is_noise = (others >= FEWEST_OTHERS) & (others > OUTLIER_FRACTION * points.used)
    is_noise = is_noise & (2 * others <= points.used)
    if namespace(spread) is np and not is_noise.any():  # spare two sorts
        return 0 * spread
    unweighted = median(abs(points.y - median_y), distance > 0)
    is_noise = is_noise & ((median_y == 0) | (unweighted < OUTLIER_RATIO * abs(median_y)))
    return masked(median(distance, (distance > 0) & (distance <= spread)), is_noise, 0.0)


def _noise_norm(
    unknowns: int, points: Points, sizes: Array, threshold: Array, rounding: Array, spread: Array
) -> Array:
    """Huber's K ‖ψ‖ / mean(ψ′), where K corrects for small samples. `sizes` are the |residuals|."""
    xp = namespace(sizes)
    # A curve that meets most points exactly leaves only the others to show the noise. A miss
    # counts for no more than the spread of y, so that one outlier cannot set the errors.
    missed = xp.minimum(median(sizes, sizes > EXACT * rounding), spread)
    widened = xp.maximum(threshold, TUNING / NORMAL_MEDIAN * missed)
    threshold = xp.where(threshold <= EXACT * rounding, widened, threshold)
    # With few points to an unknown, the curve bends toward half of them and shrinks the median
    # residual. 95% intervals would then cover 89% of the time, and with fewer still, not at all.
    threshold = xp.where(points.used < 4 * unknowns + 2, 2 * threshold, threshold)
    threshold = xp.where(points.used < 2 * unknowns + 2, math.inf, threshold)

    used = xp.maximum(points.used, 1).astype(sizes.dtype)
    inside = total(masked((sizes <= threshold).astype(sizes.dtype), points.present, 0.0))
    fraction = xp.maximum(inside, 1) / used
    correction = 1 + unknowns / used * (1 - fraction) / fraction
    return norm(xp.minimum(sizes, threshold)) * correction / fraction
