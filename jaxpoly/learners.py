"""Learners for `bias_variance(models=...)`, `sweep` and `bootstrap`, and features for `linear`.

A learner is a pure function of one dataset, `learner(key, x, y, x_test) -> predictions`, with
shapes `(n,)`, `(n,)`, `(m,)` and `(m,)`. None of these uses its key. Each works under `jit` and
`vmap`, and on NumPy arrays gives NumPy float64.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._lab.general.builtin import Builtin
from jaxpoly._lab.general.features import Gaussians, Legendre
from jaxpoly._lab.general.methods import Descent, Linear, Neighbours, Polynomial
from jaxpoly._lab.general.models import Estimator, Learner
from jaxpoly._runtime.arrays import as_array, is_concrete
from jaxpoly._runtime.checks import MAX_DEGREE, flag, non_negative, whole_number
from jaxpoly._textbook.descent import MAX_STEPS
from jaxpoly._types import Array

__all__ = [
    "Estimator",
    "Learner",
    "descent",
    "gaussians",
    "legendre",
    "linear",
    "neighbours",
    "polynomial",
]

MAX_FEATURES = 10_000
MAX_NEIGHBOURS = 10**6


def polynomial(degree: int, *, ridge: float = 0.0, intercept: bool = True) -> Builtin:
    """Least squares on powers of x: `solve`, then `predict`. A singular dataset gives NaN.

    >>> polynomial(1)(None, [0, 1, 2], [1, 3, 5], [10]).round(9)
    array([21.])
    """
    ridge = non_negative("ridge", ridge)
    penalty = None if is_concrete(ridge) and ridge == 0 else ridge
    return Polynomial(
        whole_number("degree", degree, 0, MAX_DEGREE), penalty, flag("intercept", intercept)
    )


def descent(degree: int, steps: int, *, lr: float | None = None) -> Builtin:
    """Early stopping: the polynomial that `descend` reaches from zero after `steps`.

    With `lr=None` the rate is half the largest stable one for each dataset.

    >>> descent(1, 1, lr=0.1)(None, [1, 2], [1, 2], [0, 1]).round(9)
    array([0.3, 0.8])
    """
    degree = whole_number("degree", degree, 0, MAX_DEGREE)
    rate = None if lr is None else non_negative("lr", lr)
    return Descent(degree, whole_number("steps", steps, 0, MAX_STEPS), rate)


def neighbours(k: int) -> Builtin:
    """The mean y of the k nearest x. With x of shape `(n, features)`, distance is Euclidean.

    >>> neighbours(2)(None, [0, 1, 5], [10, 20, 60], [0, 4])
    array([15., 40.])
    """
    return Neighbours(whole_number("k", k, 1, MAX_NEIGHBOURS))


def linear(features: Callable[[Array], Array], *, ridge: float = 0.0) -> Builtin:
    """Least squares on `features(x)`, a JAX function from n points to `(n, p)`.

    It minimises ‖y − features(x) c‖² + ridge ‖c‖². Where many c do, it takes that of least norm.

    >>> linear(legendre(1))(None, [1], [4], [0]).round(9)
    array([2.])
    """
    if not callable(features):
        raise ValueError("features must be a function of x, such as jp.learners.legendre(5)")
    return Linear(features, non_negative("ridge", ridge))


def legendre(degree: int, domain: tuple[float, float] = (-1, 1)) -> Legendre:
    """Features `(n,)` to `(n, degree + 1)`: Legendre's polynomials, each 1 at the domain's top.

    >>> legendre(2, domain=(0, 4))([2, 4])
    array([[ 1. ,  0. , -0.5],
           [ 1. ,  1. ,  1. ]])
    """
    ends = np.asarray(as_array("domain", domain), float)
    if ends.shape != (2,) or not np.isfinite(ends).all() or not ends[0] < ends[1]:
        raise ValueError(f"domain must be two finite numbers, from low to high, not {domain}")
    lo, hi = ends.tolist()
    return Legendre(
        whole_number("degree", degree, 0, MAX_FEATURES), lo / 2 + hi / 2, hi / 2 - lo / 2
    )


def gaussians(centres: ArrayLike, width: float) -> Gaussians:
    """Features `(n,)` to `(n, 1 + centres)`: 1, then exp(−(x − c)² / (2 width²)) for each centre.

    >>> gaussians([0, 1], 1)([0]).round(3)
    array([[1.   , 1.   , 0.607]])
    """
    places, width = as_array("centres", centres), non_negative("width", width)
    if is_concrete(places):
        places = np.array(places, float)  # a copy, which later changes to the caller's cannot reach
        if not np.isfinite(places).all():
            raise ValueError("centres must be finite")
    if places.ndim != 1 or not 0 < len(places) <= MAX_FEATURES:
        raise ValueError(f"centres must be a flat list of 1 to {MAX_FEATURES:,} numbers")
    if is_concrete(width) and width == 0:
        raise ValueError("width must be more than 0")
    return Gaussians(places, width)
