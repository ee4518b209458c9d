"""Carry a function of one series to a whole fit, and to values in the shape the caller gave."""

import functools
import math
from collections.abc import Callable

import jax
import numpy as np

from jaxpoly._fitting.storage import Options
from jaxpoly._runtime import checks, dates, jax_ops, numpy_ops, pieces, routes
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
from jaxpoly._runtime.compiling import Tree
from jaxpoly._runtime.rows import as_rows
from jaxpoly._solver.summary import Summary
from jaxpoly._types import Array, Namespace

PIECE = 2**16  # x at a time, for one fit, so that they stay in a cache


def as_x(x: object, options: Options, name: str = "x") -> Unwrapped:
    """New x as numbers. A fit on times takes days, or its own kind of times; dates also as text."""
    if type(x) is np.ndarray and x.dtype is FLOAT64:
        return Unwrapped(x)
    given = dates.unwrapped_x(name, x)
    times, kind, epoch = given.values, given.values.dtype.kind, options.epoch
    if kind == "m" and options.durations:
        return Unwrapped(dates.in_days(name, np.asarray(times)))
    if kind in "MU" and epoch is not None:
        stamps = dates.from_iso(np.asarray(times)) if kind == "U" else np.asarray(times)
        return Unwrapped(dates.days_since(epoch, stamps))
    if kind in "Mm":
        made_on = "durations" if options.durations else "numbers" if epoch is None else "dates"
        raise ValueError(
            f"{name} is {'dates' if kind == 'M' else 'durations'}, but the fit was made on "
            f"{made_on}: give the same kind"
        )
    return as_numbers(name, given)


def one_x(name: str, x: object, options: Options) -> Unwrapped:
    given = as_x(x, options, name)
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
    """`function(*static, xp, fit, *common)` for each series."""
    xp, dtype = working_type(fit.coef, *common)
    fit, batch = _in_dtype(xp, fit, dtype), fit.ok.shape
    with rules(xp):
        shared = [cast(a[None] if batch else a, dtype) for a in common]
        args = _rows(xp, fit, batch) if batch else fit, *shared
    return routes.each_series(function, static, xp, args, batch)


def at_each(function: Callable, static: tuple, fit: Summary, x: Unwrapped, *more: Array) -> Tree:
    """`function(*static, xp, fit, x, x_low, *more)`, where `more` have the shape of x.

    One fit takes x of any shape. A batch takes `(..., m)`, whose leading axes broadcast.
    """
    xp, dtype = working_type(fit.coef, x.values)
    shape, batch = x.values.shape, fit.ok.shape
    if xp is numpy_ops and not batch and len(shape) < 2:  # nothing needs reshaping
        points = *high_and_low(x, dtype), *more
        if shape:
            return _of_one(function, static, xp, fit, points)
        found = _of_one(function, static, xp, fit, [a if a is None else a[None] for a in points])
        return tuple(a[0] for a in found) if isinstance(found, tuple) else found[0]
    with rules(xp):
        fit, points = _in_dtype(xp, fit, dtype), (*high_and_low(x, dtype), *more)
        points = jax.tree.map(lambda a: a.reshape(shape if batch and shape else -1), points)
        if not batch:
            return jax.tree.map(
                lambda a: a.reshape(shape)[()], _of_one(function, static, xp, fit, points)
            )
        batch = checks.batch_shape(fit=batch, x=shape[:-1])
        checks.check_size("the size of the result", math.prod(batch + shape[-1:]))
        rows = jax.tree.map(lambda a: as_rows(xp, a, a.ndim - 1, batch), points)
        result = routes.each_series(function, static, xp, (_rows(xp, fit, batch), *rows), batch)
        return result if shape else jax.tree.map(lambda a: a[..., 0], result)


def in_numpy(fit: Summary) -> Summary:
    """For what cannot be traced."""
    return fit if isinstance(fit.coef, np.ndarray) else jax.tree.map(lambda a: on_host(a)[()], fit)


def like_the_caller(result: Tree, *arrays: Array) -> Tree:
    """NumPy results as JAX's, if any of the caller's arrays was."""
    xp, dtype = working_type(*arrays)
    return (
        result
        if xp is numpy_ops
        else jax.tree.map(lambda a: jax.device_put(a.astype(dtype)), result)
    )


def _of_one(function: Callable, static: tuple, xp: Namespace, fit: Summary, points: Tree) -> Tree:
    """A long NumPy x goes in pieces that fit a cache."""
    if xp is jax_ops or (count := len(points[0])) <= PIECE:
        return routes.each_series(function, static, xp, (fit, *points), ())
    piece = functools.partial(_of_one, function, static, xp, fit)
    return pieces.in_pieces(piece, points, count, PIECE)


def _rows(xp: Namespace, fit: Summary, batch: tuple[int, ...]) -> Summary:
    return jax.tree.map(lambda a: as_rows(xp, a, fit.ok.ndim, batch), fit)


def _in_dtype(xp: Namespace, fit: Summary, dtype: np.dtype) -> Summary:
    if fit.coef.dtype == dtype:
        return fit
    with np.errstate(all="ignore"):
        return jax.tree.map(lambda a: cast(a, dtype) if a.dtype.kind == "f" else a, fit)
