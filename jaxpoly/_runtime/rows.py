"""Three layouts of a batch, and the ways between them.

Callers have any number of leading axes. *Rows* have one. *Lanes* have it last, where the solver
wants it. In rows and lanes, an array that all the series share has length 1 along that axis.
"""

import math
from collections.abc import Callable

import jax
import numpy as np

from jaxpoly._runtime.compiling import Tree
from jaxpoly._types import Array, Namespace


def as_rows(xp: Namespace, array: Array, rank: int, batch: tuple[int, ...]) -> Array:
    """Flatten an array's `rank` leading axes, which broadcast to `batch`."""
    core, strides = array.shape[rank:], getattr(array, "strides", (1,) * rank)
    if all(
        n == 1 or (n and not step) for n, step in zip(array.shape[:rank], strides, strict=False)
    ):
        return array[(0,) * rank + (None, ...)]
    return xp.broadcast_to(array, batch + core).reshape(math.prod(batch), *core)


def from_rows(xp: Namespace, tree: Tree, batch: tuple[int, ...]) -> Tree:
    def restored(rows: Array) -> Array:
        shape = batch + rows.shape[1:]
        return (
            rows.reshape(shape)
            if len(rows) == math.prod(batch)
            else xp.broadcast_to(rows[0], shape)
        )

    return jax.tree.map(restored, tree)


def in_lanes(xp: Namespace, function: Callable, rows: Tree) -> Tree:
    """Call a function of lanes on rows."""
    result = function(xp, *jax.tree.map(xp.first_axis_last, rows))
    return jax.tree.map(lambda lanes: lanes.transpose(-1, *range(lanes.ndim - 1)), result)


def some_rows(rows: Tree, index: slice | np.ndarray) -> Tree:
    return jax.tree.map(lambda array: array if len(array) == 1 else array[index], rows)


def row_width(rows: Tree) -> int:
    """The most numbers that one array has in a row."""
    return max(1, *(math.prod(array.shape[1:]) for array in jax.tree.leaves(rows)))
