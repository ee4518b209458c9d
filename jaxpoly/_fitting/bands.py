"""Confidence and prediction bands, in NumPy, from the summary of one series."""

import numbers
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from jaxpoly._fitting import statistics
from jaxpoly._solver import sigmas
from jaxpoly._solver.arithmetic import norm
from jaxpoly._solver.summary import Summary
from jaxpoly._solver.variables import as_tuple
from jaxpoly._types import Array, PerVariable


class Request(NamedTuple):
    """Which band is wanted."""

    absolute_sigma: bool
    level: float
    kind: str


class Band(NamedTuple):
    """The half-width at u is `width` · √(Σₖ qₖ(u)² + noise(u)²)."""

    width: np.ndarray  # the quantile times s; NaN if s is unknown
    noise: sigmas.Profile | np.ndarray  # a new point's sigma over `fit.unit`; 0 for confidence


def request(absolute_sigma: bool, level: object, kind: object, derived: bool) -> Request:
    if not isinstance(kind, str) or kind not in ("confidence", "prediction"):
        raise ValueError(f"kind must be 'confidence' or 'prediction', not {kind!r}")
    is_number = isinstance(level, numbers.Real) or getattr(level, "shape", None) == ()
    if not (is_number and 0 < level < 1):  # type: ignore[operator]
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}")
    if derived and kind == "prediction":
        raise ValueError("a derivative or an integral has no new points: pass kind='confidence'")
    return Request(absolute_sigma, float(level), kind)  # type: ignore[arg-type]


def band(wanted: Request, fit: Summary) -> Band:
    """The quantile is Student's, or the normal's if sigma is absolute."""
    absolute, level, kind = wanted
    s, known = statistics.unit_noise(absolute, fit)
    dof, tail = np.inf if absolute else fit.dof, (1 + level) / 2
    if np.size(dof) > 1:  # series mostly share their dof, and a quantile costs more than a fit
        dofs, which = np.unique(dof, return_inverse=True)
        quantile = special.stdtrit(dofs.astype(float), tail)[which]
    else:
        quantile = special.stdtrit(np.float64(dof), tail)
    width = np.where(known, quantile * s, np.nan)
    if kind == "prediction" and fit.sigmas is not None:
        return Band(width, sigmas.profile(fit.sigmas))
    return Band(width, np.full_like(fit.unit, kind == "prediction"))


def bounds(
    wanted: Request,
    fit: Summary,
    x: PerVariable,
    x_low: PerVariable,
    sigma: np.ndarray | None = None,
) -> tuple[Array, Array]:
    """The lower and upper edges of the band at x. `sigma` is the new point's own."""
    u = statistics.u_at(fit, x, x_low)
    width, noise = band(wanted, fit if sigma is None else fit._replace(sigmas=None))
    if sigma is not None:
        noise = sigma / fit.unit
    elif isinstance(noise, sigmas.Profile):
        noise = sigmas.sigma_at(noise, as_tuple(u)[0])  # in several variables it is level
    error = norm(statistics.orthonormal_at(fit, u))
    half = width * (np.hypot(error, noise) if wanted.kind == "prediction" else error)
    centre = statistics.values(fit, x, x_low)
    return centre - half, centre + half


def noise_sd(absolute: bool, fit: Summary, x: PerVariable, x_low: PerVariable) -> np.ndarray:
    """The standard deviation of a new y at x."""
    (s, known), u = (
        statistics.unit_noise(absolute, fit),
        as_tuple(statistics.u_at(fit, x, x_low))[0],
    )
    ratio = 1 + 0 * u if fit.sigmas is None else sigmas.sigma_at(sigmas.profile(fit.sigmas), u)
    return np.where(known, s * ratio, np.nan)
