"""The one solver: build the design matrix, factorise it, and project y on it.

It minimises Σ((y − p(x)) / sigma)² + Σ ridge · coef² over polynomials p with the given powers.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.batch import map_points
from jaxpoly._runtime.loops import stack
from jaxpoly._runtime.ops import join, largest, namespace, shared, vecmat
from jaxpoly._solver import long_series, qr
from jaxpoly._solver.arithmetic import epsilon, finfo
from jaxpoly._solver.design import Design, design_matrix, factorise, orthonormal
from jaxpoly._solver.newton import basis_values
from jaxpoly._solver.points import Points, Series, prepare
from jaxpoly._types import Array, Tree, abs

# A column depends on the earlier ones if taking them out leaves it a squared norm below epsilon to
# this power. In float64 that is a length of 3e-13, of which three digits are still right.
DEPENDENT_EXPONENT = 1.6
EXTREME = 1e100  # within this size and its reciprocal, float64 neither overflows nor underflows


class Solution(NamedTuple):
    """The fit is `design.offset` + Σₖ z[k] · qₖ. Its first terms are the fit of a lower degree."""

    design: Design
    factors: qr.QR
    determined: Array  # (terms,): whether the data can tell qₖ from the earlier ones
    ok: Array


def least_squares(powers: tuple[int, ...], points: Points) -> Solution:
    """Fit the `powers` of x, which are in rising order."""
    is_long = long_series.is_long(points)
    design = (long_series.short_design if is_long else design_matrix)(powers, points)
    factors = factorise(design, points.ridge)
    # With no powers the fit is the zero polynomial, which needs no data.
    least = epsilon(points.y) ** DEPENDENT_EXPONENT if powers else 0.0
    determined = design.determined & (factors.squared_norms >= least) & (abs(factors.z) < math.inf)
    return Solution(design, factors, determined, ok=points.valid & determined.all(0))


def solve(powers: tuple[int, ...], series: Series) -> tuple[Array, Array]:
    """Whether the fit succeeded, and its `(degree + 1,)` coefficients in powers of x."""
    solution = least_squares(powers, prepare(series))
    return solution.ok, representable(powers, solution, coefficients(solution))


def coefficients(solution: Solution) -> Array:
    """The fit in powers of x, as `(degree + 1,)`."""
    design = solution.design
    coef = vecmat(qr.back_substitute(solution.factors.r, solution.factors.z), design.in_powers)
    return join([coef[:1] + design.offset, coef[1:]])


def representable(powers: tuple[int, ...], solution: Solution, coef: Array) -> Array:
    """The coefficients, with NaN where the fit failed, or where one overflows or underflows."""
    xp, tiny, sizes = namespace(coef), finfo(coef.dtype).tiny, abs(coef)
    ordinary = solution.ok & (sizes > 1 / EXTREME) & (sizes < EXTREME) if xp is np else None
    if ordinary is not None and np.count_nonzero(ordinary) == coef.size:
        return coef  # the checks below would add a tenth to a small fit's time
    # A coefficient of 0 may be true, or an underflow. The size that it would typically have tells
    # which: that is `scale` for a y of size 1, and `scale * y_size` for this one.
    scale, y_size = largest(abs(solution.design.in_powers)), largest(abs(solution.factors.z))
    too_small = (scale < tiny) | ((sizes < tiny) & (scale * y_size < tiny / epsilon(coef)))
    is_fitted = shared(np.array([k in powers for k in range(len(coef))]), y_size)
    underflows = is_fitted & too_small & (scale < 1) & (y_size > 0)
    return xp.where(solution.ok & xp.isfinite(coef) & ~underflows, coef, math.nan)


def orthonormal_values(solution: Solution, points: Points) -> Array:
    """The orthonormal polynomials at the points, times the precision, as `(terms, points)`."""
    return map_orthonormal(lambda q: q, solution, points)


def map_orthonormal(function: Callable, solution: Solution, points: Points, *more: Array) -> Tree:
    """`function(orthonormal_values, *more)`. A long series goes through it a tile at a time."""
    design, factors = solution.design, solution.factors
    if not long_series.is_long(points):
        q = stack(factors.q)[:, : len(points.u)] * qr.inverse_lengths(factors)[:, None]
        return function(q, *more)
    in_newton = orthonormal(design, factors).in_newton

    def on_tile(u: Array, precision: Array, *more: Array) -> Tree:
        return function(in_newton.T.dot(stack(basis_values(design.basis, u, precision))), *more)

    return map_points(on_tile, points.u, points.precision, *more)
