"""What the objects of `jaxpoly.learners` share.

They are frozen pytrees whose leaves are their numbers. So one compiled program serves every ridge,
and a call need not trace them again to learn whether they have changed.
"""

import abc
import contextlib
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._lab.traced import UNTRACEABLE, Traced
from jaxpoly._runtime.arrays import as_floats, rules
from jaxpoly._runtime.compiling import program
from jaxpoly._types import Array

STATIC = {"static": True}  # the metadata of a field that sets a shape or a method

type Predictor = Callable[[Array], Array]


class Builtin(abc.ABC):
    """A learner. Arrays of NumPy give NumPy in float64, and those of JAX give JAX."""

    @abc.abstractmethod
    def fitted(self, x: Array, y: Array) -> Predictor:
        """The fit to one dataset of JAX arrays, as a function of new x."""

    def suited_to(self, lo: float, hi: float) -> Builtin:
        """The same learner, by the method that suits x in this range."""
        return self

    def __call__(self, key: object, x: ArrayLike, y: ArrayLike, x_test: ArrayLike) -> Array:
        xp, (points, values, new) = as_floats(x=x, y=y, x_test=x_test)
        if values.ndim != 1 or points.shape[:1] != values.shape or not values.size:
            raise ValueError(
                f"a learner takes one dataset, with a y for each x, but x has shape "
                f"{points.shape} and y {values.shape}: use jax.vmap for a batch"
            )
        if new.ndim != points.ndim or new.shape[1:] != points.shape[1:]:
            raise ValueError(f"x has shape {points.shape}, so x_test cannot have {new.shape}")
        arrays = points, values, new
        if xp is np:
            # A closure over a tracer belongs to the caller's transformation instead.
            with contextlib.suppress(*UNTRACEABLE):
                shapes = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
                suited = self.suited_to(float(points.min()), float(points.max()))
                return program(Traced(suited._predict, *shapes), (), arrays)(*arrays).copy()
        with rules(jnp):
            return self._predict(*map(jnp.asarray, arrays))

    def _predict(self, x: Array, y: Array, x_test: Array) -> Array:
        return self.fitted(x, y)(x_test)

    def __repr__(self) -> str:
        settings = {name: value for name, value in vars(self).items() if name[0] != "_"}
        given = [f"{name}={value!r}" for name, value in settings.items() if value is not None]
        return f"{type(self).__name__.lower()}({', '.join(given)})"


def one_column(x: Array, what: str) -> Array:
    """x of shape `(n,)`, from that or from `(n, 1)`."""
    if x.ndim > 1 and x.shape[1:] != (1,):
        raise ValueError(f"{what} takes one feature, but x has shape {x.shape}")
    return x.ravel()
