"""Features, predictions and the loss. `coef[k]` multiplies `x**k`."""

from numpy.typing import ArrayLike

from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import as_floats
from jaxpoly._runtime.batch import call
from jaxpoly._runtime.ops import namespace
from jaxpoly._textbook.data import Data, check_coef, checked
from jaxpoly._types import Array


def features(x: ArrayLike, degree: int) -> Array:
    """The powers 1, x, …, x**degree, along a new last axis.

    >>> features([2, 3], 2)
    array([[1., 2., 4.],
           [1., 3., 9.]])
    """
    degree = checks.whole_number("degree", degree, 0, checks.MAX_DEGREE)
    xp, (values,) = as_floats(x=x)
    checks.check_size("the number of features", values.size * (degree + 1))
    return call(xp, vandermonde, (degree,), values)


def predict(coef: ArrayLike, x: ArrayLike) -> Array:
    """The polynomial at x, in the shape of x.

    `coef` of shape `(series, degree + 1)` and x of shape `(n,)` give `(series, n)`.

    >>> predict([1, 0, 2], [0, 1, 2])
    array([1., 3., 9.])
    """
    xp, (coefs, values) = as_floats(coef=coef, x=x)
    check_coef(coefs, values.shape[:-1])
    return call(xp, polynomial, (), coefs, values)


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
    xp, coefs, data, _ = checked(coef, x, y, sigma, ridge)
    return call(xp, squared_loss, (), coefs, data)


# `features`, `predict` and `loss` themselves, on arguments that have been checked.


def vandermonde(degree: int, x: Array) -> Array:
    """Each power is a product, because the gradient of x ** k is NaN at x = 0."""
    xp = namespace(x)
    powers = [xp.ones_like(x)]
    for _ in range(degree):
        powers.append(powers[-1] * x)
    return xp.array(powers).transpose(*range(1, x.ndim + 1), 0)


def polynomial(coef: Array, x: Array) -> Array:
    """Horner's rule: c₀ + x · (c₁ + x · (c₂ + …))."""
    c = coef.transpose(-1, *range(coef.ndim - 1))  # c[k] is coefficient k of every series
    c = c[..., None] if coef.ndim > 1 and x.ndim else c
    value = c[-1] * namespace(x).ones_like(x)
    for k in reversed(range(len(c) - 1)):
        value *= x  # in place for NumPy, and a new array for JAX
        value += c[k]
    return value


def squared_loss(coef: Array, data: Data) -> Array:
    residual = (data.y - polynomial(coef, data.x)) * data.precision
    return ((residual**2).sum(-1) + (data.ridge * coef * coef).sum(-1)) / 2
