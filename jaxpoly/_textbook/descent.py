"""Gradient descent on the loss."""

from types import ModuleType
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import is_concrete, on_host
from jaxpoly._runtime.batch import call
from jaxpoly._runtime.loops import Arrays, scan, stack
from jaxpoly._runtime.ops import namespace
from jaxpoly._text.numbers import exactly, significant
from jaxpoly._textbook.data import Data, checked
from jaxpoly._textbook.model import squared_loss, vandermonde
from jaxpoly._types import Array

MAX_STEPS = 10**7
RISE = 1e-6  # a last loss this much above the least is more than rounding


class Descent(NamedTuple):
    """The last coefficients, and the coefficients and the loss at the start and after each step."""

    coef: Array
    path: Array
    losses: Array


def grad_step(
    coef: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    lr: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
) -> Array:
    """One step downhill on one dataset: `coef − lr · grad(loss)`.

    >>> grad_step([0, 0], [1, 2], [1, 2], 0.1)
    array([0.3, 0.5])
    """
    xp, *args = _one_dataset(coef, x, y, sigma, ridge, checks.non_negative("lr", lr))
    return call(xp, _step, (), *args)


def descend(
    coef: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    steps: int,
    *,
    lr: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
) -> Descent:
    """Take `steps` gradient steps on one dataset.

    `path` is `(steps + 1, degree + 1)` and `losses` is `(steps + 1,)`. With `lr=None` the rate is
    half the largest stable one, so the loss never rises. An eager run that diverges raises
    `ValueError`; under a transformation, the diverging path is returned.

    >>> descend([0, 0], [-1, 0, 1], [1, 3, 5], 100).coef.round(6)
    array([3., 2.])
    """
    steps = checks.whole_number("steps", steps, 0, MAX_STEPS)
    xp, *args = _one_dataset(coef, x, y, sigma, ridge, lr)
    descent, stable = call(xp, _descend, (steps,), *args, steps=steps)
    if is_concrete(descent.losses):
        losses, stable = on_host(descent.losses), float(on_host(stable))
        if not np.isfinite([losses[0], stable]).all():
            raise ValueError("the loss is not finite at the start: check coef, or rescale x")
        rate = 0.0 if lr is None else checks.non_negative("lr", lr)
        if rate > stable and not losses[-1] <= losses.min() * (1 + RISE):
            raise ValueError(
                f"the descent diverges at lr={exactly(rate)}: the largest stable rate for these "
                f"data is {significant(stable, 5)}. Use a smaller one, or lr=None"
            )
    return descent


def _one_dataset(*arguments: object) -> tuple[ModuleType, Array, Data, Array | None]:
    xp, coef, data, lr = checked(*arguments)
    if max(array.ndim for array in (coef, *data)) > 1:
        raise ValueError("coef, x, y and sigma must be 1-D here: use jax.vmap for a batch")
    checks.whole_number("the degree", len(coef) - 1, 0, checks.MAX_DEGREE)
    return xp, coef, data, lr


def _step(coef: Array, data: Data, lr: Array) -> Array:
    if namespace(coef) is not np:
        return coef - lr * jax.grad(squared_loss)(coef, data)
    # NumPy cannot differentiate, so the gradient is written out: ridge · coef − XᵀW (y − X coef).
    features = vandermonde(len(coef) - 1, data.x)
    return coef - lr * (
        data.ridge * coef - (data.y - features @ coef) * data.precision**2 @ features
    )


def _descend(steps: int, coef: Array, data: Data, lr: Array | None) -> tuple[Descent, Array]:
    """The descent, and the largest stable rate."""
    stable = _largest_stable_rate(len(coef) - 1, data)
    rate = stable / 2 if lr is None else lr

    def step(state: Arrays, _: int) -> tuple[Arrays, Arrays]:
        (coef,) = state
        return (_step(coef, data, rate),), (coef, squared_loss(coef, data))

    path, losses = map(stack, scan(step, (coef,), steps + 1)[1])
    return Descent(path[-1].copy(), path, losses), stable


def _largest_stable_rate(degree: int, data: Data) -> Array:
    """The loss is quadratic, so this is 2 over the greatest eigenvalue of XᵀWX + ridge."""
    xp, weighted = namespace(data.x), vandermonde(degree, data.x).T * data.precision
    hessian = weighted @ weighted.T + data.ridge * xp.eye(degree + 1, dtype=weighted.dtype)
    finite = xp.isfinite(hessian).all()
    curvature = xp.linalg.eigvalsh(xp.where(finite, hessian, 0))[-1]
    return xp.where(finite, 2 / xp.where(curvature == 0, 1, curvature), xp.nan)
