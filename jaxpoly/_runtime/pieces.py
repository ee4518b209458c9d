"""Run a function of lanes over NumPy rows, a piece at a time, on every core."""

import functools
from collections.abc import Callable, Hashable

import jax
import numpy as np

from jaxpoly._runtime import numpy_ops
from jaxpoly._runtime.compiling import Tree, program
from jaxpoly._runtime.rows import in_lanes, row_width, some_rows
from jaxpoly._runtime.threads import in_threads
from jaxpoly._runtime.tiles import in_tiles, over_tile, tile_rows

# Numbers in an array. NumPy's should fit a cache. A program's should repay the cost of a call.
NUMPY_PIECE = 2**17
COMPILED_PIECE, SMALLEST_PIECE = 2**18, 2**17
FEWEST_PIECES = 3  # so that no core is left long with the last one


def in_numpy(
    function: Callable, static: tuple, rows: Tree, count: int, numbers: int = NUMPY_PIECE
) -> Tree:
    """`function(*static, numpy_ops, *lanes)`."""

    def piece(part: Tree) -> Tree:
        with np.errstate(all="ignore"):
            return in_lanes(numpy_ops, functools.partial(function, *static), part)

    return in_pieces(piece, rows, count, max(numbers // row_width(rows), 1))


def compiled(function: Callable, static: tuple[Hashable, ...], rows: Tree, count: int) -> Tree:
    """`function(*static, jax_ops, *lanes)`, in float64."""
    tile, width = tile_rows(rows), row_width(rows)
    size = tile * 2 ** max((COMPILED_PIECE // (tile * width)).bit_length() - 1, 0)
    while size > count or (
        size * FEWEST_PIECES > count and size * width > SMALLEST_PIECE and size > 1
    ):
        size //= 2  # few sizes, since each has to be compiled
    piece = program(_tiled, (function, static, size), (some_rows(rows, slice(size)),))
    return in_pieces(piece, rows, count, size)


def in_pieces(piece: Callable[[Tree], Tree], rows: Tree, count: int, size: int) -> Tree:
    """Gather the results of pieces of `size` rows. Rows are shared out as they were shared in."""
    if not count:  # the shapes come from one made-up row
        blank = jax.tree.map(lambda a: np.zeros((1, *a.shape[1:]), a.dtype), rows)
        return jax.tree.map(lambda a: a[:0], piece(blank))
    size = min(size, count)
    gathered: dict[str, Tree] = {}

    def room(part: np.ndarray) -> np.ndarray:
        return np.empty((count if len(part) == size else 1, *part.shape[1:]), part.dtype)

    def store(first: int) -> Tree:
        result = piece(some_rows(rows, slice(first, first + size)))
        if not gathered:  # whichever thread is first
            gathered.setdefault("all", jax.tree.map(room, result))
        whole = gathered["all"]
        for array, part in zip(jax.tree.leaves(whole), jax.tree.leaves(result), strict=True):
            array[slice(first, first + size) if len(array) == count else slice(1)] = part

    # The last piece overlaps the one before it, which keeps its shape.
    in_threads(store, [min(first, count - size) for first in range(0, count, size)])
    return gathered["all"]


def slices(count: int, size: int) -> list[slice]:
    return [slice(first, first + size) for first in range(0, count, size)]


def _tiled(function: Callable, static: tuple, count: int, rows: Tree) -> Tree:
    of_lanes = functools.partial(function, *static)
    return in_tiles(functools.partial(over_tile, of_lanes), rows, count)
