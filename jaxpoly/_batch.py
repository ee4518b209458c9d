"""Run a function of one series over a batch, in pieces that fit a cache.

NumPy batches are cut into pieces of one shape, so that few shapes are ever compiled, and the
pieces go to threads, because XLA keeps work of that size on one core.
"""

import functools
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import numpy as np

from jaxpoly._pieces import row_layout, vmapped
from jaxpoly._precision import Array, host_program, run
from jaxpoly._runtime.threads import in_threads

PIECE = 2**17  # points
LENGTHS = (23, 184, 2048, 16384)  # each suits `sums`: short enough not to fold, or in eights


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
    shared: bool = False,
) -> Any:
    """`function(*static, *args)` for each of `count` rows, with arguments from `as_rows`.

    With `shared`, the result is a pair whose first part is the same for all rows, and is kept once.
    """
    leaves, structure = jax.tree.flatten(args)
    axes, width = row_layout(leaves, kept)
    if xp is not np:
        return run(xp, _over_rows, (function, static, axes, 0, count), *args)
    rows = max(PIECE // width, 1)
    while rows // 8 > max(count, 1):  # few sizes of piece, since each has to be compiled
        rows //= 8

    def piece(first: int) -> list[np.ndarray]:
        index = slice(first, first + rows) if count >= rows else np.arange(rows) % (count or 1)
        pairs = zip(leaves, axes, strict=True)
        return [leaf if axis is None else _take(leaf, index) for leaf, axis in pairs]

    how = function, static, axes, (None, 0) if shared else 0, rows
    program = host_program(_over_rows, how, piece(0), structure)
    common = program.structure.children()[0].num_leaves if shared else 0
    results: list = [
        np.empty((count, *a.shape[1:]), a.dtype) for a in program.compiled.out_info[common:]
    ]
    results[:0] = [None] * common

    def store(first: int) -> None:
        for k, values in enumerate(program(piece(first))):
            if k >= common:
                results[k][first : first + rows] = values[:count]
            else:
                results[k] = np.broadcast_to(values, (count, *values.shape))

    # The last piece overlaps the one before it, which keeps its shape.
    in_threads(store, [max(min(first, count - rows), 0) for first in range(0, count or 1, rows)])
    return program.structure.unflatten(results)


def _take(rows: np.ndarray, index: Any) -> np.ndarray:
    return rows[index] if len(rows) else np.zeros((len(index), *rows.shape[1:]), rows.dtype)


def _over_rows(function: Callable, static: tuple, *how_and_args: Any) -> Any:
    return vmapped(functools.partial(function, *static), *how_and_args)
