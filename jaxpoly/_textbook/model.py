"""Features, predictions and the loss. `coef[k]` multiplies `x**k`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._runtime import checks, labels
from jaxpoly._runtime.arrays import as_floats, is_concrete, on_host, rules
from jaxpoly._runtime.routes import each_series
from jaxpoly._solver.points import is_present
from jaxpoly._types import Array, Namespace


class Data(NamedTuple):
    """What a loss is taken on, with zeros at the gaps."""

    x: Array
    y: Array
    precision: Array | None  # 1 / sigma
    ridge: Array | None


def features(x: ArrayLike, degree: int) -> Array:
    """The powers 1, x, …, x**degree, along a new last axis.

    >>> features([2, 3], 2)
    array([[1., 2., 4.],
           [1., 3., 9.]])
    """
    degree = checks.whole_number("degree", degree, 0, checks.MAX_DEGREE)
    xp, (values,) = as_floats(x=x)
    checks.check_size("the number of features", values.size * (degree + 1))
    return each_series(_features, (degree,), xp, (values,), ())


def predict(coef: ArrayLike, x: ArrayLike) -> Array:
    """The polynomial at x, in the shape of x.

    `coef` of shape `(series, degree + 1)` and x of shape `(n,)` give `(series, n)`.

    >>> predict([1, 0, 2], [0, 1, 2])
    array([1., 3., 9.])
    """
    xp, (terms, values) = as_floats(coef=coef, x=x)
    _check_coef(terms, values.shape[:-1])
    return each_series(horner, (), xp, (terms, values), ())


def loss(
    coef: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
) -> Array:
    """½ Σ((y − p(x)) / sigma)² + ½ Σ ridge·coef², over the points that are not missing.

    >>> float(loss([0, 1], [1, 2, 3], [1, 2, 5]))
    2.0
    """
    xp, terms, data, _ = loss_arguments(coef, x, y, sigma, ridge)
    return each_series(_loss, (), xp, (terms, data), ())


def _features(degree: int, xp: Namespace, x: Array) -> Array:
    return powers(xp, x, degree).transpose(*range(1, x.ndim + 1), 0)


def _loss(xp: Namespace, coef: Array, data: Data) -> Array:
    return penalised_loss(coef, scaled_residual(xp, coef, data), data)


def powers(xp: Namespace, x: Array, degree: int) -> Array:
    """Along a new first axis. Products, not x ** k, whose gradient at x = 0 is NaN."""
    found = [xp.ones_like(x), x][: degree + 1]
    for _ in range(degree - 1):
        found.append(found[-1] * x)
    return xp.stack(found)


def horner(xp: Namespace, coef: Array, x: Array) -> Array:
    terms = coef.transpose(-1, *range(coef.ndim - 1))
    terms = terms[..., None] if coef.ndim > 1 and x.ndim else terms
    total = terms[-1] * x + terms[-2] if len(terms) > 1 else terms[0] * xp.ones_like(x)
    for k in reversed(range(len(terms) - 2)):
        total *= x  # in place for NumPy, and a new array for JAX
        total += terms[k]
    return total


def scaled_residual(xp: Namespace, coef: Array, data: Data) -> Array:
    residual = data.y - horner(xp, coef, data.x)
    return residual if data.precision is None else residual * data.precision


def penalised_loss(coef: Array, residual: Array, data: Data) -> Array:
    misfit = (residual * residual).sum(-1)
    return (misfit if data.ridge is None else misfit + (data.ridge * coef * coef).sum(-1)) / 2


def loss_arguments(
    coef: object, x: object, y: object, sigma: object, ridge: object, lr: object = None
) -> tuple[Namespace, Array, Data, Array | None]:
    """Check and convert: the namespace, the coefficients, the data and the rate."""
    x, y, sigma = labels.aligned(-1, x=x, y=y, sigma=sigma)[1].values()
    terms = as_floats(coef=coef)[1][0]
    penalty = checks.ridges(ridge, terms.shape[-1] if terms.ndim else 1)
    rate = None if lr is None else checks.amount("lr", lr)
    xp, (terms, *series, penalty, step) = as_floats(
        coef=coef, x=x, y=y, sigma=sigma, ridge=penalty, lr=rate
    )
    with rules(xp):
        series[2] = None if sigma is None else checks.deviations(xp, series[2])
        batch = checks.series_shape(*series)
        _check_coef(terms, batch)
        return xp, terms, Data(*_without_gaps(xp, bool(batch), *series), penalty), step


def _without_gaps(
    xp: Namespace, is_batch: bool, x: Array, y: Array, sigma: Array | None
) -> tuple[Array, Array, Array | None]:
    if xp.surely_finite(x, y) and (sigma is None or xp.surely((sigma > 0) & (sigma < np.inf))):
        return x, y, None if sigma is None else 1 / sigma
    given = x, y, xp.like(1, y) if sigma is None else sigma
    if not is_batch and all(map(is_concrete, given)):
        seen = np.broadcast_arrays(*map(on_host, given))
        checks.check_values(*seen, is_present(np, *seen))  # type: ignore[call-arg]
    return each_series(_zero_at_gaps, (), xp, given, ())


def _zero_at_gaps(xp: Namespace, x: Array, y: Array, sigma: Array) -> tuple[Array, Array, Array]:
    present = is_present(xp, x, y, sigma)
    sigma = xp.where(present, xp.where(sigma > 0, sigma, xp.nan), 1)
    return xp.where(present, x, 0), xp.where(present, y, 0), present / sigma


def _check_coef(coef: Array, batch: tuple[int, ...]) -> None:
    if not coef.ndim or not coef.shape[-1]:
        raise ValueError(f"coef must hold at least one coefficient, but has shape {coef.shape}")
    if batch and coef.ndim > 1:
        checks.batch_shape(coef=coef.shape[:-1], x=batch)
