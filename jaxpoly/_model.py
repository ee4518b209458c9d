"""The textbook's model: features, predictions and the loss. `coef[k]` multiplies `x**k`."""

from types import ModuleType
from typing import Any

import numpy as np

from jaxpoly import _checks
from jaxpoly._precision import Abscissa, Array, as_floats, is_concrete
from jaxpoly._series import Series, is_present


def features(x: Any, degree: int) -> Array:
    """The powers 1, x, …, x**degree, along a new last axis.

    >>> features([2, 3], 2)
    array([[1., 2., 4.],
           [1., 3., 9.]])
    """
    degree = _checks.whole_number("degree", degree, 0, _checks.MAX_DEGREE)
    xp, (x,) = as_floats(x=x)
    _checks.check_size("the number of features", x.size * (degree + 1))
    # Products, not x ** k, whose gradient at x = 0 is NaN.
    powers = [xp.ones_like(x), x][: degree + 1]
    for _ in range(degree - 1):
        powers.append(powers[-1] * x)
    return xp.moveaxis(xp.stack(powers), 0, -1)


def predict(coef: Any, x: Any) -> Array:
    """The polynomial at x, in the shape of x.

    `coef` of shape `(series, degree + 1)` and x of shape `(n,)` give `(series, n)`.

    >>> predict([1, 0, 2], [0, 1, 2])
    array([1., 3., 9.])
    """
    xp, (coef, x) = as_floats(coef=coef, x=x)
    _check_coef(coef, x.shape[:-1])
    return horner(xp, coef, x)


def loss(coef: Any, x: Any, y: Any, *, sigma: Any = None, ridge: Any = 0.0) -> Array:
    """½ Σ((y − p(x)) / sigma)² + ½ ridge ‖coef‖², over the points that are not missing.

    >>> float(loss([0, 1], [1, 2, 3], [1, 2, 5]))
    2.0
    """
    xp, arguments = loss_arguments(coef, x, y, sigma, ridge)
    return penalised_loss(xp, *arguments[:-1])


def horner(xp: ModuleType, coef: Array, x: Array) -> Array:
    terms = xp.moveaxis(coef, -1, 0)
    terms = terms[..., None] if coef.ndim > 1 and x.ndim else terms
    total = terms[-1] * x + terms[-2] if len(terms) > 1 else terms[0] * xp.ones_like(x)
    for k in reversed(range(len(terms) - 2)):
        total *= x  # in place for NumPy, and a new array for JAX
        total += terms[k]
    return total


def penalised_loss(
    xp: ModuleType, coef: Array, x: Array, y: Array, precision: Array, ridge: Array
) -> Array:
    """The loss on data from `loss_arguments`, where `precision` is 1 / sigma."""
    residual = (y - horner(xp, coef, x)) * precision
    return ((residual * residual).sum(-1) + (ridge * coef * coef).sum(-1)) / 2


def loss_arguments(
    coef: Any, x: Any, y: Any, sigma: Any, ridge: Any, lr: Any = None
) -> tuple[ModuleType, tuple[Array, ...]]:
    """Check and convert to `coef, x, y, precision, ridge, lr`, with gaps filled by zeros."""
    ridge, lr = _checks.amount("ridge", ridge), None if lr is None else _checks.amount("lr", lr)
    xp, (coef, x, y, sigma, ridge, lr) = as_floats(
        coef=coef, x=x, y=y, sigma=1.0 if sigma is None else sigma, ridge=ridge, lr=lr
    )
    batch = _checks.series_shape(x, y, sigma)
    _check_coef(coef, batch)
    concrete = all(map(is_concrete, (x, y, sigma)))
    if (
        concrete
        and all(np.isfinite(a).all() for a in (x, y, sigma))
        and np.all(np.greater(sigma, 0))
    ):
        return xp, (coef, x, y, 1 / sigma, ridge, lr)
    if concrete and not batch:
        _checks.check_values(Series(Abscissa(x), y, np.broadcast_to(sigma, y.shape)))
    present = is_present(xp, Series(Abscissa(x), y, sigma))
    sigma = xp.where(present, xp.where(sigma > 0, sigma, xp.nan), 1)
    return xp, (coef, xp.where(present, x, 0), xp.where(present, y, 0), present / sigma, ridge, lr)


def _check_coef(coef: Array, batch: tuple[int, ...]) -> None:
    if not coef.ndim or not coef.shape[-1]:
        raise ValueError(f"coef must hold at least one coefficient, but has shape {coef.shape}")
    _checks.batch_shape(coef=coef.shape[:-1], x=batch)
