"""Carry a function of one series to a whole fit, and to values in the shape the caller gave."""

import functools
import math
from collections.abc import Callable

import jax
import numpy as np

from jaxpoly._fitting.storage import Settings
from jaxpoly._runtime import checks, dates
from jaxpoly._runtime.arrays import (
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
from jaxpoly._runtime.batch import as_rows, call, map_points, map_series
from jaxpoly._solver.summary import Summary
from jaxpoly._types import Array, Tree


def as_x(x: object, settings: Settings, name: str = "x") -> Unwrapped:
    """New x as numbers. A fit on times takes days, or its own kind of times; dates also as text."""
    given = dates.unwrapped_x(name, x)
    times, kind, epoch = given.values, given.values.dtype.kind, settings.epoch
    if kind == "m" and settings.durations:
        return Unwrapped(dates.in_days(name, np.asarray(times)))
    if kind in "MU" and epoch is not None:
        stamps = dates.from_iso(np.asarray(times)) if kind == "U" else np.asarray(times)
        return Unwrapped(dates.days_since(epoch, stamps))
    if kind in "Mm":
        made_on = "durations" if settings.durations else "numbers" if epoch is None else "dates"
        raise ValueError(
            f"{name} is {'dates' if kind == 'M' else 'durations'}, but the fit was made on "
            f"{made_on}: give the same kind"
        )
    return as_numbers(name, given)


def one_x(name: str, x: object, settings: Settings) -> Unwrapped:
    given = as_x(x, settings, name)
    if given.values.ndim:
        raise ValueError(f"{name} must be one value, not an array of shape {given.values.shape}")
    if is_concrete(given.values) and not np.isfinite(on_host(given.values)):
        raise ValueError(f"{name} must be finite, not {x}")
    return given


def concrete(x: Unwrapped) -> Unwrapped:
    return x if isinstance(x.values, np.ndarray) else Unwrapped(on_host(x.values))


def with_sigma(x: Unwrapped, sigma: object) -> tuple[Unwrapped, np.ndarray]:
    """New x and their sigmas, broadcast together."""
    sigmas = on_host(as_array("sigma", sigma))
    if not np.all(np.isfinite(sigmas) & (sigmas >= 0)):
        raise ValueError("the new point's sigma must be finite, and 0 or more")
    shape = checks.batch_shape(x=x.values.shape, sigma=sigmas.shape)
    return jax.tree.map(lambda a: np.broadcast_to(a, shape), (x, sigmas))


def from_start(
    function: Callable, static: tuple, fit: Summary, start: Unwrapped, *more: Array
) -> Tree:
    """`of_each`, with one x as its high and low parts."""
    xp, dtype = working_type(fit.coef, start.values, *more)
    with rules(xp):
        high, low = high_and_low(start, dtype)
        low = 0 * high if low is None else low
        return of_each(function, static, fit, high[None], low[None], *more)


def of_each(function: Callable, static: tuple, fit: Summary, *common: Array) -> Tree:
    """`function(*static, fit, *common)` for each series."""
    xp, dtype = working_type(fit.coef, *common)
    fit, batch = _in_dtype(fit, dtype), fit.ok.shape
    with rules(xp):
        shared = [cast(a[None] if batch else a, dtype) for a in common]
        rows = _rows(fit, batch) if batch else fit, *shared
    return map_series(xp, function, static, rows, batch)


def at_each(function: Callable, static: tuple, fit: Summary, x: Unwrapped, *more: Array) -> Tree:
    """`function(*static, fit, x, x_low, *more)`, where `more` have the shape of x.

    One fit takes x of any shape. A batch takes `(..., m)`, whose leading axes broadcast.
    """
    xp, dtype = working_type(fit.coef, x.values)
    shape, batch = x.values.shape, fit.ok.shape
    with rules(xp):
        fit, points = _in_dtype(fit, dtype), (*high_and_low(x, dtype), *more)
        points = jax.tree.map(lambda a: a.reshape(shape if batch and shape else -1), points)
        if not batch:
            if xp is np:
                result = map_points(functools.partial(function, *static, fit), *points)
            else:
                result = call(xp, function, static, fit, *points)
            return jax.tree.map(lambda a: a.reshape(shape)[()], result)
        batch = checks.batch_shape(fit=batch, x=shape[:-1])
        checks.check_size("the size of the result", math.prod(batch + shape[-1:]))
        rows = jax.tree.map(lambda a: as_rows(a, a.ndim - 1, batch), points)
        result = map_series(xp, function, static, (_rows(fit, batch), *rows), batch)
        return result if shape else jax.tree.map(lambda a: a[..., 0], result)


def elementwise(function: Callable, *args: Tree) -> Array:
    """A function that takes a whole batch as it is. The last argument is the summary."""
    with rules(working_type(args[-1].coef)[0]):
        return function(*args)[()]


def in_numpy(fit: Summary) -> Summary:
    """For what cannot be traced."""
    return fit if isinstance(fit.coef, np.ndarray) else jax.tree.map(lambda a: on_host(a)[()], fit)


def like_the_caller(result: Tree, *arrays: Array) -> Tree:
    """NumPy results as JAX's, if any of the caller's arrays was."""
    xp, dtype = working_type(*arrays)
    if xp is np:
        return result
    return jax.tree.map(lambda a: jax.device_put(a.astype(dtype)), result)


def _rows(fit: Summary, batch: tuple[int, ...]) -> Summary:
    return jax.tree.map(lambda a: as_rows(a, fit.ok.ndim, batch), fit)


def _in_dtype(fit: Summary, dtype: np.dtype) -> Summary:
    if fit.coef.dtype == dtype:
        return fit
    with np.errstate(all="ignore"):
        return jax.tree.map(lambda a: cast(a, dtype) if a.dtype.kind == "f" else a, fit)
