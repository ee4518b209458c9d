"""Inside a compiled program, work through rows a cache-sized tile at a time.

On a CPU, XLA runs each operation over its whole array before the next, so a large batch would leave
the cache and fault in fresh memory at every step.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxpoly._runtime import jax_ops
from jaxpoly._runtime.compiling import Tree
from jaxpoly._runtime.rows import row_width

TILE = 2**13  # numbers in an array
FEWEST_LANES = 8  # that fill a vector register
MOST_TILE = 2**18  # past which fewer lanes are better than leaving the cache


def tile_rows(rows: Tree) -> int:
    width = row_width(rows)
    lanes = max(TILE // width, FEWEST_LANES) if width * FEWEST_LANES <= MOST_TILE else 1
    return 2 ** (lanes.bit_length() - 1)


def in_tiles(function: Callable[[Tree], Tree], rows: Tree, count: int) -> Tree:
    """`function(rows)`, for a function of each row alone."""
    tile = tile_rows(rows)
    if count <= tile:
        return function(rows)

    # Slices are clamped to the array, so the last tile overlaps the one before it.
    def cut(first: jax.Array | int) -> Tree:
        return jax.tree.map(
            lambda a: a if len(a) == 1 else lax.dynamic_slice_in_dim(a, first, tile), rows
        )

    def store(index: jax.Array, whole: Tree) -> Tree:
        def paste(array: jax.Array, part: jax.Array) -> jax.Array:
            return lax.dynamic_update_slice_in_dim(array, part, index * tile, 0)

        return jax.tree.map(paste, whole, once(cut(index * tile)))

    once = jax.jit(function)  # so that it is traced once
    traced = once.trace(cut(0))
    blank = [
        jax_ops.as_type(
            jnp.zeros(()), a.update(shape=(count if a.shape[0] == tile else 1, *a.shape[1:]))
        )
        for a in traced.jaxpr.out_avals
    ]
    return lax.fori_loop(
        0, -(-count // tile), store, jax.tree.structure(traced.out_info).unflatten(blank)
    )
