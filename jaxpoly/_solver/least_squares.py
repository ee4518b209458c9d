"""The one solver: build the design matrix, factorise it, and project y on it.

It minimises Σ((y − p(x)) / sigma)² + Σ ridge · coef² over polynomials p with the given powers.
"""

import math
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.batch import map_points
from jaxpoly._runtime.ops import anywhere, join, largest, namespace, shared, vecmat
from jaxpoly._solver import long_series, qr
from jaxpoly._solver.arithmetic import epsilon, finfo, identity, safe_sqrt
from jaxpoly._solver.design import Design, design_matrix
from jaxpoly._solver.newton import basis_values
from jaxpoly._solver.points import Points, Series, prepare
from jaxpoly._types import Array, abs

INDEPENDENT = 1.6  # epsilon to this power is the least squared norm that a column may be left with
EXTREME = 1e100  # within this size and its reciprocal, float64 neither overflows nor underflows


class Solution(NamedTuple):
    """The fit is `design.offset` + Σₖ z[k] · qₖ. Its first terms are the fit of a lower degree."""

    design: Design
    factors: qr.QR
    z: Array  # (terms,)
    residual: Array  # of `design.target`
    determined: Array  # (terms,)
    ok: Array


class Orthonormal(NamedTuple):
    """The polynomials that are orthonormal on the data, each in a column, and the fit in them."""

    in_newton: Array  # (degree + 1, terms): their coefficients in the Newton basis
    in_powers: Array  # (degree + 1, terms): their coefficients in powers of x
    z: Array  # (terms,)


def least_squares(powers: tuple[int, ...], points: Points) -> Solution:
    """Fit the `powers` of x, which are in rising order."""
    is_long = long_series.is_long(points)
    design = (long_series.short_design if is_long else design_matrix)(powers, points)
    columns, target, weights = design.columns, design.target, None
    if points.ridge is not None:
        columns, target, weights = _with_ridge(design, points.ridge)
    factors = qr.factorise(columns, weights)
    z, residual = qr.project(factors, target)
    least = epsilon(z) ** INDEPENDENT if powers else 0.0  # the zero polynomial needs no data
    determined = design.determined & (factors.squared_norms >= least) & (abs(z) < math.inf)
    ok = points.valid & ~anywhere(~determined)
    return Solution(design, factors, z, residual[: len(design.target)], determined, ok)


def _with_ridge(design: Design, ridge: Array) -> tuple[Array, Array, Array]:
    """The columns, the target and the rows' weights, with one more row for each coefficient.

    Such a row has the ridge as its weight, and asks for the coefficient to be 0 once the offset is
    back in the constant.
    """
    xp, size = namespace(ridge), design.in_powers.shape[1]
    constant = shared(identity(size)[0], design.offset)
    return (
        join([design.columns, design.in_powers], axis=1),
        join([design.target, -design.offset * constant]),
        join(
            [
                xp.ones_like(ridge, shape=(len(design.target), *ridge.shape[1:])),
                ridge + 0 * constant,
            ]
        ),
    )


def solve(powers: tuple[int, ...], series: Series) -> tuple[Array, Array]:
    """Whether the fit succeeded, and its `(degree + 1,)` coefficients in powers of x."""
    solution = least_squares(powers, prepare(series))
    return solution.ok, representable(powers, solution, coefficients(solution))


def coefficients(solution: Solution) -> Array:
    """The fit in powers of x, as `(degree + 1,)`."""
    design = solution.design
    coef = vecmat(qr.back_substitute(solution.factors.r, solution.z), design.in_powers)
    return join([coef[:1] + design.offset, coef[1:]])


def representable(powers: tuple[int, ...], solution: Solution, coef: Array) -> Array:
    """The coefficients, with NaN where the fit failed, or where one overflows or underflows."""
    xp, tiny, sizes = namespace(coef), finfo(coef.dtype).tiny, abs(coef)
    if (
        xp is np
        and np.count_nonzero(solution.ok & (sizes > 1 / EXTREME) & (sizes < EXTREME)) == coef.size
    ):
        return coef  # as nearly always; the rest would be a tenth of a small fit
    # The size that each coefficient would have for a y of size 1, and for this y.
    scale, height = largest(abs(solution.design.in_powers)), largest(abs(solution.z))
    faint = (sizes < tiny) & (scale * height < tiny / epsilon(coef))
    fitted = shared(np.array([k in powers for k in range(len(coef))]), height)
    underflows = fitted & ((scale < tiny) | faint) & (scale < 1) & (height > 0)
    return xp.where(solution.ok & xp.isfinite(coef) & ~underflows, coef, math.nan)


def orthonormal(solution: Solution) -> Orthonormal:
    """The qₖ, scaled to length 1."""
    factors, design = solution.factors, solution.design
    scales = safe_sqrt(factors.inverse_norms)
    in_newton, in_powers = (
        qr.orthogonalise(factors.r, coef).swapaxes(0, 1) * scales
        for coef in (design.in_newton, design.in_powers)
    )
    return Orthonormal(in_newton, in_powers, solution.z * safe_sqrt(factors.squared_norms))


def orthonormal_values(solution: Solution, points: Points) -> Array:
    """The same polynomials at the points, times the precision, as `(terms, points)`."""
    factors = solution.factors
    if not long_series.is_long(points):
        return factors.q[:, : len(points.u)] * safe_sqrt(factors.inverse_norms)[:, None]
    basis, in_newton = solution.design.basis, orthonormal(solution).in_newton
    return map_points(
        lambda *own: in_newton.T @ basis_values(basis, *own), points.u, points.precision
    )
