"""The noise on y: one standard deviation, or a curve of them."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from jaxpoly._fitting.evaluation import in_numpy
from jaxpoly._fitting.fitted import Fit
from jaxpoly._lab.formula import Formula
from jaxpoly._lab.target import HostFunction, Target, as_target, survey, values
from jaxpoly._runtime.checks import non_negative
from jaxpoly._solver import sigmas
from jaxpoly._types import Array

ROUNDING = 1e-12  # of the noise's size: sin(πx) is a little below 0 at a whole number
LOOKS = 65  # at a Fit's noise, to see whether it varies


class Noise(NamedTuple):
    """`curve` is None where the noise is constant."""

    sd: float  # the root mean square over the domain, where it varies
    curve: Target | None = None


class Sigma(NamedTuple):
    """The sigmas of a `Fit`'s data, carried over to the points of a new dataset."""

    knots: Array  # the trend of sigma is linear between these x
    trend: Array
    ratios: Array  # (points,): each point's sigma over the trend
    scale: Array  # the noise's standard deviation over sigma

    def at(self, xp: ModuleType, x: Array) -> np.ndarray:
        """At the x of some datasets, `(..., points)`."""
        return xp.interp(x, self.knots, self.trend) * self.ratios


def sigma_of(fit: Fit, points: int, design: np.ndarray | None) -> Sigma | None:
    """None if the fit was not weighted. If a `design` has all the fit's x, they keep their sigmas.

    Other points follow the trend of its sigmas, and scatter about that as they did.
    """
    summary = in_numpy(fit._summary)
    if summary.sigmas is None:
        return None
    present = summary.sigmas.values > 0
    u, values = summary.sigmas.u[present], summary.sigmas.values[present]
    if np.ptp(values) <= ROUNDING * values.max():
        return None
    profile, origin = sigmas.profile(summary.sigmas), summary.origin
    knots, which = np.unique(profile.u, return_inverse=True)
    trend = np.bincount(which, profile.values) / np.bincount(which)
    data_ratios = values / np.interp(u, knots, trend)
    # Steps of the golden ratio mix large and small evenly along x.
    ranks = (np.arange(points) * (5**0.5 - 1) / 2 % 1).argsort().argsort()
    ratios = np.quantile(data_ratios, (ranks + 0.5) / points, method="inverted_cdf")
    if design is not None and (places := _places_in(design - origin, u)) is not None:
        ratios[places] = data_ratios
    scale = 1.0 if fit.absolute_sigma else fit.residual_sd
    return Sigma(origin + knots, trend * summary.unit, ratios, np.array(scale, float))


def _places_in(design: Array, x: Array) -> np.ndarray | None:
    """A place of its own in the design for each x, or None if the design lacks any."""
    order, rounding = np.argsort(design), 1e-7 * np.abs(x).max()
    ranks = np.argsort(np.argsort(x, kind="stable"))
    repeats = ranks - np.searchsorted(np.sort(x), x - rounding)  # how many equal x come before
    places = np.searchsorted(design[order], x - rounding) + repeats
    if places.max() >= len(design) or np.abs(design[order[places]] - x).max() > 2 * rounding:
        return None
    return order[places]


def as_noise(noise: object, target: object, domain: tuple[float, float]) -> Noise:
    if noise is None:
        return _expected_by(target, domain) if isinstance(target, Fit) else Noise(0.0)
    if not isinstance(noise, str) and not callable(noise):
        return Noise(non_negative("noise", noise))
    curve = as_target(noise, "noise")
    # Every operation passes NaN on, so a formula that gives a number for it does not use x.
    if isinstance(curve, Formula) and np.isfinite(constant := float(curve(np, np.array(np.nan)))):
        return Noise(non_negative("noise", constant))
    return _varying(curve, domain)


def _varying(curve: Target, domain: tuple[float, float]) -> Noise:
    seen = survey(curve, *domain, "noise")
    sd = float(np.hypot.reduce(seen.y * np.sqrt(seen.rule.weights)))
    _refuse_negative(seen.rule.x, seen.y, sd)
    return Noise(sd, curve)


def noise_at(curve: Target | None, constant: float, x: np.ndarray) -> np.ndarray:
    """The standard deviation at each x."""
    if curve is None:
        return np.broadcast_to(constant, x.shape)
    sd = values(curve, x, "noise")
    _refuse_negative(x, sd, constant)
    return np.abs(sd)


def _expected_by(fit: Fit, domain: tuple[float, float]) -> Noise:
    """Of a new point. It varies with x if the sigmas of the fit's data did."""
    sd = np.asarray(fit.noise_sd(np.linspace(*domain, LOOKS)), float)
    if np.isnan(sd).any():
        raise ValueError("the Fit has no degree of freedom left to show its noise: pass noise")
    if np.ptp(sd) <= ROUNDING * sd.max():
        return Noise(float(sd[0]))
    return _varying(HostFunction("as in the fit", fit.noise_sd, "noise"), domain)


def _refuse_negative(x: np.ndarray, sd: np.ndarray, typical: float) -> None:
    if (negative := sd < -ROUNDING * typical).any():
        raise ValueError(
            f"the noise is a standard deviation, but is negative at x = {x[negative].min():.6g}"
        )
