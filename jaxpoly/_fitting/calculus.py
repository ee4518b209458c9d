"""Derivatives, integrals and changes of variable, on the summary of one series.

They are linear, so each is done to every orthonormal polynomial qₖ, which carries the errors along.
"""

import math

import numpy as np
from numpy.polynomial.chebyshev import chebpts1
from numpy.polynomial.legendre import leggauss

from jaxpoly._fitting.statistics import newton_coefficients, orthonormal_at, unit_noise
from jaxpoly._runtime.loops import Arrays, scan, stack
from jaxpoly._runtime.ops import join, matvec, namespace, roll, shared, stop_gradient, total
from jaxpoly._solver.arithmetic import epsilon, extremes, masked, norm, reciprocal
from jaxpoly._solver.newton import leja_basis
from jaxpoly._solver.points import relative_to
from jaxpoly._solver.summary import Summary
from jaxpoly._types import Array, abs

LEAST_CHANGE = 0.6  # a power of epsilon: in float64, it leaves an integral's differences 6 digits


def in_powers_of(
    absolute: bool, fit: Summary, origin: Array, origin_low: Array, unit: Array
) -> tuple[Array, Array]:
    """The coefficients of the powers of (x − origin) / unit, and their standard errors."""
    return with_errors(absolute, fit, power_table(fit, origin, origin_low, unit))


def power_table(fit: Summary, origin: Array, origin_low: Array, unit: Array) -> Array:
    """Each qₖ as a column of coefficients of the powers of (x − origin) / unit."""
    xp, (nodes, gains) = namespace(fit.z), fit.basis
    centre, table = relative_to(fit.origin, origin, origin_low)[0], xp.zeros_like(fit.in_newton)
    for k in reversed(range(len(table))):  # Horner's rule, on coefficients
        table = (roll(table, 1) * unit + (centre - nodes[k]) * table) * gains[k]
        table = xp.concatenate([table[:1] + fit.in_newton[k], table[1:]])
    return table


def with_errors(absolute: bool, fit: Summary, table: Array) -> tuple[Array, Array]:
    """The fit's coefficients and their standard errors, from a column of them for each qₖ."""
    s, known = unit_noise(absolute, fit)
    errors = s * norm(table.swapaxes(0, 1))
    return masked(matvec(table, fit.z), fit.ok, math.nan), masked(errors, known, math.nan)


def derivative(fit: Summary) -> Summary:
    size, (nodes, gains) = len(fit.coef), fit.basis
    if size == 1:
        return fit._replace(
            coef=0 * fit.coef, in_newton=0 * fit.in_newton, in_powers=0 * fit.in_powers
        )
    u = _candidates(fit)
    factors = (u - nodes[:, None]) * gains[:, None]
    slopes = _slope(fit.in_newton[:, :, None], factors, gains)
    errors = _slope(total(abs(fit.in_newton), axis=1), abs(factors), gains)
    exponents = shared(np.arange(1.0, size), fit.origin)
    return _interpolated(fit, u, slopes, errors, _within_degree(fit)[1:])._replace(
        coef=fit.coef[1:] * exponents, in_powers=fit.in_powers[1:] * exponents[:, None]
    )


def integral(fit: Summary, start: Array, start_low: Array) -> Summary:
    """The integral from a `(1,)` start. It is not `ok` if its constant drowns the rest."""
    xp, size = namespace(fit.z), len(fit.coef)
    lower, (least, greatest) = relative_to(fit.origin, start, start_low), fit.domain - fit.origin

    # Integrate from the nearest x among the data, so that the way there costs the rest no digits.
    nearest = stop_gradient(xp.minimum(xp.maximum(lower, least), greatest))
    u = join([nearest, _candidates(fit)])
    half, area = (u - nearest) / 2, 0 * u
    for place, weight in np.transpose(leggauss(size // 2 + 1)).tolist():
        area = area + weight * half * orthonormal_at(fit, nearest + half * (1 + place))
    whole = _interpolated(fit, u, area, total(abs(area)), _within_degree(fit)[np.r_[0, :size]])
    first = whole.in_newton[:1] - orthonormal_at(whole, lower).swapaxes(0, 1)
    whole = whole._replace(in_newton=join([first, whole.in_newton[1:]]))

    # From 0 the constant is 0 exactly, however far the data are from there. Its gradient is not.
    at_zero = orthonormal_at(whole, -fit.origin[None]).swapaxes(0, 1)
    zero = masked(at_zero - stop_gradient(at_zero), xp.isfinite(at_zero), 0.0)
    at_zero = xp.where(start[0] == 0, zero, at_zero)
    exponents = shared(np.arange(1.0, size + 1), fit.origin)
    in_powers = join([at_zero, fit.in_powers / exponents[:, None]])
    coef = join([matvec(at_zero, fit.z), fit.coef / exponents])

    heights = whole.basis.evaluate(newton_coefficients(whole), _across(fit))
    low, high = extremes(heights, None)
    ok = fit.ok & (high - low >= epsilon(coef) ** LEAST_CHANGE * abs(high))
    return whole._replace(ok=ok, coef=masked(coef, ok, math.nan), in_powers=in_powers)


def _slope(coef: Array, factors: Array, gains: Array) -> Array:
    """The derivative of Σₖ coef[k] · ωₖ by Horner's rule, where ωₖ₊₁ = ωₖ · factors[k]."""
    value, slope = coef[-1] + 0 * factors[0], 0 * factors[0]
    for k in reversed(range(len(coef) - 1)):
        value, slope = value * factors[k] + coef[k], slope * factors[k] + value * gains[k]
    return slope


def _within_degree(fit: Summary) -> Array:
    """Which entries of `in_newton` are at or below the degree of their qₖ."""
    return namespace(fit.z).cumsum(fit.in_newton[::-1] != 0, 0)[::-1] > 0


def _interpolated(
    fit: Summary, u: Array, values: Array, errors: Array, within_degree: Array
) -> Summary:
    """The fit with new qₖ, whose values at `(n,)` u are `(terms, n)`.

    The rounding errors of the values are in proportion to `errors`, and the new nodes lean to where
    those are small.
    """
    xp, size, errors, inexact = namespace(u), len(within_degree), stop_gradient(errors), errors > 0
    precision = masked(extremes(errors, inexact)[0] * reciprocal(errors, inexact), inexact, 1.0)
    leja = leja_basis(u, precision, size - 1, fit.origin)
    (nodes, gains), place = leja.basis, shared(np.arange(float(size)), fit.origin)

    def divided_difference(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        """Take out the term that node k fixes."""
        (rest,), gaps = state, (nodes - nodes[k]) * gains[k]
        return ((rest - rest[k]) * reciprocal(gaps, (place > k) & (gaps != 0))[:, None],), (
            rest[k],
        )

    at_nodes = xp.take_along_axis(values, stack(leja.pivots)[None], 1).swapaxes(0, 1)
    (coef,) = scan(divided_difference, (at_nodes,), size)[1]
    # Above the degree of a qₖ there is only rounding, which extrapolation would magnify.
    return fit._replace(basis=leja.basis, in_newton=stack(coef) * within_degree)


def _candidates(fit: Summary) -> Array:
    """Values of u from which to choose new nodes.

    The old nodes may be too few, since those at x = 0 repeat. So there is also a point near each,
    on the scale that its gain sets. If the data are far from 0, all are moved in among the data, or
    a qₖ of low degree would be extrapolated from there.
    """
    xp, (nodes, gains) = namespace(fit.z), fit.basis
    u = join([nodes, nodes + shared(chebpts1(len(nodes)), fit.origin) / gains])
    least, greatest = fit.domain - fit.origin
    u = xp.where((fit.origin != 0) & (least < greatest), xp.clip(u, least, greatest), u)
    return stop_gradient(join([u, _across(fit)]))


def _across(fit: Summary) -> Array:
    """`(degree + 2,)` Chebyshev points across the data, as values of u."""
    least, greatest = stop_gradient(fit.domain - fit.origin)
    fractions = shared((1 + chebpts1(len(fit.coef) + 1)) / 2, least)
    return least + masked(greatest - least, greatest > least, 1.0) * fractions
