"""A fit's values, standard errors and goodness, from the summary of one series.

New x are `(m,)`, and `x_low` is what their cast rounded away. `absolute` is `absolute_sigma`.
"""

import math

import numpy as np

from jaxpoly._runtime.ops import matmul, matvec, namespace
from jaxpoly._solver.arithmetic import finfo, masked, norm
from jaxpoly._solver.huber import EFFICIENCY
from jaxpoly._solver.points import is_number, relative_to
from jaxpoly._solver.summary import Summary
from jaxpoly._solver.variables import for_all, per_variable
from jaxpoly._types import Array, PerVariable

LEAST_DOF = 1e-6  # a ridge leaves a fraction, which below this is mostly rounding


def unit_noise(absolute: bool, fit: Summary) -> tuple[Array, Array]:
    """s, the standard deviation of a y whose sigma is `fit.unit`, and whether it is known.

    It is finite either way, so that a failed series harms no gradient.
    """
    if absolute:
        return fit.unit, fit.ok
    free = fit.dof > LEAST_DOF
    return fit.noise_norm / masked(fit.dof.astype(fit.unit.dtype), free, 1.0) ** 0.5, fit.ok & free


def newton_coefficients(fit: Summary) -> Array:
    """The `(degree + 1,)` coefficients of the curve in its Newton basis."""
    return matvec(fit.in_newton, fit.z)


def u_at(fit: Summary, x: PerVariable, x_low: PerVariable) -> PerVariable:
    """x − origin, which is the variable of the basis."""
    return per_variable(relative_to, fit.origin, x, x_low)


def values(fit: Summary, x: PerVariable, x_low: PerVariable) -> Array:
    """The curve at x."""
    u, coef = u_at(fit, x, x_low), newton_coefficients(fit)
    if namespace(coef) is np:
        return fit.basis.evaluate(masked(coef, fit.ok, math.nan), u)
    u, known = _without_gaps(u, fit.ok)
    return masked(fit.basis.evaluate(coef, u), known, math.nan)


def _without_gaps(u: PerVariable, known: Array) -> tuple[PerVariable, Array]:
    """Zeros in place of NaN, which must not reach a gradient, and where there was none."""
    known = known & for_all(is_number, u)
    return per_variable(lambda own: masked(own, known, 0.0), u), known


def orthonormal_at(fit: Summary, u: PerVariable) -> Array:
    """Each qₖ at each u, as `(terms, m)`."""
    return fit.basis.evaluate(fit.in_newton[:, :, None], u)


def errors(absolute: bool, fit: Summary, x: PerVariable, x_low: PerVariable) -> Array:
    """The standard error of the curve at x: s · √Σₖ qₖ(x)²."""
    s, known = unit_noise(absolute, fit)
    u, known = _without_gaps(u_at(fit, x, x_low), known)
    return masked(s * norm(orthonormal_at(fit, u)), known, math.nan)


def stderr(absolute: bool, fit: Summary) -> Array:
    """The `(degree + 1,)` standard errors of the coefficients."""
    s, known = unit_noise(absolute, fit)
    return masked(s * norm(fit.in_powers.swapaxes(0, 1)), known & (fit.coef == fit.coef), math.nan)


def covariance(absolute: bool, fit: Summary) -> Array:
    """s² P Pᵀ, where P is `fit.in_powers`. An entry that the dtype cannot hold is NaN."""
    root, sizes = fit.in_powers * unit_noise(absolute, fit)[0], stderr(absolute, fit)
    scale, is_zero = sizes * sizes[:, None], (sizes == 0) | (sizes[:, None] == 0)
    held = (scale >= finfo(scale.dtype).tiny) & (scale < math.inf)
    return masked(matmul(root, root.swapaxes(0, 1)), held | (is_zero & (scale == 0)), math.nan)


def with_robust_errors(fit: Summary) -> Summary:
    """A robust fit whose sigmas are absolute, with the errors that such a fit really has.

    They are a little larger than the sigmas imply, and larger still where outliers pull at it.
    """
    xp, (s, known) = namespace(fit.z), unit_noise(False, fit)
    # That part is estimated, and Student's 95% quantile is about 1 + 1.5 / dof times the normal's.
    seen = s / fit.unit * (1 + 1.5 / xp.maximum(fit.dof, 1).astype(s.dtype))
    growth = xp.maximum(masked(seen, known, 1.0), EFFICIENCY**-0.5)
    return fit._replace(
        in_newton=fit.in_newton * growth, in_powers=fit.in_powers * growth, z=fit.z / growth
    )


# The rest are elementwise, so they take a whole batch as it is.


def residual_sd(fit: Summary) -> Array:
    s, known = unit_noise(False, fit)
    return masked(s / fit.unit, known, math.nan)


def chi2(fit: Summary) -> Array:
    return masked((fit.residual_norm / fit.unit) ** 2, fit.ok, math.nan)


def r_squared(fit: Summary) -> Array:
    """NaN if y does not vary, since there is then nothing to explain."""
    known = fit.ok & (fit.total_norm > 0)
    return masked(
        1 - (fit.residual_norm / masked(fit.total_norm, known, 1.0)) ** 2, known, math.nan
    )


def typical_noise(absolute: bool, fit: Summary) -> Array:
    """The standard deviation of a new y whose sigma is the root mean square of the data's."""
    s, known = unit_noise(absolute, fit)
    return masked(s if fit.sigmas is None else s * fit.sigmas.typical, known, math.nan)
