"""What `solve`, `fit` and `cross_validate` accept, and what they say when they refuse."""

import math
from collections.abc import Callable, Hashable, Mapping
from types import ModuleType
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._runtime import checks, dates, labels
from jaxpoly._runtime.arrays import (
    Unwrapped,
    as_array,
    as_numbers,
    cast,
    high_and_low,
    is_concrete,
    is_plain,
    on_host,
    rules,
    working_type,
)
from jaxpoly._runtime.batch import as_rows, map_series
from jaxpoly._solver.points import Series, is_complete, is_not_gap
from jaxpoly._types import Array, Tree

MOST_AXES = 64  # as in NumPy


class Problem(NamedTuple):
    """Checked arguments. The arrays of `series` have their points along the last axis."""

    xp: ModuleType  # `numpy` or `jax.numpy`
    powers: tuple[int, ...]
    series: Series
    batch: tuple[int, ...]  # the broadcast shape of the leading axes
    epoch: np.datetime64 | None  # if x was dates
    durations: bool  # whether x was durations

    def run(self, function: Callable, *static: Hashable, compiles: bool = True) -> Tree:
        """`function(powers, *static, series)` for every series.

        `compiles` is false for a function that sorts or iterates, which NumPy does better.
        """
        rows, batch = self.series, self.batch
        if self.xp is np and is_complete(rows.x, rows.y, rows.sigma):
            rows = Series(rows.x, rows.y, rows.sigma, rows.ridge, rows.x_low, complete=True)
        if batch:
            rows = jax.tree.map(lambda array: as_rows(array, array.ndim - 1, batch), rows)
        terms = max(self.powers, default=0) + 1 if compiles else None
        return map_series(self.xp, function, (self.powers, *static), (rows,), batch, terms)

    def has_failed(self, ok: Array) -> bool:
        """Whether this is one concrete series, and not `ok`. Batches and tracers carry NaN."""
        return ok is not np.True_ and not self.batch and is_concrete(ok) and not on_host(ok)

    def require(self, ok: Array, points_needed: int | None = None) -> None:
        """Say why the series has failed, if it has."""
        if self.has_failed(ok):
            raise ValueError(_why_it_failed(self, points_needed))


def powers_for(degree: object, intercept: object) -> tuple[int, ...]:
    """The powers of x to fit, in rising order, from a degree or from a list of them."""
    lowest = 0 if checks.flag("intercept", intercept) else 1
    if isinstance(degree, int | str | Mapping) or not np.iterable(degree):
        return tuple(range(lowest, checks.whole_number("degree", degree, 0, checks.MAX_DEGREE) + 1))
    powers = [checks.whole_number("a power", k, 0, checks.MAX_DEGREE) for k in degree]
    if not powers or len(set(powers)) < len(powers):
        raise ValueError(f"the powers must be one or more different numbers, not {powers}")
    if min(powers) < lowest:
        raise ValueError("power 0 is the intercept: leave it out, or leave intercept=True")
    return tuple(sorted(powers))


def problem_of(
    x: object,
    y: object,
    powers: tuple[int, ...],
    sigma: object,
    ridge: object,
    axis: int | str,
    *,
    takes_dates: bool = True,
) -> Problem:
    """Check and convert the arguments."""
    size = max(powers, default=0) + 1
    penalty = checks.ridges(ridge, size)
    xp, series, epoch, durations = _converted(x, y, sigma, penalty, axis, takes_dates)
    batch, points = checks.series_shape(series.x, series.y, series.sigma), series.x.shape[-1]
    if not points:
        raise ValueError("there are no points to fit: x and y are empty")
    if batch:
        if points == 1 and series.x.ndim > 1 and math.prod(batch) > 1:
            raise ValueError(
                f"x of shape {series.x.shape} makes series of one point each: flatten x and y"
            )
        checks.check_size("the batch's size", math.prod(batch) * max(points, size**2))
    checks.check_size("points × (degree + 1)", points * size, checks.MAX_SERIES_SIZE)
    return Problem(xp, powers, series, batch, epoch, durations)


def _converted(
    x: object, y: object, sigma: object, ridge: Array | None, axis: int | str, takes_dates: bool
) -> tuple[ModuleType, Series, np.datetime64 | None, bool]:
    """The namespace, the arrays in its dtype, the epoch of dates, and whether x was durations."""
    if is_plain(x) and is_plain(y) and sigma is None and ridge is None and axis == -1:
        return np, Series(x, y), None, False  # which saves a small fit a quarter of its time
    if not isinstance(axis, str):
        axis = checks.whole_number("axis", axis, -MOST_AXES, MOST_AXES)
    axis, named = labels.aligned(axis, x=x, y=y, sigma=sigma)
    given, epoch = dates.unwrapped_x("x", named["x"]), None
    if takes_dates and given.values.dtype.kind == "M":
        epoch = dates.epoch_of(np.asarray(given.values))
        given = Unwrapped(dates.days_since(epoch, np.asarray(given.values)))
    if durations := takes_dates and given.values.dtype.kind == "m":
        given = Unwrapped(dates.in_days("x", np.asarray(given.values)))
    given, values = as_numbers("x", given), as_array("y", named["y"])
    sigmas = None if sigma is None else as_array("sigma", named["sigma"])
    xp, dtype = working_type(given.values, values, sigmas, ridge)
    arrays = [given.values, values, *([] if sigmas is None else [sigmas])]
    if not -max(a.ndim for a in arrays) <= axis < max(1, *(a.ndim for a in arrays)) and axis != -1:
        raise ValueError(f"axis={axis} is out of range for y of shape {values.shape}")

    def arranged(array: Array) -> Array:
        """With the points last, and in the working dtype."""
        if array.ndim > 1 and axis != -1:
            if not -array.ndim <= axis < array.ndim:
                raise ValueError(f"axis={axis} is out of range for the shape {array.shape}")
            order = list(range(array.ndim))
            array = array.transpose(*order[:axis], *order[axis:][1:], axis)
        checks.check_size("the batch's size", array.size)
        return cast(array, dtype)

    with rules(xp):
        high, low = high_and_low(given, dtype)
        high, low = arranged(high), low if low is None else arranged(low)
        if sigmas is not None and not sigmas.ndim and high.ndim:
            sigmas = sigmas.repeat(high.shape[-1])
        sigmas = sigmas if sigmas is None else checks.deviations(xp, arranged(sigmas))
        ridge = None if ridge is None else cast(ridge, dtype)
        return xp, Series(high, arranged(values), sigmas, ridge, low), epoch, durations


def _why_it_failed(problem: Problem, points_needed: int | None) -> str:
    series, powers = jax.tree.map(on_host, problem.series), problem.powers
    present = is_not_gap(series.x, series.y, series.sigma)
    checks.check_values(series.x, series.y, series.sigma, present)
    if points_needed:
        return f"validating needs {points_needed} usable points, and there are {present.sum()}"
    degree = max(powers, default=0)
    # As complex numbers, `unique` can compare pairs of high and low parts.
    x = (series.x if series.x_low is None else series.x + 1j * series.x_low)[present]
    distinct = np.unique(x if 0 in powers else x[x != 0]).size
    if distinct < len(powers):
        is_degree = set(powers) >= set(range(1, degree + 1))
        what = f"degree {degree} needs" if is_degree else f"the powers {list(powers)} need"
        return (
            f"{what} {len(powers)} points with distinct{'' if 0 in powers else ', nonzero'} x, but "
            f"the usable points have {distinct}: lower the degree, add points, or set a ridge"
            f"{'' if series.ridge is None else ' on more of the coefficients'}"
        )
    return (
        f"degree {degree} is too near singular for {problem.series.y.dtype}: the x values are too "
        "close together, or the sizes too extreme. Lower the degree, rescale, or set a ridge"
    )
