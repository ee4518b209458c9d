"""How well a fit fits. These are elementwise, so a batch needs nothing more."""

import math

from jaxpoly._fitting import curve
from jaxpoly._runtime.arrays import rules, working_type
from jaxpoly._solver.summary import Summary
from jaxpoly._types import Array


def residual_sd(fit: Summary) -> Array:
    with rules(xp := working_type(fit.coef)[0]):
        sd, known = curve.spread(False, xp, fit)
        return xp.where(known, sd / fit.unit, math.nan)


def chi2(fit: Summary) -> Array:
    with rules(xp := working_type(fit.coef)[0]):
        return xp.where(fit.ok, (fit.misfit / fit.unit) ** 2, math.nan)


def r_squared(fit: Summary) -> Array:
    """NaN if y does not vary, since there is then nothing to explain."""
    with rules(xp := working_type(fit.coef)[0]):
        known = fit.ok & (fit.variation > 0)
        return xp.where(
            known, 1 - (fit.misfit / xp.where(known, fit.variation, 1.0)) ** 2, math.nan
        )


def typical_noise(absolute: bool, fit: Summary) -> Array:
    """The standard deviation of a new y whose sigma is the root mean square of the data's."""
    with rules(xp := working_type(fit.coef)[0]):
        sd, known = curve.spread(absolute, xp, fit)
        return xp.where(known, sd if fit.sigmas is None else sd * fit.sigmas.typical, math.nan)
