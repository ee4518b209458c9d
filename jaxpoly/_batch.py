"""Run a function of one series over a batch, in pieces that fit a cache.

NumPy batches are cut into pieces of one shape, so that few shapes are ever compiled, and the
pieces go to threads, because XLA keeps work of that size on one core.
"""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpoly._precision import Array, run, run_on_host

PIECE = 2**16  # points
LENGTHS = (128, 1024, 8192)
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, "jaxpoly")


def padded_length(points: int) -> int:
    """The next of a few lengths, so that a new length seldom means a new compilation."""
    for length in LENGTHS:
        if points <= length:
            return length
    step = 2 ** (points.bit_length() - 2)
    return -(-points // step) * step


def pad_points(arrays: Any, fill: float, length: int | None = None) -> Any:
    """Lengthen the last axis of every NumPy array in a pytree."""

    def pad(array: np.ndarray) -> np.ndarray:
        points = array.shape[-1]
        padded = np.empty((*array.shape[:-1], length or padded_length(points)))
        padded[..., :points], padded[..., points:] = array, fill
        return padded

    return jax.tree.map(pad, arrays)


def as_rows(xp: ModuleType, tree: Any, ranks: Any, batch: tuple[int, ...]) -> tuple[Any, Any]:
    """Flatten each array's `ranks` leading axes into one, or drop them if all series share it.

    Returns the arrays, and a pytree that says which of them kept an axis.
    """

    def varies(leaf: Array, rank: int) -> bool:
        repeated = isinstance(leaf, np.ndarray) and leaf.size and not any(leaf.strides[:rank])
        return bool(rank) and not repeated

    def flatten(leaf: Array, rank: int, kept: bool) -> Array:
        core = leaf.shape[rank:]
        if not kept:
            return leaf[(0,) * rank + (...,)]
        return xp.broadcast_to(leaf, batch + core).reshape(math.prod(batch), *core)

    kept = jax.tree.map(varies, tree, ranks)
    return jax.tree.map(flatten, tree, ranks, kept), kept


def from_rows(tree: Any, batch: tuple[int, ...]) -> Any:
    return jax.tree.map(lambda leaf: leaf.reshape(batch + leaf.shape[1:]), tree)


def map_rows(
    xp: ModuleType,
    function: Callable,
    static: tuple,
    args: tuple,
    kept: tuple,
    count: int,
    out_axes: Any = 0,
) -> Any:
    """`function(*static, *args)` for each of `count` rows, with arguments from `as_rows`.

    Results whose `out_axes` is None are the same for all rows, and take no memory per row.
    """
    axes = _axes(kept)
    if xp is jnp:
        return run(xp, _vmapped, (_in_pieces(function, static), (), axes, 0, count), *args)
    width = max(leaf[:1].size if k else leaf.size for leaf, k in _paired(args, kept))
    rows = min(max(PIECE // max(width, 1), 1), 8 ** math.ceil(math.log(max(count, 1), 8) - 1e-9))

    def piece(first: int) -> Any:
        index: Any = slice(first, first + rows) if count >= rows else np.arange(rows) % (count or 1)
        part = jax.tree.map(lambda a, k: _take(a, index) if k else a, args, kept)
        return run_on_host(_vmapped, (function, static, axes, out_axes, rows), *part)

    def allocate(axis: int | None, part: Any) -> Any:
        if axis is None:
            return jax.tree.map(lambda a: np.broadcast_to(a, (count, *a.shape)), part)
        return jax.tree.map(lambda a: np.empty((count, *a.shape[1:]), a.dtype), part)

    def store(first: int, part: Any = None) -> None:
        for whole, values in _paired(result, piece(first) if part is None else part):
            if whole.flags.writeable:
                whole[first : first + rows] = values[:count]

    first_part = piece(0)
    result = jax.tree.map(allocate, out_axes, first_part, is_leaf=lambda axis: axis is None)
    store(0, first_part)
    # The last piece overlaps the one before it, which keeps its shape.
    list(threads().map(store, [min(first, count - rows) for first in range(rows, count, rows)]))
    return result


def run_traced(function: Callable, static: tuple, *args: Any) -> Any:
    """`function(*static, *args)` on JAX arrays, ready for the caller's own `vmap`."""
    return run(jnp, _in_pieces(function, static), (), *args)


def _paired(left: Any, right: Any) -> Any:
    return zip(jax.tree.leaves(left), jax.tree.leaves(right), strict=True)


def _take(rows: np.ndarray, index: Any) -> np.ndarray:
    return rows[index] if len(rows) else np.zeros((len(index), *rows.shape[1:]), rows.dtype)


def _axes(kept: Any) -> tuple:
    return tuple(0 if varies else None for varies in jax.tree.leaves(kept))


def _vmapped(
    function: Callable, static: tuple, axes: tuple, out_axes: Any, rows: int, *args: Any
) -> Any:
    leaves, structure = jax.tree.flatten(args)

    def flat(*leaves: Array) -> Any:
        return function(*static, *structure.unflatten(leaves))

    return jax.vmap(flat, axes, out_axes, axis_size=rows)(*leaves)


@functools.lru_cache(maxsize=256)
def _in_pieces(function: Callable, static: tuple) -> Callable:
    """The function, taught to work through a large `vmap` a piece at a time on a CPU."""
    plain = functools.partial(function, *static)
    batchable = jax.custom_batching.custom_vmap(plain)

    @batchable.def_vmap
    def rule(count: int, kept: list, *args: Any) -> tuple[Any, Any]:
        width = max(math.prod(leaf.shape[k:]) for leaf, k in _paired(args, kept))
        rows = max(PIECE // 2 // max(width, 1), 1)
        whole = functools.partial(_vmapped, function, static, _axes(kept), 0, count, *args)

        def store(index: Array, result: Any) -> Any:
            # Slices are clamped to the array, so here too the last piece overlaps.
            def cut(leaf: Array, varies: bool) -> Array:
                return lax.dynamic_slice_in_dim(leaf, index * rows, rows) if varies else leaf

            def paste(leaf: Array, values: Array) -> Array:
                return lax.dynamic_update_slice_in_dim(leaf, values, index * rows, 0)

            part = jax.tree.map(cut, args, tuple(kept))
            return jax.tree.map(
                paste, result, _vmapped(function, static, _axes(kept), 0, rows, *part)
            )

        if count <= rows or jax.default_backend() != "cpu":
            result = whole()
        else:
            blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(whole))
            result = lax.fori_loop(0, -(-count // rows), store, blank)
        return result, jax.tree.map(lambda _: True, result)

    # A custom `vmap` rule cannot be transposed, so tangents come from the plain function. Values
    # must not: JAX takes it that a function and its derivative rule put a batch on the same axes.
    differentiable = jax.custom_jvp(batchable)
    differentiable.defjvp(lambda at, along: (differentiable(*at), jax.jvp(plain, at, along)[1]))
    return differentiable
