"""Run a function of one series over a batch, inside a JAX program.

A batch comes as *rows*: arrays whose first axis has an entry for each series, or a single entry
that they all share. On a CPU, XLA runs each operation over its whole array before the next, so a
large batch would leave the cache at every step. It goes a *tile* of rows at a time instead, which
is 3 to 11 times as fast.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxpoly._runtime.arrays import rules
from jaxpoly._runtime.loops import broadcast_to_type, unrolling
from jaxpoly._types import Array, Tree

LONG_ROW = 64  # points, which fill the vector registers by themselves
SHORT_TILE, LONG_TILE = 2**11, 2**13  # numbers in one array, for short and for long rows
REGISTER = 8  # numbers in the widest vector register
FEWEST_TILED = 2**11  # numbers in a batch; fewer would not repay the longer compiling


def row_width(rows: Tree) -> int:
    """The most numbers that one array has in a row."""
    return max(1, *(math.prod(array.shape[1:]) for array in jax.tree.leaves(rows)))


def tile_size(rows: Tree) -> int:
    """The number of rows in a tile."""
    width = row_width(rows)
    if width >= LONG_ROW:
        return max(LONG_TILE // width, 1)
    # An odd number of registers, because at a power of two the arrays collide in the cache.
    return REGISTER * (SHORT_TILE // width // REGISTER | 1)


def by_vmap(function: Callable, count: int, rows: Tree) -> Tree:
    """`function(*args)` for each of `count` rows. Shared arrays are not batched."""
    leaves, structure = jax.tree.flatten(rows)
    axes = [None if len(leaf) == 1 else 0 for leaf in leaves]
    batched = jax.vmap(
        lambda *own: function(*jax.tree.unflatten(structure, own)), axes, axis_size=count
    )
    return batched(*[leaf[0] if len(leaf) == 1 else leaf for leaf in leaves])


def in_tiles(function: Callable, count: int, rows: Tree, filled: Array | int) -> Tree:
    """The same for the first `filled` rows, a tile at a time. They must fill at least one.

    A result that all rows share may come as a single row.
    """
    size = min(tile_size(rows), count)
    on_tile = jax.jit(functools.partial(_on_tile, function, size))  # so that it is traced once

    def tile(first: Array | int) -> Tree:
        return jax.tree.map(
            lambda a: a if len(a) == 1 else lax.dynamic_slice_in_dim(a, first, size), rows
        )

    def store(index: Array, results: Tree) -> Tree:
        first = jnp.minimum(index * size, filled - size)  # the last tile overlaps the one before

        def paste(whole: Array, part: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(whole, part, first, 0)

        return jax.tree.map(paste, results, on_tile(tile(first)))

    def allocate(part: jax.core.ShapedArray) -> Array:
        shape = count if part.shape[0] == size else 1, *part.shape[1:]
        return broadcast_to_type(jnp.zeros(()), part.update(shape=shape))

    traced = on_tile.trace(tile(0))
    blank = jax.tree.unflatten(
        jax.tree.structure(traced.out_info), map(allocate, traced.jaxpr.out_avals)
    )
    return lax.fori_loop(0, -(-filled // size), store, blank)


def tiled_under_vmap(function: Callable, *args: Tree) -> Tree:
    """`function(*args)`, with a rule by which a large `vmap` of it goes in tiles on a CPU."""

    @jax.jit  # so that it is traced once
    def plain(*args: Tree) -> Tree:
        with rules(jnp):  # JAX traces rules later, when the caller's own settings are back
            return function(*args)

    batchable = jax.custom_batching.custom_vmap(plain)

    @batchable.def_vmap
    def batch_rule(count: int, is_batched: list, *args: Tree) -> tuple[Tree, Tree]:
        rows = jax.tree.map(lambda a, own: a if own else a[None], args, tuple(is_batched))
        with rules(jnp):
            if count * row_width(rows) < FEWEST_TILED or jax.default_backend() != "cpu":
                results = by_vmap(plain, count, rows)
            else:
                results = in_tiles(function, count, rows, count)
        results = jax.tree.map(lambda a: jnp.broadcast_to(a, (count, *a.shape[1:])), results)
        return results, jax.tree.map(lambda _: True, results)

    # A custom `vmap` rule cannot be transposed, so derivatives come from the plain function. But
    # `vmap` fails unless a function and its derivative rule put the batch on the same axes. To that
    # end the rule selects between the plain values and the custom ones, which the compiler drops.
    differentiable = jax.custom_jvp(batchable)

    @differentiable.defjvp
    def derivative_rule(primals: tuple, tangents: tuple) -> tuple[Tree, Tree]:
        values, slopes = jax.jvp(plain, primals, tangents)
        unused = batchable(*lax.stop_gradient(primals))
        return jax.tree.map(functools.partial(lax.select, True), values, unused), slopes

    return differentiable(*args)


def _on_tile(function: Callable, size: int, rows: Tree) -> Tree:
    """XLA vectorises along the last axis. Short rows are transposed, so that it is the batch's."""
    with unrolling():
        if row_width(rows) >= LONG_ROW:
            return by_vmap(function, size, rows)
        results = function(*jax.tree.map(lambda a: jnp.moveaxis(a, 0, -1), rows))
    return jax.tree.map(lambda a: jnp.moveaxis(a, -1, 0), results)
