"""From the caller's data to the solver's: gaps and sigmas both become weights."""

import dataclasses
import math
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._runtime.batch import all_finite
from jaxpoly._runtime.ops import anywhere, barrier, namespace, shared, smallest
from jaxpoly._solver.arithmetic import count, extremes, leading_bits, masked
from jaxpoly._solver.variables import as_tuple, for_all, has_constant, per_variable
from jaxpoly._types import Array, PerVariable, Powers, abs

FLOAT32_BITS = 24
MAX_UNTILED_POINTS = 2**15  # more would leave the cache


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Series:
    """One series as the caller gave it. x, y and sigma are `(points,)`."""

    x: PerVariable
    y: Array
    sigma: Array | None = None
    ridge: Array | None = None  # `(1,)` for all coefficients alike, or one for each
    x_low: PerVariable = None  # what casting x to the dtype rounded away, or None if nothing
    # Whether every number is known to be usable. Series on one x then share one factorisation.
    complete: bool = dataclasses.field(default=False, metadata={"static": True})


class Points(NamedTuple):
    """The same series, ready to fit. u, y and `precision` are `(points,)`, and 0 at a gap."""

    u: PerVariable  # x − origin
    y: Array
    precision: Array  # min(sigma) / sigma, the factor on each residual
    present: Array | None  # false at the gaps; None if the series is complete
    ridge: Array | None  # the caller's, times unit²
    origin: PerVariable  # 0, unless there is an `x_low` and x is far from 0
    unit: Array  # min(sigma)
    used: Array  # the number of points that are not gaps
    valid: Array  # false if there is an infinite x or y, a sigma ≤ 0 or a ridge < 0


def is_number(values: Array) -> Array:
    """False at a NaN."""
    return values == values


def is_not_gap(x: PerVariable, y: Array, sigma: Array | None) -> Array:
    """A gap is a point with a NaN in x or y, or an infinite sigma."""
    present = for_all(is_number, x) & is_number(y)
    return present if sigma is None else present & (sigma != math.inf)


def is_complete(x: PerVariable, y: Array, sigma: Array | None) -> bool:
    """Whether every number of some NumPy arrays is usable."""
    if not all_finite(y, *as_tuple(x)):
        return False
    return sigma is None or bool(((sigma > 0) & (sigma < math.inf)).all())


def prepare(series: Series) -> Points:
    """Find the gaps, and weigh the other points."""
    xp, x, y, sigma, ridge = namespace(series.y), series.x, series.y, series.sigma, series.ridge
    # The number 1 in the series' dtype. `[()]` turns a 0-d array into a scalar, which is faster.
    one = shared(np.array(1.0), y[0])[()]
    if series.complete:  # `used` is len(y) and `valid` is true, as arrays like `one`
        present, used, valid = None, (len(y) * one).astype(int), one > 0
    else:
        # A point that is neither usable nor a gap, such as an infinite y, fails the series.
        present = for_all(xp.isfinite, x) & xp.isfinite(y)
        present = present if sigma is None else present & (sigma > 0) & (sigma < math.inf)
        used, valid = count(present), ~anywhere(is_not_gap(x, y, sigma) & ~present)

    def from_origin(x: Array, x_low: Array | None) -> tuple[Array, Array]:
        origin = 0 * one
        if x_low is not None:
            origin = origin_for(*extremes(x, present))
            x = relative_to(origin, x, x_low)
        return barrier(masked(x, present, 0.0)), origin

    # The gaps get zeros. A weight of 0 is not enough, because 0 · NaN is NaN.
    u, origin = per_variable(from_origin, x, series.x_low)
    y = masked(y, present, 0.0)

    if sigma is None:
        unit = one
        precision = xp.broadcast_to(one, (len(y), *one.shape)) if present is None else one * present
    else:
        sigma = masked(sigma, present, math.inf)
        unit = xp.where(used > 0, smallest(sigma), 1.0)[()]
        precision = barrier(unit / sigma)

    if ridge is not None:
        allowed = (ridge >= 0) & (ridge < math.inf)
        ridge, valid = xp.where(allowed, ridge, 0.0) * unit * unit, valid & allowed.all(0)
    return Points(u, y, precision, present, ridge, origin, unit, used, valid)


def origin_for(least: Array, greatest: Array) -> Array:
    """A point to measure x from, if all x are far from 0, and otherwise 0.

    x − origin is then exact, by Sterbenz's lemma. The origin also survives a cast to float32.
    """
    far = greatest - least < abs(greatest + least) / 4
    return namespace(least).where(far, leading_bits(least, FLOAT32_BITS), 0.0)[()]


def relative_to(origin: Array, x: Array, x_low: Array | None) -> Array:
    """x + x_low − origin. The low part comes last, or it would be rounded away."""
    return x - origin if x_low is None else barrier(x - origin) + x_low


def has_free_constant(powers: Powers, points: Points) -> Array | bool:
    """Whether adding a number to y does no more than add it to the fit."""
    return has_constant(powers) and (points.ridge is None or points.ridge[0] == 0)


def is_long(points: Points) -> bool:
    """Whether this is one NumPy series that is best taken a tile of points at a time."""
    y = points.y
    return isinstance(y, np.ndarray) and y.ndim == 1 and len(y) > MAX_UNTILED_POINTS
