"""Carry a function of one series to a whole fit, and to values in the shape the caller gave."""

import functools
import math
from collections.abc import Callable

import jax
import numpy as np

from jaxpoly._fitting.predictors import Variable, as_x
from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import (
    Unwrapped,
    as_array,
    cast,
    high_and_low,
    is_concrete,
    on_host,
    rules,
    working_type,
)
from jaxpoly._runtime.batch import as_rows, call, map_points, map_series
from jaxpoly._solver.summary import Summary
from jaxpoly._solver.variables import as_tuple, per_variable
from jaxpoly._types import Array, PerVariable, Tree


def one_x(name: str, x: object, variable: Variable) -> Unwrapped:
    given = as_x(x, variable, name)
    if given.values.ndim:
        raise ValueError(f"{name} must be one value, not an array of shape {given.values.shape}")
    if is_concrete(given.values) and not np.isfinite(on_host(given.values)):
        raise ValueError(f"{name} must be finite, not {x}")
    return given


def values_of(x: PerVariable) -> list[Array]:
    """The arrays of some new x, which is an `Unwrapped` for each variable."""
    return [own.values for own in as_tuple(x)]


def concrete(x: PerVariable) -> PerVariable:
    return jax.tree.map(lambda a: a if isinstance(a, np.ndarray) else on_host(a), x)


def with_sigma(x: PerVariable, sigma: object) -> tuple[PerVariable, np.ndarray]:
    """New x and their sigmas, broadcast together."""
    sigmas = on_host(as_array("sigma", sigma))
    if not np.all(np.isfinite(sigmas) & (sigmas >= 0)):
        raise ValueError("the new point's sigma must be finite, and 0 or more")
    shape = checks.batch_shape(x=values_of(x)[0].shape, sigma=sigmas.shape)
    return jax.tree.map(lambda a: np.broadcast_to(a, shape), (x, sigmas))


def from_start(
    function: Callable, static: tuple, fit: Summary, start: PerVariable, *more: Tree
) -> Tree:
    """`function(*static, fit, high, low, *more)`, where high and low are the `(1,)` parts of an x.

    The shape of that x broadcasts against the batch. `more` are common to all the series.
    """
    xp, dtype = working_type(fit.coef, *values_of(start), *jax.tree.leaves(more))
    batch = checks.batch_shape(fit=fit.ok.shape, x=values_of(start)[0].shape)
    checks.check_size("the batch's size", math.prod(batch) * math.prod(fit.in_newton.shape[-2:]))

    def parts(x: Unwrapped) -> tuple[Array, Array]:
        high, low = high_and_low(x, dtype)
        return high[..., None], (0 * high if low is None else low)[..., None]

    with rules(xp):
        fit, x = _in_dtype(fit, dtype), per_variable(parts, start)
        more = jax.tree.map(lambda a: cast(a[None] if batch else a, dtype), more)
        if batch:
            fit, x = _rows(fit, batch), jax.tree.map(lambda a: as_rows(a, a.ndim - 1, batch), x)
    return map_series(xp, function, static, (fit, *x, *more), batch)


def of_each(function: Callable, static: tuple, fit: Summary) -> Tree:
    """`function(*static, fit)` for each series."""
    xp, dtype = working_type(fit.coef)
    fit, batch = _in_dtype(fit, dtype), fit.ok.shape
    with rules(xp):
        rows = _rows(fit, batch) if batch else fit
    return map_series(xp, function, static, (rows,), batch)


def at_each(function: Callable, static: tuple, fit: Summary, x: PerVariable, *more: Array) -> Tree:
    """`function(*static, fit, x, x_low, *more)`, where `more` have the shape of x.

    One fit takes x of any shape. A batch takes `(..., m)`, whose leading axes broadcast.
    """
    arrays = values_of(x)
    xp, dtype = working_type(fit.coef, *arrays)
    shape, batch = arrays[0].shape, fit.ok.shape
    with rules(xp):
        high, low = per_variable(lambda own: high_and_low(own, dtype), x)
        fit, points = _in_dtype(fit, dtype), (high, low, *more)
        points = jax.tree.map(lambda a: a.reshape(shape if batch and shape else -1), points)
        if not batch:
            if xp is np:
                on_points = functools.partial(function, *static, fit)
                result = map_points(on_points, *points, terms=len(fit.in_newton))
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
