"""What a `Fit` keeps of one series."""

import operator
from typing import NamedTuple

from jaxpoly._runtime.ops import barrier, dot, join, namespace, total
from jaxpoly._solver.arithmetic import epsilon, extremes, norm, reciprocal
from jaxpoly._solver.design import Basis, Design
from jaxpoly._solver.huber import huber
from jaxpoly._solver.least_squares import Solution, coefficients, least_squares
from jaxpoly._solver.orthonormal import orthonormal
from jaxpoly._solver.points import Points, Series, is_long, origin_for, prepare
from jaxpoly._solver.refine import refined
from jaxpoly._solver.sigmas import Sigmas, sample_sigmas
from jaxpoly._solver.variables import has_constant, per_variable
from jaxpoly._types import Array, PerVariable, Powers, abs


class Summary(NamedTuple):
    """The fit as Σₖ z[k] · qₖ, for polynomials qₖ that are orthonormal on the data.

    The z[k] are then independent, and each has the standard deviation of a y whose sigma is `unit`.
    So any standard error is that deviation times a root sum of squares over the qₖ.

    The three norms are of residuals times unit / sigma. In several variables, `in_newton` has a row
    for each product of Newton polynomials, and `coef` and `in_powers` have one for each term.
    """

    ok: Array
    coef: Array  # (degree + 1,), in powers of x
    origin: PerVariable  # the variable of the basis is u = x − origin
    basis: Basis
    in_newton: Array  # (degree + 1, terms): column k is qₖ in the Newton basis
    in_powers: Array  # (degree + 1, terms): column k is qₖ in powers of x
    z: Array  # (terms,)
    domain: PerVariable  # (2,): the least and the greatest x
    dof: Array
    unit: Array  # the least sigma
    residual_norm: Array
    noise_norm: Array  # from which the noise is estimated: the residual norm, unless robust
    total_norm: Array  # the residual norm of the best constant, or of 0 if the fit has no constant
    sigmas: Sigmas | None


def summarise(powers: Powers, robust: bool, refine: bool, series: Series) -> Summary:
    """Fit one series. `refine` asks for iterative refinement of the coefficients."""
    points = prepare(series)
    return summary_of(powers, series, points, least_squares(powers, points), robust, refine)


def summary_of(
    powers: Powers,
    series: Series,
    points: Points,
    solution: Solution,
    robust: bool = False,
    refine: bool = False,
) -> Summary:
    """The same, from the least-squares solution."""
    xp = namespace(series.y)
    total_norm, noise_norm = _total_norm(has_constant(powers), solution.design), None
    if robust:
        solution, noise_norm = huber(powers, points, solution)
    design, factors = solution.design, solution.factors
    q, coef = orthonormal(design, factors), coefficients(powers, solution)
    if refine and not is_long(points):
        coef = refined(coef, points, q, total_norm)

    dof = points.used - len(powers)
    if points.ridge is not None:  # the trace of the hat matrix is terms − Σ ridge · in_powers²
        dof = dof.astype(coef.dtype) + total(points.ridge * total(q.in_powers**2, axis=1))

    # q₀ is the constant that takes the offset back, if there is one.
    constant = design.offset * reciprocal(q.in_newton[0, 0], q.in_newton[0, 0] != 0)
    z = join([q.z[:1] + constant, q.z[1:]])

    def extent(x: Array, x_low: Array | None, origin: Array) -> tuple[Array, Array]:
        """A `Fit` measures any far x from an origin, so that it can later be called in float32."""
        domain = _domain(x, x_low, points.present)
        return xp.stack(domain), origin_for(*domain) if x_low is None else origin

    domain, origin = per_variable(extent, series.x, series.x_low, points.origin)
    residual_norm = norm(factors.residual[: len(design.target)])
    return Summary(
        ok=solution.ok,
        coef=coef,
        origin=origin,
        basis=design.basis.shifted(per_variable(operator.sub, origin, points.origin)),
        in_newton=q.in_newton,
        in_powers=q.in_powers,
        z=z,
        domain=domain,
        dof=xp.maximum(dof, 0),
        unit=points.unit,
        residual_norm=residual_norm,
        noise_norm=residual_norm if noise_norm is None else noise_norm,
        total_norm=total_norm,
        sigmas=None if series.sigma is None else sample_sigmas(points, origin),
    )


def _total_norm(about_mean: bool, design: Design) -> Array:
    """The root of the total sum of squares. It is 0 if y is constant but for rounding."""
    if not about_mean:
        return norm(design.target)
    constant = design.columns[0]
    size = dot(constant, constant)
    mean = dot(constant, design.target) * reciprocal(size, size > 0)
    spread = norm(design.target - mean * constant)
    return spread * (spread > 16 * epsilon(mean) * abs(mean) * size**0.5)


def _domain(x: Array, low: Array | None, present: Array | None) -> tuple[Array, Array]:
    """The least and the greatest x + x_low, rounded outward so that they hold every point."""
    if low is None:
        return extremes(x, present)
    nearest = barrier(x + low)
    lost, step = low - barrier(nearest - x), epsilon(x) * abs(nearest)
    below, above = nearest - step * (lost < 0), nearest + step * (lost > 0)
    return extremes(below, present)[0], extremes(above, present)[1]
