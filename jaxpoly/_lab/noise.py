"""The noise on y: one standard deviation, or a curve of them."""

import math
from typing import NamedTuple

import numpy as np

from jaxpoly._checks import amount
from jaxpoly._fitted import Fit
from jaxpoly._lab.formula import Formula
from jaxpoly._lab.target import Target, as_target, survey, values

ROUNDING = 1e-12  # of the noise's size: sin(πx) is a little below 0 at a whole number


class Noise(NamedTuple):
    """`curve` is None where the noise is constant."""

    sd: float  # the root mean square over the domain, where it varies
    curve: Target | None = None


def as_noise(noise: object, target: object, domain: tuple[float, float]) -> Noise:
    if noise is None:
        noise = float(target.noise_sd()) if isinstance(target, Fit) else 0.0
        if math.isnan(noise):
            raise ValueError("the Fit has no degree of freedom left to show its noise: pass noise")
    if not isinstance(noise, str) and not callable(noise):
        return Noise(amount("noise", noise))
    curve = as_target(noise, "noise")
    # Every operation passes NaN on, so a formula that gives a number for it does not use x.
    if isinstance(curve, Formula) and np.isfinite(constant := curve(np, np.array(np.nan))):
        return Noise(amount("noise", float(constant)))
    seen = survey(curve, *domain, "noise")
    sd = float(np.hypot.reduce(seen.y * np.sqrt(np.abs(seen.weights))))
    _refuse_negative(seen.x, seen.y, sd)
    return Noise(sd, curve)


def noise_at(curve: Target | None, constant: float, x: np.ndarray) -> np.ndarray:
    """The standard deviation at each x."""
    if curve is None:
        return np.broadcast_to(constant, x.shape)
    sd = values(curve, x, "noise")
    _refuse_negative(x, sd, constant)
    return np.abs(sd)


def _refuse_negative(x: np.ndarray, sd: np.ndarray, typical: float) -> None:
    if (negative := sd < -ROUNDING * typical).any():
        raise ValueError(
            f"the noise is a standard deviation, but is negative at x = {x[negative].min():.6g}"
        )
