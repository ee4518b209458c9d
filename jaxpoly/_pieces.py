"""Teach a function to work through a large `vmap` a piece at a time.

On a CPU, XLA runs each operation over the whole batch before the next, so a large batch leaves the
cache and faults in fresh memory at every step.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxpoly._precision import Array

PIECE = 2**13  # points; XLA would split a larger piece across threads, at a loss


def row_layout(leaves: list[Array], varies: Any) -> tuple[tuple, int]:
    """Each array's batch axis, 0 or None, and the most numbers that one has in a row."""
    axes = tuple(0 if batched else None for batched in jax.tree.leaves(varies))
    sizes = (math.prod(a.shape[axis == 0 :]) for a, axis in zip(leaves, axes, strict=True))
    return axes, max(1, *sizes)


def vmapped(function: Callable, axes: tuple, out_axes: Any, rows: int, *args: Any) -> Any:
    """`jax.vmap(function)(*args)`, with an entry of `axes` for each array among the arguments."""
    leaves, structure = jax.tree.flatten(args)
    flat = jax.vmap(
        lambda *a: function(*jax.tree.unflatten(structure, a)), axes, out_axes, axis_size=rows
    )
    return flat(*leaves)


def in_pieces(function: Callable, shortcut: Callable | None) -> Callable:
    """The same function, quicker under `vmap`.

    Each piece tries `shortcut` first, if there is one: it returns the result, and whether it is
    good.
    """
    batchable = jax.custom_batching.custom_vmap(function)

    @batchable.def_vmap
    def rule(count: int, batched: list, *args: Any) -> tuple[Any, Any]:
        leaves, structure = jax.tree.flatten(args)
        axes, width = row_layout(leaves, batched)
        rows = max(PIECE // width, 1)

        # Slices are clamped to the array, so the last piece overlaps the one before it.
        def store(index: Array, whole: Any) -> Any:
            def cut(leaf: Array, axis: int | None) -> Array:
                return leaf if axis is None else lax.dynamic_slice_in_dim(leaf, index * rows, rows)

            def paste(leaf: Array, values: Array) -> Array:
                return lax.dynamic_update_slice_in_dim(leaf, values, index * rows, 0)

            part = jax.tree.unflatten(structure, map(cut, leaves, axes))
            in_full = functools.partial(vmapped, function, axes, 0, rows, *part)
            if shortcut is None:
                return jax.tree.map(paste, whole, in_full())
            values, good = vmapped(shortcut, axes, 0, rows, *part)
            return jax.tree.map(paste, whole, lax.cond(good.all(), lambda: values, in_full))

        at_once = functools.partial(vmapped, function, axes, 0, count, *args)
        if count <= rows or jax.default_backend() != "cpu":
            result = at_once()
        else:
            blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(at_once))
            result = lax.fori_loop(0, -(-count // rows), store, blank)
        return result, jax.tree.map(lambda _: True, result)

    # A custom `vmap` rule cannot be transposed, so tangents come from the plain function. Values
    # must not: JAX takes it that a function and its derivative rule put a batch on the same axes.
    differentiable = jax.custom_jvp(batchable)
    differentiable.defjvp(lambda at, along: (differentiable(*at), jax.jvp(function, at, along)[1]))
    return differentiable
