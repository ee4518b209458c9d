"""Features for `learners.linear`: functions from x `(n,)` to `(n, features)`."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import ArrayLike

from jaxpoly._lab.general.builtin import STATIC, one_column
from jaxpoly._runtime.arrays import as_floats
from jaxpoly._types import Array

type Pair = tuple[jax.Array, jax.Array]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Legendre:
    degree: int = dataclasses.field(metadata=STATIC)
    middle: float
    half_width: float

    def __call__(self, x: ArrayLike) -> Array:
        xp, (points, middle, half) = as_floats(x=x, middle=self.middle, half=self.half_width)
        t = (one_column(points, "legendre") - middle) / half
        if xp is np:
            return np.polynomial.legendre.legvander(t, self.degree)

        def bonnet(pair: Pair, k: jax.Array) -> tuple[Pair, jax.Array]:
            last, this = pair
            return (this, ((2 * k + 1) * t * this - k * last) / (k + 1)), this

        orders = jnp.arange(self.degree + 1, dtype=t.dtype)
        return lax.scan(bonnet, (jnp.zeros_like(t), jnp.ones_like(t)), orders)[1].T


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Gaussians:
    centres: Array
    width: Array | float

    def __call__(self, x: ArrayLike) -> Array:
        xp, (points, centres, width) = as_floats(x=x, centres=self.centres, width=self.width)
        column = one_column(points, "gaussians")[:, None]
        bumps = xp.exp(-(((column - centres[None]) / width) ** 2) / 2)
        return xp.concatenate([xp.ones_like(column), bumps], axis=1)
