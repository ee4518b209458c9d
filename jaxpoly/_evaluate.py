"""What follows from a `Fit`: its curve, the curve's error, and the coefficients' covariance."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpoly import _batch, _checks
from jaxpoly._precision import Abscissa, Array, as_abscissa, as_array, cast, run, working_type
from jaxpoly._series import safe_sqrt
from jaxpoly._solver import at_points, combine, expand, stacked, unstacked

if TYPE_CHECKING:
    from jaxpoly._fitted import Fit

LEAST_DOF = 1e-6  # a ridge leaves a fraction, which below this is mostly rounding


def for_each_series(function: Callable, fit: Fit, *x: Abscissa, batch: Any = None) -> Any:
    """`function(fit, *x)` for each series. The functions below take one series."""
    xp = working_type(fit.coef, *jax.tree.leaves(x))[0]
    batch = fit.ok.shape if batch is None else batch
    if not batch:
        return run(xp, function, (), fit, *x)
    ranks = jax.tree.map(lambda _: fit.ok.ndim, fit), *jax.tree.map(lambda a: a.ndim - 1, x)
    rows, kept = _batch.as_rows(xp, (fit, *x), ranks, batch)
    return _batch.from_rows(_batch.map_rows(xp, function, (), rows, kept, math.prod(batch)), batch)


def at_each_x(function: Callable, fit: Fit, x: Any) -> Array:
    """`for_each_series`, for x as the caller gave it."""
    x = as_array("x", x)
    xp, dtype = working_type(fit.coef, x)
    if xp is not np:
        fit = jax.tree.map(lambda a: cast(a, dtype) if a.dtype.kind == "f" else a, fit)
    points = as_abscissa(x.reshape(x.shape if fit.ok.ndim and x.ndim else -1), dtype)
    if fit.ok.ndim:
        batch = _checks.batch_shape(fit=fit.ok.shape, x=points.high.shape[:-1])
        _checks.check_size("the size of the result", math.prod(batch) * points.high.shape[-1])
        values = for_each_series(function, fit, points, batch=batch)
        return values if x.ndim else values[..., 0]
    if xp is np:  # a long x becomes a batch of rows
        width = _batch.padded_length(min(x.size, _batch.LENGTHS[-1]))
        points = _batch.pad_points(points, 0, max(-(-x.size // width), 1) * width)
        if x.size > width:
            points = jax.tree.map(lambda a: a.reshape(-1, width), points)
    values = for_each_series(function, fit, points, batch=points.high.shape[:-1])
    return values.reshape(-1)[: x.size].reshape(x.shape)[()]


def spread(xp: Any, fit: Fit, absolute: bool) -> tuple[Array, Array]:
    """The standard deviation of a y of weight 1, always finite, and whether it is known."""
    if absolute:
        return fit._design.unit, fit.ok
    free = fit.dof > LEAST_DOF
    dof = xp.where(free, fit.dof, 1).astype(fit._misfit.dtype)
    return fit._misfit / xp.sqrt(dof), fit.ok & free


def curve(fit: Fit, x: Abscissa) -> Array:
    missing = jnp.isnan(x.high)  # a gap in x must not reach the gradient
    low = None if x.low is None else jnp.where(missing, 0, x.low)
    basis = _basis_at(fit, Abscissa(jnp.where(missing, fit._design.frame.high, x.high), low))
    return jnp.where(fit.ok & ~missing, combine(fit._amounts, basis), jnp.nan)


def curve_error(fit: Fit, x: Abscissa) -> Array:
    sd, known = spread(jnp, fit, fit.absolute_sigma)
    gain = combine(1 / fit._design.steps.norm, jax.tree.map(jnp.square, _basis_at(fit, x)))
    return jnp.where(known, sd * jnp.sqrt(gain), jnp.nan)


def covariance(fit: Fit) -> Array:
    _, root, known = _root_covariance(fit)
    return jnp.where(known, jnp.matmul(root.T, root, precision="highest"), jnp.nan)


def in_powers(fit: Fit, origin: Array = 0, unit: Array = 1) -> tuple[Array, Array]:
    """The coefficients of the powers of (x − origin) / unit, and their standard errors."""
    powers, root, known = _root_covariance(fit, origin, unit)
    largest = jax.lax.stop_gradient(jnp.abs(root).max(0))  # the variance alone may overflow
    stderr = largest * safe_sqrt(((root / jnp.where(largest > 0, largest, 1)) ** 2).sum(0))
    return combine(fit._amounts, powers), jnp.where(known, stderr, jnp.nan)


def _basis_at(fit: Fit, x: Abscissa) -> Any:
    return expand(unstacked(fit._design.steps), at_points(*fit._design.frame.values(x, fit._model)))


def _root_covariance(fit: Fit, *variable: Array) -> tuple[Array, Array, Array]:
    """The basis in powers, a matrix R with cov = Rᵀ R, and whether that is known."""
    frame, steps = fit._design[:2]
    powers = stacked(expand(unstacked(steps), frame.powers(fit._model, *variable)))
    sd, known = spread(jnp, fit, fit.absolute_sigma)
    return powers, powers * (sd / jnp.sqrt(steps.norm))[:, None], known
