"""The exact leave-one-out error of every degree, from one factorisation, and the choice of one.

Without point i, the residual there is residual / (1 − leverage), and the leverage is Σₖ qₖ(xᵢ)²
over the orthonormal polynomials up to that degree. D. M. Allen (1974), The relationship between
variable selection and data augmentation and a method for prediction, Technometrics 16(1).
"""

import functools
import math
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._runtime.loops import Arrays, Stack, for_each, scan, select, stack
from jaxpoly._runtime.ops import (
    dot,
    group_sums,
    join,
    largest,
    namespace,
    stop_gradient,
    take,
    total,
)
from jaxpoly._solver.arithmetic import epsilon, masked, reciprocal, safe_sqrt
from jaxpoly._solver.least_squares import least_squares
from jaxpoly._solver.orthonormal import map_orthonormal
from jaxpoly._solver.points import Points, Series, has_free_constant, prepare
from jaxpoly._solver.variables import as_tuple, for_all, has_constant, per_variable, total_degree
from jaxpoly._types import Array, Powers, abs

# A leverage within epsilon to this power of 1 is 1: that point alone sets a coefficient.
ALONE = 0.75

# Errors that are only rounding, in epsilons: of the solver, on y less its offset, and of y itself.
SOLVER_ROUNDING, DATA_ROUNDING = 64, 1


class Scores(NamedTuple):
    """`mse` to `excess_se` are `(degree + 1,)`, and infinite where a degree cannot be validated."""

    ok: Array
    mse: Array
    mse_se: Array
    excess: Array  # over the least mse
    excess_se: Array  # from the differences point by point, in which the noise itself cancels
    best: Array  # the lowest degree that is exact, or whose excess is within its standard error
    exact: Array  # whether the error at that degree is only rounding
    used: Array  # the number of points


def scores(powers: Powers, least_norm: bool, series: Series) -> Scores:
    """Leave each point out in turn, at each total degree up to the highest.

    A degree with terms that the points do not determine is valid only with `least_norm`.
    """
    xp, points = namespace(series.y), prepare(series)
    design, factors, determined, _ = least_squares(powers, points)
    y = (points.y - design.offset) * points.precision
    height = largest(abs(y))  # divided out, so that squares cannot overflow
    height = height + (height == 0)
    y, z = y / height, factors.z * safe_sqrt(factors.squared_norms) / height

    # Each degree is complete at its last term.
    ends = list({total_degree(term): k for k, term in enumerate(powers)}.values()) or [0]
    left_out = functools.partial(_left_out, z, ends)
    squares, leverages = map_orthonormal(left_out, design, factors, points, y)
    is_alone = stack(for_each(largest, leverages)) >= 1 - epsilon(y) ** ALONE
    is_undetermined = (xp.cumsum(~determined, 0) > 0)[np.array(ends)] & (not least_norm)
    valid = xp.cumsum(is_alone | is_undetermined, 0) == 0
    if powers and not has_constant(powers):  # with no constant, degree 0 is the zero polynomial
        squares = (y**2, *squares)
        valid = join([xp.ones_like(valid[:1]), valid])
    rounding = epsilon(y) * (SOLVER_ROUNDING + DATA_ROUNDING * abs(design.offset) / height)
    return _compare(points, squares, valid, rounding, (height / points.unit) ** 2)


def _left_out(z: Array, ends: list[int], q: Array, y: Array) -> tuple[Stack, Stack]:
    """For each degree, the `(points,)` squared left-out residuals and the `(1,)` top leverage."""
    xp, tolerance = namespace(y), epsilon(y) ** ALONE

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        residual, leverage = state
        residual, leverage = residual - z[k] * q[k], leverage + q[k] ** 2
        left_out = residual / xp.maximum(1 - leverage, tolerance)
        return (residual, leverage), (left_out**2, largest(leverage)[None])

    _, (squares, leverages) = scan(step, (y, xp.zeros_like(q[0])), len(z))
    return select(squares, ends), select(leverages, ends)


def _compare(
    points: Points, squares: Stack, valid: Array, rounding: Array, factor: Array
) -> Scores:
    """The scores of each degree's squared errors. `factor` takes them to (residual / sigma)²."""
    xp, eps = namespace(points.y), epsilon(points.y)
    n = xp.maximum(points.used, 2).astype(points.y.dtype)
    mse = stack(for_each(total, squares)) / n
    least = masked(mse, valid, math.inf).argmin(0)
    excess = mse - take(mse, least)
    if xp is np and not least.ndim:  # which spares a long series a copy of them all
        of_least_mse = squares[least]
    else:
        of_least_mse = xp.take_along_axis(stack(squares), least[None, None], 0)[0]

    def standard_error(terms: Array, mean: Array) -> Array:
        deviations = masked(terms - mean, points.present, 0.0)
        return safe_sqrt(dot(deviations, deviations) / (n * (n - 1)))

    mse_se = stack(for_each(standard_error, squares, mse))
    excess_se = stack(
        for_each(lambda own, mean: standard_error(own - of_least_mse, mean), squares, excess)
    )
    exact = valid & (mse <= rounding**2 * dot(points.precision, points.precision) / n)
    best = (exact | (valid & (excess <= excess_se + 4 * eps * mse))).argmax(0)

    ok = points.valid & valid[0] & (points.used > 1) & (mse[0] < math.inf)
    figures = masked(xp.stack([mse, mse_se, excess, excess_se]) * factor, valid, math.inf)
    mse, mse_se, excess, excess_se = masked(figures, ok, math.nan)
    return Scores(
        ok, mse, mse_se, excess, excess_se, xp.where(ok, best, -1), take(exact, best), points.used
    )


def pool_replicates(powers: Powers, series: Series) -> Series:
    """A series with one point at each x, and gaps after them, so that an x can be left out whole.

    Each has the weighted mean of its replicates as y, and the standard error of that as sigma. A
    typical y is taken out if that changes no residual. The ridge is left for the caller to restore.
    """
    xp, points = namespace(series.y), prepare(series)
    offset = largest(masked(points.y, points.precision == 1, -math.inf))
    offset = masked(offset, has_free_constant(powers, points) & (points.used > 0), 0.0)
    y, weight, *keys = xp.broadcast_arrays(
        points.y - offset, points.precision**2, *as_tuple(points.u)
    )
    order = xp.lexsort(keys, axis=0)
    u, y, weight = jax.tree.map(lambda a: xp.take_along_axis(a, order, 0), (points.u, y, weight))

    is_first = join([xp.ones_like(y[:1], bool), ~for_all(lambda u: u[1:] == u[:-1], u)])
    group = xp.cumsum(is_first, 0) - 1
    u = per_variable(lambda u: group_sums(stop_gradient(u) * is_first, group), u)
    mass = group_sums(weight, group)
    inverse = reciprocal(mass, mass > 0)
    y = group_sums(weight * y, group) * inverse
    sigma = masked(points.unit * safe_sqrt(inverse), mass > 0, math.inf)

    def high_and_low(u: Array, origin: Array, x_low: Array | None) -> tuple[Array, Array | None]:
        return (u, None) if x_low is None else (origin + xp.zeros_like(u), u)

    x, x_low = per_variable(high_and_low, u, points.origin, series.x_low)
    return Series(x, y, sigma, x_low=x_low)
