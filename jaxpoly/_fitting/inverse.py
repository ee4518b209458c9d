"""Read a fit backwards: from a measured y to an x with its interval."""

import math
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._fitting import bands, crossings, statistics
from jaxpoly._fitting.predictors import Variable, as_x
from jaxpoly._runtime import checks, dates
from jaxpoly._runtime.arrays import on_host
from jaxpoly._runtime.batch import as_rows, map_series
from jaxpoly._runtime.loops import some_series
from jaxpoly._solver.summary import Summary
from jaxpoly._text.numbers import exactly, significant
from jaxpoly._types import Array


class Inverse(NamedTuple):
    """Where a fit equals y, and the interval around that."""

    x: Array
    lower: Array
    upper: Array


def read_backwards(
    wanted: bands.Request, fit: Summary, y: np.ndarray, between: object, variable: Variable
) -> Inverse:
    """`Fit.invert`. Every pair of a series and a y is a row."""
    epoch = variable.epoch
    ends = np.asarray(fit.domain) if between is None else _two_x(between, variable)
    has_own_axis = bool(fit.ok.ndim and y.ndim)  # as in fit(x), the last axis of y is its own
    shape = checks.batch_shape(fit=fit.ok.shape + (1,) * has_own_axis, y=y.shape)
    checks.check_size("the size of the result", count := math.prod(shape))

    def rows(array: np.ndarray, rank: int) -> Array:
        array = np.expand_dims(array, rank if has_own_axis else ())
        return as_rows(array, rank + has_own_axis, shape)

    args = (
        jax.tree.map(lambda a: rows(a, fit.ok.ndim), fit),
        np.broadcast_to(y.astype(float), shape).ravel(),
        rows(ends, ends.ndim - 1),
    )
    found = Inverse._make(
        a.reshape(shape)[()] for a in map_series(np, _invert, (wanted,), args, (count,))
    )
    if not shape and math.isnan(found.x) and fit.ok and not np.isnan(y):
        places = map_series(np, _crossings, (), args, (1,)).ravel() + fit.origin
        raise ValueError(_no_single_answer(float(y), places[~np.isnan(places)], ends, epoch))
    return found if epoch is None else Inverse._make(dates.dates_after(epoch, a) for a in found)


def _equation(fit: Summary, y: np.ndarray) -> crossings.Equation:
    return crossings.Equation(fit.basis, statistics.newton_coefficients(fit), y)


def _crossings(fit: Summary, y: np.ndarray, between: np.ndarray) -> np.ndarray:
    return np.where(fit.ok, crossings.crossings(_equation(fit, y), between - fit.origin), np.nan)


def _invert(wanted: bands.Request, fit: Summary, y: np.ndarray, between: np.ndarray) -> Inverse:
    """All three are NaN unless there is exactly one crossing. The batch axis is the last."""
    found = _crossings(fit, y, between)
    u = np.where(np.count_nonzero(~np.isnan(found), 0) == 1, np.fmax.reduce(found), np.nan)
    span = np.fmax(fit.domain[1] - fit.domain[0], between[1] - between[0])
    band = bands.band(wanted, fit)
    search = crossings.Search(_equation(fit, y), fit.in_newton, band, np.where(span > 0, span, 1))
    (index,) = np.nonzero(np.isfinite(u + band.width))
    lower, upper = np.full((2, len(u)), np.nan)
    if len(index):
        lower[index], upper[index] = crossings.bounds(*some_series((search, u), index))
    return Inverse(*(fit.origin + place for place in (u, lower, upper)))


def _two_x(between: object, variable: Variable) -> np.ndarray:
    ends = on_host(as_x(between, variable, "between").values).astype(float)
    if ends.shape != (2,) or not np.isfinite(ends).all() or not ends[0] < ends[1]:
        raise ValueError(f"between must be two finite x, the lower first, not {between!r}")
    return ends


def _no_single_answer(
    y: float, places: np.ndarray, ends: np.ndarray, epoch: np.datetime64 | None
) -> str:
    def listed(x: np.ndarray, joint: str) -> str:
        if epoch is None:
            return joint.join(significant(value, 10) for value in x)
        return joint.join(np.datetime_as_string(dates.dates_after(epoch, x), "s"))

    where = f"between x = {listed(ends, ' and ')}"
    if not len(places):
        return (
            f"the curve never equals {exactly(y)} {where}, so there is no crossing: to look "
            "elsewhere, pass between=(low, high)"
        )
    return (
        f"the curve equals {exactly(y)} at several x {where} ({listed(places, ', ')}): choose one "
        "crossing with between=(low, high)"
    )
