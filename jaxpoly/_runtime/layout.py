"""Tell XLA what to keep in memory under `jax.vmap`, and in which order. No result changes.

`vmap` puts the batch on the first axis. But a CPU vectorises along the last, where one small
dataset has too few numbers. So under `vmap`, these functions move the batch there, which makes the
Monte Carlo two to three times as fast.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.layout import Layout, with_layout_constraint

from jaxpoly._runtime import reduce
from jaxpoly._types import Array, Tree


def batch_last(function: Callable) -> Callable:
    """Under `vmap`, call `function` once, with the batch as the last axis of every argument."""
    batchable = jax.custom_batching.custom_vmap(function)

    @batchable.def_vmap
    def batch_rule(size: int, is_batched: list, *args: Tree) -> tuple[Tree, Tree]:
        def to_last(array: Array, batched: bool) -> Array:
            return jnp.moveaxis(array if batched else lax.broadcast(array, [size]), 0, -1)

        results = function(*jax.tree.map(to_last, args, tuple(is_batched)))
        results = jax.tree.map(lambda a: jnp.moveaxis(a, -1, 0), results)
        return results, jax.tree.map(lambda _: True, results)

    return batchable


def _in_memory(array: Array) -> Array:
    if array.ndim > 1:  # force row-major order, so that a transpose really moves the data
        array = with_layout_constraint(array, Layout(tuple(range(array.ndim))))
    return lax.optimization_barrier(array)


# The same array. XLA computes it once, where it would otherwise do so again at each use.
barrier = batch_last(_in_memory)
# `jnp.stack` of the arguments, computed once.
stack = batch_last(lambda *arrays: _in_memory(jnp.stack(arrays)))
# A list with the sum, or the maximum, of each argument along its first axis. They have one shape.
sums = batch_last(lambda *arrays: [*map(_in_memory, reduce.sums(*arrays, axis=0))])
maxima = batch_last(lambda *arrays: [*map(_in_memory, reduce.maxima(*arrays, axis=0))])
