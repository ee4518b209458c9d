"""What follows from a fit's summary: values, errors, and other curves. Each takes one series."""

import math

from jaxpoly._solver import newton
from jaxpoly._solver.factor import along
from jaxpoly._solver.huber import EFFICIENCY
from jaxpoly._solver.points import measured_from
from jaxpoly._solver.summary import Summary
from jaxpoly._types import Array, Namespace

LEAST_DOF = 1e-6  # a ridge leaves a fraction, which below this is mostly rounding
LEAST_CHANGE = 0.6  # a power of epsilon: in float64, it leaves an integral's differences 6 digits


def spread(absolute: bool, xp: Namespace, fit: Summary) -> tuple[Array, Array]:
    """The standard deviation of a y of weight 1, always finite, and whether it is known."""
    if absolute:
        return fit.unit, fit.ok
    free = fit.dof > LEAST_DOF
    return fit.scatter / xp.like(xp.where(free, fit.dof, 1), fit.scatter) ** 0.5, fit.ok & free


def relative(xp: Namespace, fit: Summary, x: Array, x_low: Array | None) -> Array:
    """x as the variable u of the fit's Newton form."""
    return measured_from(xp, fit.curve.origin, x, x_low)


def own_coefficients(xp: Namespace, fit: Summary) -> Array:
    """Of the whole curve, in its Newton form."""
    return xp.combine(fit.curve.amounts, fit.curve.form.coef.swapaxes(0, 1))


def values(xp: Namespace, fit: Summary, x: Array, x_low: Array | None) -> Array:
    form, u = fit.curve.form, relative(xp, fit, x, x_low)
    if xp.surely(fit.ok):
        return newton.horner(form.nodes, form.gains, own_coefficients(xp, fit), u)
    known = fit.ok & ~xp.isnan(u)  # a gap must not reach the gradient
    found = newton.horner(
        form.nodes, form.gains, own_coefficients(xp, fit), xp.where(known, u, 0.0)
    )
    return xp.where(known, found, math.nan)


def errors(absolute: bool, xp: Namespace, fit: Summary, x: Array, x_low: Array | None) -> Array:
    """The standard error of the curve."""
    (sd, known), u = spread(absolute, xp, fit), relative(xp, fit, x, x_low)
    known = known & ~xp.isnan(u)
    gain = xp.length(newton.rows_at(fit.curve.form, xp.where(known, u, 0.0)))
    return xp.where(known, sd * gain, math.nan)


def stderr(absolute: bool, xp: Namespace, fit: Summary) -> Array:
    sd, known = spread(absolute, xp, fit)
    return xp.where(
        known & ~xp.isnan(fit.coef), sd * xp.length(fit.curve.powers.swapaxes(0, 1)), math.nan
    )


def covariance(absolute: bool, xp: Namespace, fit: Summary) -> Array:
    root, sizes = fit.curve.powers * spread(absolute, xp, fit)[0], stderr(absolute, xp, fit)
    cov = (root * root[:, None]).sum(2)
    scale, structural = sizes * sizes[:, None], (sizes == 0) | (sizes[:, None] == 0)
    held = (scale >= xp.smallest_normal(scale)) & (scale < math.inf)
    return xp.where(held | (structural & (scale == 0)), cov, math.nan)


def in_powers_of(
    absolute: bool, xp: Namespace, fit: Summary, origin: Array, origin_low: Array, unit: Array
) -> tuple[Array, Array]:
    """The coefficients of the powers of (x − origin) / unit, and their standard errors."""
    centre = relative(xp, fit, origin, origin_low)[0]
    rows = newton.in_powers_of(xp, fit.curve.form, centre, unit).swapaxes(0, 1)
    sd, known = spread(absolute, xp, fit)
    coef = xp.combine(fit.curve.amounts, rows)
    return xp.where(fit.ok, coef, math.nan), xp.where(known, sd * xp.length(rows), math.nan)


def derivative(xp: Namespace, fit: Summary) -> Summary:
    curve, degree = fit.curve, len(fit.coef) - 1
    factors = along(xp.like(xp.arange(degree + 1), curve.origin), curve.origin)
    kept = slice(1, None) if degree else slice(1)
    powers = (curve.powers * factors[:, None])[kept]
    form = newton.derivative(xp, curve.form, fit.domain - curve.origin)
    curve = curve._replace(form=form, powers=powers)
    return fit._replace(coef=(fit.coef * factors)[kept], curve=curve)


def integral(xp: Namespace, fit: Summary, start: Array, start_low: Array | None) -> Summary:
    """From `start`, an array of one x. It is not `ok` if its constant drowns all that varies."""
    curve, lanes = fit.curve, fit.curve.origin
    divisors = along(xp.like(xp.arange(1, len(fit.coef) + 1), lanes), lanes)
    bounds = fit.domain - curve.origin
    form = newton.integral(xp, curve.form, bounds, relative(xp, fit, start, start_low)[0])
    at_zero = newton.rows_at(form, -curve.origin[None]).swapaxes(0, 1)
    # From 0 the constant is 0 exactly, however far the data are from there. Its gradient is not.
    zero = xp.where(xp.isfinite(at_zero), at_zero - xp.constant(at_zero), 0.0)
    at_zero = xp.where(start[0] == 0, zero, at_zero)
    powers = xp.joined(at_zero, curve.powers / divisors[:, None])
    constant = xp.where(fit.ok, xp.combine(curve.amounts, at_zero[0]), math.nan)
    coef = xp.concatenate([constant[None], fit.coef / divisors])
    whole = fit._replace(curve=curve._replace(form=form, powers=powers))
    places = newton.between(xp, bounds, len(coef))
    heights = newton.horner(form.nodes, form.gains, own_coefficients(xp, whole), places)
    least, greatest = xp.extremes(heights, None)
    ok = fit.ok & (greatest - least >= xp.epsilon(coef) ** LEAST_CHANGE * xp.abs(greatest))
    return whole._replace(ok=ok, coef=xp.where(ok, coef, math.nan))


def with_robust_errors(xp: Namespace, fit: Summary) -> Summary:
    """A robust fit whose sigmas are absolute, with the errors that such a fit really has.

    They are a little larger than the sigmas imply, and larger still where outliers pull at it.
    """
    sd, known = spread(False, xp, fit)
    # That part is estimated, and Student's 95% quantile is about 1 + 1.5 / dof times the normal's.
    seen = sd / fit.unit * (1 + 1.5 / xp.like(xp.maximum(fit.dof, 1), sd))
    growth = xp.maximum(xp.where(known, seen, 1.0), EFFICIENCY**-0.5)
    return fit._replace(curve=fit.curve.reweighted(1 / growth))
