"""Gradient descent on the loss."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._runtime import checks, routes
from jaxpoly._runtime.arrays import is_concrete, on_host
from jaxpoly._text.numbers import exactly, significant
from jaxpoly._textbook.model import Data, loss_arguments, penalised_loss, powers, scaled_residual
from jaxpoly._types import Array, Namespace

MAX_STEPS = 10**7
RISE = 1e-6  # a last loss this much above the least is more than rounding


class Descent(NamedTuple):
    """The last coefficients, and the coefficients and the loss before and after each step."""

    coef: Array
    path: Array
    losses: Array


class _Place(NamedTuple):
    coef: Array
    loss: Array
    slope: Array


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
    xp, *args = _one_dataset(coef, x, y, sigma, ridge, checks.amount("lr", lr))
    return routes.each_series(_step, (), xp, args, ())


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
    descent, stable = routes.loop(_descend, steps, xp, args)
    if is_concrete(descent.losses):
        losses, stable = on_host(descent.losses), float(on_host(stable))
        if not np.isfinite([losses[0], stable]).all():
            raise ValueError("the loss is not finite at the start: check coef, or rescale x")
        rate = 0.0 if lr is None else checks.amount("lr", lr)
        if rate > stable and not losses[-1] <= losses.min() * (1 + RISE):
            raise ValueError(
                f"the descent diverges at lr={exactly(rate)}: the largest stable rate for these "
                f"data is {significant(stable, 5)}. Use a smaller one, or lr=None"
            )
    return descent


def _one_dataset(*arguments: object) -> tuple[Namespace, Array, Data, Array | None]:
    xp, coef, data, lr = loss_arguments(*arguments)
    if max(a.ndim for a in (coef, *data) if a is not None) > 1:
        raise ValueError("coef, x, y and sigma must be 1-D here: use jax.vmap for a batch")
    checks.whole_number("the degree", len(coef) - 1, 0, checks.MAX_DEGREE)
    return xp, coef, data, lr


def _slope(xp: Namespace, coef: Array, residual: Array, data: Data) -> Array:
    """The gradient of the loss: ridge·coef − Σ xᵏ·residual / sigma²."""
    term, pulls = residual if data.precision is None else residual * data.precision, []
    for k in range(len(coef)):
        pulls.append(term.sum())
        term = term * data.x if k < len(coef) - 1 else term
    return -xp.stack(pulls) if data.ridge is None else data.ridge * coef - xp.stack(pulls)


def _step(xp: Namespace, coef: Array, data: Data, lr: Array) -> Array:
    return coef - lr * _slope(xp, coef, scaled_residual(xp, coef, data), data)


def _descend(
    steps: int, xp: Namespace, coef: Array, data: Data, lr: Array | None
) -> tuple[Descent, Array]:
    # The loss is quadratic, so descent is stable exactly when lr < 2 / its greatest curvature.
    design = powers(xp, data.x, len(coef) - 1) * (1 if data.precision is None else data.precision)
    hessian = xp.gram(design) + (0 if data.ridge is None else xp.diag(data.ridge))
    finite = xp.isfinite(hessian).all()
    curvature = xp.linalg.eigvalsh(xp.where(finite, hessian, 0 * xp.isnan(hessian)))[-1]
    stable = xp.where(finite, 2 / xp.where(curvature == 0, 1, curvature), xp.nan)
    rate = stable / 2 if lr is None else lr

    def at(coef: Array) -> _Place:
        residual = scaled_residual(xp, coef, data)
        return _Place(coef, penalised_loss(coef, residual, data), _slope(xp, coef, residual, data))

    last, places = xp.unfold(
        lambda place, _: at(place.coef - rate * place.slope), at(coef), steps + 1
    )
    return Descent(last.coef + 0, xp.stack(places.coef), xp.stack(places.loss)), stable
