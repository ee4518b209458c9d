"""Gradient descent on the loss."""

import functools
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpoly import _checks
from jaxpoly._batch import pad_points
from jaxpoly._model import features, loss_arguments, penalised_loss
from jaxpoly._precision import Array, is_concrete, run

MAX_STEPS = 10**7

_loss = functools.partial(penalised_loss, jnp)


class Descent(NamedTuple):
    """The last coefficients, and the coefficients and the loss before and after each step."""

    coef: Array
    path: Array
    losses: Array


def grad_step(coef: Any, x: Any, y: Any, lr: Any, *, sigma: Any = None, ridge: Any = 0.0) -> Array:
    """One step downhill on one dataset: `coef − lr · grad(loss)`.

    >>> grad_step([0, 0], [1, 2], [1, 2], 0.1)
    array([0.3, 0.5])
    """
    xp, arguments = _one_dataset(coef, x, y, sigma, ridge, _checks.amount("lr", lr))
    return run(xp, _step, (), *arguments)[0]


def descend(
    coef: Any, x: Any, y: Any, steps: int, *, lr: Any = None, sigma: Any = None, ridge: Any = 0.0
) -> Descent:
    """Take `steps` gradient steps on one dataset, in one compiled loop.

    `path` is `(steps + 1, degree + 1)` and `losses` is `(steps + 1,)`. With `lr=None` the rate is
    half the largest stable one, so the loss never rises. An eager run that diverges raises
    `ValueError`; under a transformation, the diverging path is returned.

    >>> descend([0, 0], [-1, 0, 1], [1, 3, 5], 100).coef.round(6)
    array([3., 2.])
    """
    steps = _checks.whole_number("steps", steps, 0, MAX_STEPS)
    xp, arguments = _one_dataset(coef, x, y, sigma, ridge, lr)
    descent, stable = run(xp, _descend, (steps,), *arguments)
    if is_concrete(descent.losses):
        losses = np.asarray(descent.losses)
        if not np.isfinite([losses[0], stable]).all():
            raise ValueError("the loss is not finite at the start: check coef, or rescale x")
        if lr is not None and lr > stable and not losses[-1] <= losses.min() * (1 + 1e-6):
            raise ValueError(
                f"the descent diverges at lr={lr:g}: the largest stable rate for these data is "
                f"{stable:.5g}. Use a smaller one, or lr=None"
            )
    return descent


def _one_dataset(*arguments: Any) -> tuple[ModuleType, tuple[Array, ...]]:
    xp, (coef, x, y, precision, ridge, lr) = loss_arguments(*arguments)
    if max(coef.ndim, x.ndim, y.ndim, precision.ndim) > 1:
        raise ValueError("coef, x, y and sigma must be 1-D here: use jax.vmap for a batch")
    _checks.whole_number("the degree", len(coef) - 1, 0, _checks.MAX_DEGREE)
    data = x, y, xp.broadcast_to(precision, y.shape)
    return xp, (coef, *(pad_points(data, 0) if xp is np else data), ridge, lr)


def _step(coef: Array, *data: Array) -> tuple[Array, Array]:
    """The next coefficients, and the loss before the step. The last argument is the rate."""
    value, slope = jax.value_and_grad(_loss)(coef, *data[:-1])
    return coef - data[-1] * slope, value


def _descend(
    steps: int, coef: Array, x: Array, y: Array, precision: Array, ridge: Array, lr: Array | None
) -> tuple[Descent, Array]:
    # The loss is quadratic, so descent is stable exactly when lr < 2 / its greatest curvature.
    design = features(x, len(coef) - 1) * precision[:, None]
    curvature = jnp.linalg.eigvalsh(jnp.matmul(design.T, design, precision="highest"))[-1] + ridge
    stable = 2 / jnp.where(curvature == 0, 1, curvature)
    rate = stable / 2 if lr is None else lr

    def advance(coef: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        following, value = _step(coef, x, y, precision, ridge, rate)
        return following, (coef, value)

    path, losses = lax.scan(advance, coef, length=steps + 1)[1]
    return Descent(path[-1], path, losses), stable
