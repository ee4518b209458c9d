"""Run a function of one series inside the caller's own JAX program."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jaxpoly._runtime import jax_ops
from jaxpoly._runtime.arrays import rules
from jaxpoly._runtime.compiling import Tree, jitted
from jaxpoly._runtime.rows import from_rows, row_width
from jaxpoly._runtime.tiles import by_vmap, in_tiles, over_tile

FEW = 2**11  # points in a batch, for which a shortcut would not repay compiling it


def run(function: Callable, static: tuple, args: Tree, batch: tuple[int, ...]) -> Tree:
    """`function(*static, jax_ops, *args)` for one series, or with `vmap` for rows of them."""
    with rules(jax_ops):
        return jitted(_over_batch, (function, static, batch), args)(args)


def with_quick_vmap(plain: Callable, on_tile: Callable[[Tree], Tree], args: Tree) -> Tree:
    """`plain(jax_ops, *args)`. A large `vmap` of it on a CPU calls `on_tile` with rows instead."""

    @jax.jit  # so that it is traced once
    def function(args: Tree) -> Tree:
        with rules(jax_ops):  # JAX traces rules after the caller's settings are back
            return plain(jax_ops, *args)

    batchable = jax.custom_batching.custom_vmap(function)

    @batchable.def_vmap
    def rule(count: int, batched: list, args: Tree) -> tuple[Tree, Tree]:
        rows = jax.tree.map(lambda a, has_axis: a if has_axis else a[None], args, batched[0])
        with rules(jax_ops):
            if count * row_width(rows) < FEW or jax.default_backend() != "cpu":
                result = over_tile(plain, rows)
            else:
                result = in_tiles(on_tile, rows, count)
        result = jax.tree.map(lambda a: jnp.broadcast_to(a, (count, *a.shape[1:])), result)
        return result, jax.tree.map(lambda _: True, result)

    # A custom `vmap` rule cannot be transposed, so derivatives come from the plain function. JAX
    # takes it that a function and its derivative rule put a batch on the same axes, so the rule's
    # values still mention the custom one, in a choice that the compiler then drops.
    differentiable = jax.custom_jvp(batchable)

    @differentiable.defjvp
    def derivative(at: tuple[Tree], along: tuple[Tree]) -> tuple[Tree, Tree]:
        values, tangents = jax.jvp(function, at, along)
        unused = batchable(*lax.stop_gradient(at))
        return jax.tree.map(functools.partial(lax.select, True), values, unused), tangents

    return differentiable(args)


def _over_batch(function: Callable, static: tuple, batch: tuple[int, ...], args: Tree) -> Tree:
    if not batch:
        return function(*static, jax_ops, *args)
    return from_rows(
        jax_ops, by_vmap(functools.partial(function, *static), args, math.prod(batch)), batch
    )
