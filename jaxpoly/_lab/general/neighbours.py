"""The mean y of the k nearest x, without sorting distances, which XLA does slowly on a CPU."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxpoly._runtime.reduce import sums
from jaxpoly._types import Array

FEW_POINTS = 64  # up to this many, comparing with them all beats a binary search
MOST_DISTANCES = 2**16  # held at once for one dataset


def on_a_line(k: int, x: Array, y: Array) -> Callable[[Array], Array]:
    """The k nearest are a run of the sorted x, which moves on midway between its two ends."""
    x, y = lax.sort([jnp.asarray(x), jnp.asarray(y)], num_keys=1)
    means = lax.reduce_window(y, 0.0, lax.add, (k,), (1,), "VALID") / k
    moves = x[:-k] / 2 + x[k:] / 2

    def predict(x_test: Array) -> Array:
        if 0 < len(moves) <= FEW_POINTS:
            run = sums((moves[:, None] < x_test).astype(jnp.int32), axis=0)[0]
        else:
            run = jnp.searchsorted(moves, x_test, method="scan_unrolled")
        return means.at[run].get(mode="promise_in_bounds", wrap_negative_indices=False)

    return predict


def in_space(k: int, x: Array, y: Array) -> Callable[[Array], Array]:
    """By Euclidean distance between rows, taking the nearest that is left, k times."""

    def take(distances: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        nearest = distances.argmin()
        taken = jnp.arange(len(x), dtype=nearest.dtype) == nearest
        return jnp.where(taken, jnp.inf, distances), nearest

    def at(point: Array) -> Array:
        distances = jnp.asarray(sums((x.T - point[:, None]) ** 2, axis=0)[0])
        return y[lax.scan(take, distances, length=k)[1]].mean()

    return lambda x_test: lax.map(at, x_test, batch_size=max(MOST_DISTANCES // x.size, 1))
