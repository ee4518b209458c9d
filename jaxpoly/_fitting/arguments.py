"""What `solve`, `fit` and `cross_validate` accept, and what they say when they refuse."""

import functools
import math
from collections.abc import Mapping

import jax
import numpy as np

from jaxpoly._runtime import checks, dates, labels, numpy_ops
from jaxpoly._runtime.arrays import (
    FLOAT64,
    Unwrapped,
    as_array,
    as_numbers,
    cast,
    high_and_low,
    is_concrete,
    on_host,
    rules,
    working_type,
)
from jaxpoly._runtime.routes import Problem
from jaxpoly._solver.factor import Model
from jaxpoly._solver.points import Series, is_present
from jaxpoly._types import Array

MOST_AXES = 64  # as in NumPy


def model_of(degree: object, intercept: object) -> Model:
    """From a degree, or from a list of powers."""
    intercept = checks.flag("intercept", intercept)
    if type(degree) is int:
        return _up_to(degree, intercept)
    if isinstance(degree, str | Mapping) or not np.iterable(degree):
        return _up_to(checks.whole_number("degree", degree, 0, checks.MAX_DEGREE), intercept)
    powers = [checks.whole_number("a power", k, 0, checks.MAX_DEGREE) for k in degree]
    if not powers or len(set(powers)) < len(powers):
        raise ValueError(f"the powers must be one or more different numbers, not {powers}")
    if 0 in powers and not intercept:
        raise ValueError("power 0 is the intercept: leave it out, or leave intercept=True")
    lowest, highest = min(powers), max(powers)
    return Model(highest, lowest, tuple(k for k in range(lowest, highest) if k not in powers))


def problem(
    x: object,
    y: object,
    model: Model,
    sigma: object,
    ridge: object,
    axis: int | str,
    *,
    takes_dates: bool = True,
) -> Problem:
    """Check and convert the arguments."""
    ridges, epoch, durations = checks.ridges(ridge, model.degree + 1), None, False
    if _is_plain(x) and _is_plain(y) and sigma is None and axis == -1 and type(ridges) in _ON_HOST:
        xp, series = numpy_ops, Series(x, y, None, ridges)  # type: ignore[arg-type]
    else:
        xp, series, epoch, durations = _converted(x, y, sigma, ridges, axis, takes_dates)
    batch, points = checks.series_shape(*series[:3]), series.x.shape[-1]
    if not points:
        raise ValueError("there are no points to fit: x and y are empty")
    if batch:
        if points == 1 and series.x.ndim > 1 and math.prod(batch) > 1:
            raise ValueError(
                f"x of shape {series.x.shape} makes series of one point each: flatten x and y"
            )
        checks.check_size(
            "the batch's size", math.prod(batch) * max(points, (model.degree + 1) ** 2)
        )
    checks.check_size("points × (degree + 1)", points * (model.degree + 1), checks.MAX_SERIES_SIZE)
    return Problem(xp, model, series, batch, epoch, durations)


def has_failed(ok: Array, problem: Problem) -> bool:
    """Whether this is one concrete series, and not `ok`. Batches and tracers carry NaN instead."""
    return not (ok is np.True_ or problem.batch or not is_concrete(ok) or on_host(ok))


def require(ok: Array, problem: Problem, needed: int | None = None) -> None:
    """Say why a series has failed, if it has."""
    if not has_failed(ok, problem):
        return
    series, model = jax.tree.map(on_host, problem.series), problem.model
    present = is_present(np, *series[:3])
    checks.check_values(series.x, series.y, series.sigma, present)
    if needed:
        raise ValueError(f"validating needs {needed} usable points, and there are {present.sum()}")
    x = (series.x if series.x_low is None else series.x + 1j * series.x_low)[present]
    distinct = np.unique(x if model.has_constant else x[x != 0]).size
    what = f"the powers {list(model.powers)} need" if model.skipped or model.lowest > 1 else None
    what = what or f"degree {model.degree} needs"
    if distinct < model.unknowns:
        raise ValueError(
            f"{what} {model.unknowns} points with distinct"
            f"{'' if model.has_constant else ', nonzero'} x, but the usable points have "
            f"{distinct}: lower the degree, add points, or set a ridge"
        )
    raise ValueError(
        f"degree {model.degree} is too near singular for {problem.series.y.dtype}: the x values "
        "are too close together, or the sizes too extreme. Lower the degree, rescale, or set a "
        "ridge"
    )


_ON_HOST = (type(None), np.ndarray)


def _is_plain(value: object) -> bool:
    return type(value) is np.ndarray and value.dtype is FLOAT64


@functools.cache
def _up_to(degree: int, intercept: bool) -> Model:
    checks.whole_number("degree", degree, 0, checks.MAX_DEGREE)
    if intercept:
        return Model(degree)
    return Model(degree, lowest=1) if degree else Model(0, skipped=(0,))


def _converted(
    x: object, y: object, sigma: object, ridge: Array | None, axis: int | str, takes_dates: bool
) -> tuple:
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
