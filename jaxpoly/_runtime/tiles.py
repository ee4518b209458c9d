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
from jaxpoly._runtime.rows import in_lanes, row_width

TILE = 2**12  # numbers in an array of lanes
REGISTER = 8  # lanes, in the widest vector register
LONG_ROW = 128  # points, which fill the registers by themselves
LONG_TILE = 2**14  # numbers in an array of long rows


def tile_rows(rows: Tree) -> int:
    """An odd number of registers: at a power of two, arrays would collide in the cache."""
    width = row_width(rows)
    if width >= LONG_ROW:
        return max(LONG_TILE // width, 1)
    return REGISTER * (TILE // width // REGISTER | 1)


def over_tile(function: Callable, rows: Tree) -> Tree:
    """`function(jax_ops, *args)` for each row: short rows in lanes, long ones by `vmap`."""
    if row_width(rows) < LONG_ROW:
        return in_lanes(jax_ops, function, rows)
    return by_vmap(function, rows, max(map(len, jax.tree.leaves(rows))))


def by_vmap(function: Callable, rows: Tree, count: int) -> Tree:
    leaves, structure = jax.tree.flatten(rows)
    each = jax.vmap(
        lambda *own: function(jax_ops, *jax.tree.unflatten(structure, own)),
        [None if len(a) == 1 else 0 for a in leaves],
        axis_size=count,
    )
    return each(*[a[0] if len(a) == 1 else a for a in leaves])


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
        0, -(-count // tile), store, jax.tree.unflatten(jax.tree.structure(traced.out_info), blank)
    )
