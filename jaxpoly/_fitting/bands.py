"""Confidence and prediction bands, in NumPy."""

import numbers
from typing import NamedTuple

import numpy as np

from jaxpoly._fitting import curve
from jaxpoly._runtime import numpy_ops
from jaxpoly._solver import newton, sigmas
from jaxpoly._solver.summary import Summary
from jaxpoly._types import Array, Namespace


class How(NamedTuple):
    absolute_sigma: bool
    level: float
    kind: str


class Band(NamedTuple):
    """All that it takes to find a band's half-width at any u."""

    form: newton.Newton
    width: np.ndarray  # the quantile, times the deviation of a y of weight 1; NaN if unknown
    noise: sigmas.Profile | np.ndarray  # a new point's sigma, over that of weight 1

    def half_width(self, u: Array) -> np.ndarray:
        noise = self.noise
        noise = sigmas.sigma_at(noise, u) if isinstance(noise, sigmas.Profile) else noise
        return self.width * numpy_ops.length(np.asarray(newton.rows_at(self.form, u)), noise)


def checked(absolute_sigma: bool, level: object, kind: object, derived: bool) -> How:
    if not isinstance(kind, str) or kind not in ("confidence", "prediction"):
        raise ValueError(f"kind must be 'confidence' or 'prediction', not {kind!r}")
    is_number = isinstance(level, numbers.Real) or getattr(level, "shape", None) == ()
    if not (is_number and 0 < level < 1):  # type: ignore[operator]
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}")
    if derived and kind == "prediction":
        raise ValueError("a derivative or an integral has no new points: pass kind='confidence'")
    return How(absolute_sigma, float(level), kind)  # type: ignore[arg-type]


def band(how: How, fit: Summary) -> Band:
    """Student's t, or the normal if sigma is absolute."""
    from scipy import special  # slow to import, and needed only here

    absolute, level, kind = how
    sd, known = curve.spread(absolute, numpy_ops, fit)
    dof, tail = np.inf if absolute else fit.dof, (1 + level) / 2
    if np.size(dof) > 1:  # series mostly share their dof, and a quantile costs more than a fit
        dofs, which = np.unique(dof, return_inverse=True)
        quantile = special.stdtrit(dofs.astype(float), tail)[which]
    else:
        quantile = special.stdtrit(np.float64(dof), tail)
    noise = np.full_like(fit.unit, kind == "prediction")
    if kind == "prediction" and fit.sigmas is not None:
        noise = sigmas.profile(fit.sigmas)  # type: ignore[assignment]
    return Band(fit.curve.form, np.where(known, quantile * sd, np.nan), noise)


def bounds(
    how: How,
    xp: Namespace,
    fit: Summary,
    x: np.ndarray,
    x_low: np.ndarray | None,
    sigma: np.ndarray | None = None,
) -> tuple[Array, Array]:
    """`sigma` is the new point's own."""
    around = band(how, fit if sigma is None else fit._replace(sigmas=None))
    around = around if sigma is None else around._replace(noise=sigma / fit.unit)
    centre = curve.values(xp, fit, x, x_low)
    half = around.half_width(curve.relative(xp, fit, x, x_low))
    return centre - half, centre + half


def noise_sd(
    absolute: bool, xp: Namespace, fit: Summary, x: np.ndarray, x_low: np.ndarray | None
) -> np.ndarray:
    """The standard deviation of a new y at x."""
    sd, known = curve.spread(absolute, xp, fit)
    u = curve.relative(xp, fit, x, x_low)
    share = 1 + 0 * u if fit.sigmas is None else sigmas.sigma_at(sigmas.profile(fit.sigmas), u)
    return np.where(known, sd * share, np.nan)
