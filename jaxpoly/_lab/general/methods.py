"""The learners that `jaxpoly.learners` makes, once their arguments are checked."""

import dataclasses
import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxpoly._fitting.fit import fit
from jaxpoly._fitting.solve import solve
from jaxpoly._lab.general import neighbours
from jaxpoly._lab.general.builtin import STATIC, Builtin, Predictor, one_column
from jaxpoly._lab.general.least_squares import least_squares
from jaxpoly._lab.noise import Sigma
from jaxpoly._runtime.checks import check_size
from jaxpoly._textbook.model import features, predict
from jaxpoly._types import Array

HIGHEST_IN_POWERS = 20  # the terms of a higher degree cancel too far, even about the middle of x
MOST_CANCELLATION = 1e10  # about x = 0, past which too the slower `fit` takes over from powers
KEPT_DIGITS = 0.25  # the share of its digits that a sum of powers must keep, or it is NaN
MAX_FEATURE_VALUES = 10**7  # points × features; a fit holds several copies of them

_dot = functools.partial(jnp.matmul, precision="highest")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Polynomial(Builtin):
    degree: int = dataclasses.field(metadata=STATIC)
    ridge: Array | float | None  # None for 0, which has a faster program
    intercept: bool = dataclasses.field(metadata=STATIC)
    _far_from_zero: bool = dataclasses.field(default=False, metadata=STATIC)
    _sigma: Sigma | None = None

    @property
    def _can_shift(self) -> bool:
        """Only a plain fit is the same about any origin."""
        return self.ridge is None and self.intercept

    def suited_to(self, lo: float, hi: float) -> Builtin:
        if self._can_shift or not lo < hi:
            return self
        # The terms of a polynomial that stays within ±1 can be this many times larger, per degree.
        growth = 2 * (abs(lo + hi) + 2 * max(-lo, hi)) / (hi - lo)
        far = self.degree * math.log(growth) > math.log(MOST_CANCELLATION)
        return dataclasses.replace(self, _far_from_zero=far)

    def fitted(self, x: Array, y: Array) -> Predictor:
        x, ridge = one_column(x, "a polynomial"), 0.0 if self.ridge is None else self.ridge
        if self.ridge is None and (unknowns := self.degree + self.intercept) > len(x):
            raise ValueError(
                f"degree {self.degree} has {unknowns} unknowns, more than {len(x)} points can "
                "determine: lower the degree, add points, or set a ridge"
            )
        check_size("points × (degree + 1)", len(x) * (self.degree + 1), MAX_FEATURE_VALUES)
        sigma = None if self._sigma is None else self._sigma.at(jnp, x)
        if self.degree > HIGHEST_IN_POWERS or self._far_from_zero:
            curve = fit(x, y, self.degree, sigma=sigma, ridge=ridge, intercept=self.intercept)
            return lambda x_test: curve(x_test.ravel())
        origin = jnp.nanmean(x) if self._can_shift else 0.0
        coef = solve(x - origin, y, self.degree, sigma=sigma, ridge=ridge, intercept=self.intercept)
        terms = predict(jnp.abs(coef), jnp.nanmax(jnp.abs(x - origin)))
        sound = terms * jnp.finfo(y.dtype).eps ** (1 - KEPT_DIGITS) <= jnp.nanmax(jnp.abs(y))
        return lambda x_test: predict(jnp.where(sound, coef, jnp.nan), x_test.ravel() - origin)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Descent(Builtin):
    degree: int = dataclasses.field(metadata=STATIC)
    steps: int = dataclasses.field(metadata=STATIC)
    lr: Array | float | None

    def fitted(self, x: Array, y: Array) -> Predictor:
        powers = _features(
            functools.partial(features, degree=self.degree), one_column(x, "descent")
        )
        curvature, lr = _dot(powers.T, powers), self.lr
        if lr is None:
            steepest = jnp.linalg.eigvalsh(curvature)[-1]
            lr = 1 / jnp.where(steepest == 0, 1, steepest)
        # A stride of any length takes c to c + push − pull c. Two of them make one twice as long,
        # so a million steps cost twenty products.
        push, pull = lr * _dot(y, powers), lr * curvature
        coef = jnp.zeros_like(push)
        for bit in reversed(f"{self.steps:b}"):
            if bit == "1":
                coef = coef + push - _dot(pull, coef)
            push, pull = 2 * push - _dot(pull, push), 2 * pull - _dot(pull, pull)
        return lambda x_test: predict(coef, x_test.ravel())


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Neighbours(Builtin):
    k: int = dataclasses.field(metadata=STATIC)

    def fitted(self, x: Array, y: Array) -> Predictor:
        if self.k > len(x):
            raise ValueError(f"there are no {self.k} neighbours among {len(x)} points")
        if x.size > len(x):
            return neighbours.in_space(self.k, x, y)
        nearest = neighbours.on_a_line(self.k, x.ravel(), y)
        return lambda x_test: nearest(x_test.ravel())


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Linear(Builtin):
    features: Callable[[Array], Array]
    ridge: Array | float

    def fitted(self, x: Array, y: Array) -> Predictor:
        coef = least_squares(_features(self.features, x), y, jnp.asarray(self.ridge, y.dtype))
        return lambda x_test: _dot(_features(self.features, x_test), coef)


def _features(function: Callable[[Array], Array], x: Array) -> Array:
    matrix = jnp.asarray(function(x))
    if matrix.ndim != 2 or len(matrix) != len(x) or not matrix.size or jnp.iscomplexobj(matrix):
        raise ValueError(
            f"features must give a row of real numbers for each of {len(x)} points, not an array "
            f"of {matrix.dtype} with shape {matrix.shape}"
        )
    check_size("points × features", matrix.size, MAX_FEATURE_VALUES)
    return matrix.astype(x.dtype)
