"""One series as the solver wants it: gaps as zero weights, and x mapped to a short interval."""

import math
from typing import NamedTuple

import numpy as np

from jaxpoly._solver.orthogonal import SPAN, Space
from jaxpoly._types import Array, Namespace


class Series(NamedTuple):
    """The caller's data. x is `x + x_low`, so that timestamps survive too few digits; y alike."""

    x: Array
    y: Array
    sigma: Array | None = None
    ridge: Array | None = None  # for each coefficient
    x_low: Array | None = None
    y_low: Array | None = None


class Points(NamedTuple):
    """A series with zeros at its gaps."""

    series: Series
    present: Array | None  # None if all are
    weight: Array | None  # (unit / sigma)²
    unit: Array | float  # the least sigma, divided out so that weights cannot overflow
    used: Array | int
    valid: Array | np.bool  # no infinite data, no sigma ≤ 0 and no ridge < 0


class Frame(NamedTuple):
    """The map t = (x − centre − centre_low) · gain.

    The centre is the point of the range that is nearest to 0. So t keeps every digit that x has,
    whether x is calendar years or spans many decades.
    """

    centre: Array
    centre_low: Array | float
    gain: Array
    least: Array
    greatest: Array

    def powers(self, start: Array) -> Space:
        """Polynomials as their coefficients in powers of x."""
        return Space(start, -(self.centre + self.centre_low) * self.gain, self.gain)


def is_present(xp: Namespace, x: Array, y: Array, sigma: Array | None) -> Array:
    """Which points count: those with no NaN in x or y, and a sigma short of infinite."""
    present = ~(xp.isnan(x) | xp.isnan(y))
    return present if sigma is None else present & (sigma != math.inf)


def screened(xp: Namespace, series: Series) -> Points:
    """Find the gaps."""
    x, y, sigma = series[:3]
    if xp.surely_finite(x, y) and (sigma is None or xp.surely(_is_usable(sigma))):
        return as_given(xp, series)
    present = xp.isfinite(x) & xp.isfinite(y)
    present = present if sigma is None else present & _is_usable(sigma)
    used, offered = xp.counts(present, is_present(xp, x, y, sigma))
    # 0 * NaN is NaN, in values and in gradients, so the data go along with the weight.
    x, y = zeroed(xp, present, x), zeroed(xp, present, y)
    x_low, y_low = (a if a is None else zeroed(xp, present, a) for a in series[-2:])
    return _weighed(
        xp, Series(x, y, sigma, series.ridge, x_low, y_low), present, used, used == offered
    )


def as_given(xp: Namespace, series: Series) -> Points:
    """Take it that there are no gaps. If there are, a fit of degree 1 or more is not `ok`."""
    return _weighed(xp, series, None, len(series.x), np.True_)


def _weighed(
    xp: Namespace, series: Series, present: Array | None, used: Array | int, valid: Array | np.bool
) -> Points:
    sigma, ridge = series.sigma, series.ridge
    if ridge is not None:
        allowed = (ridge >= 0) & (ridge < math.inf)
        series, valid = series._replace(ridge=xp.where(allowed, ridge, 0)), valid & allowed.all(0)
    if sigma is None:
        return Points(series, present, None, 1.0, used, valid)
    least, greatest = xp.extremes(sigma, present)
    valid = valid & (least > 0) & (greatest < math.inf) if present is None else valid
    unit = xp.where(least > 0, least, 1.0)
    ratio = unit / (sigma if present is None else xp.where(present, sigma, unit))
    return Points(series, present, xp.stored(zeroed(xp, present, ratio * ratio)), unit, used, valid)


def zeroed(xp: Namespace, present: Array | None, values: Array) -> Array:
    """The values, with 0 at the gaps."""
    return values if present is None else xp.where(present, values, 0.0)


def weights_of(xp: Namespace, points: Points) -> Array:
    """The weights as an array, even if they are all 1."""
    if points.weight is not None:
        return points.weight
    return zeroed(xp, points.present, xp.ones_like(points.series.x))


def measured_from(xp: Namespace, origin: Array, x: Array, x_low: Array | None) -> Array:
    """x + x_low − origin. The low part comes last, or it would be rounded away."""
    u = x - origin
    return u if x_low is None else xp.opaque(u) + x_low


def extent(xp: Namespace, points: Points) -> tuple[Array, Array]:
    """The least and the greatest x + x_low, rounded outward so that they hold every point."""
    x, low = points.series.x, points.series.x_low
    assert low is not None
    nearest = xp.opaque(x + low)
    lost, step = low - xp.opaque(nearest - x), xp.epsilon(x) * xp.abs(nearest)
    below, above = nearest - step * (lost < 0), nearest + step * (lost > 0)
    return xp.extremes(below, points.present)[0], xp.extremes(above, points.present)[1]


def framed(xp: Namespace, points: Points) -> tuple[Frame, Array]:
    """The frame of some points, and their t."""
    least, greatest = xp.extremes(points.series.x, points.present)
    centre = xp.where(least > 0, least, xp.where(greatest < 0, greatest, 0.0))
    moved, centre_low, half = points.series.x - centre, 0.0, greatest / 2 - least / 2
    if points.series.x_low is not None:
        moved = xp.opaque(moved) + points.series.x_low
        bottom, top = xp.extremes(moved, points.present)
        centre_low = xp.where(centre > 0, bottom, xp.where(centre < 0, top, 0.0))
        moved, half = moved - centre_low, top / 2 - bottom / 2
    gain = (SPAN / 2) / xp.where(half > 0, half, xp.where(centre == 0, 1.0, xp.abs(centre)))
    t = xp.stored(zeroed(xp, points.present, moved * gain))
    return Frame(centre, centre_low, gain, least, greatest), t


def typical_y(xp: Namespace, points: Points) -> Array:
    """The y of a point that counts most. Taking it out first keeps a small signal on a large y."""
    y, weight = points.series.y, points.weight
    if weight is None and points.present is None:
        return xp.constant(y[0])
    heaviest = points.present if weight is None else weight > 0.5
    return xp.extremes(y, heaviest)[1]


def height_of(xp: Namespace, y: Array, weight: Array | None) -> Array:
    """A unit in which weighted squares of y can neither overflow nor all underflow."""
    least, greatest = xp.extremes(y if weight is None else y * xp.sqrt(xp.constant(weight)), None)
    height = xp.where(greatest > -least, greatest, -least)
    return xp.where(height > 0, height, 1.0)


def _is_usable(sigma: Array) -> Array:
    return (sigma > 0) & (sigma < math.inf)
