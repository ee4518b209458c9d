"""The batch runner: it calls a function of one series on many, and decides how.

| arrays | how they run |
|---|---|
| JAX | `jit` and `vmap`, inside the caller's own program |
| NumPy, one series | a plain call |
| NumPy, a batch | a tile of series at a time, on several threads; compiled, once that pays |

NumPy has no `vmap`. It gets arrays with the batch as one more axis at the end, and the function's
own arithmetic broadcasts over that.
"""

import functools
import math
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpoly._runtime import tiles
from jaxpoly._runtime.arrays import rules
from jaxpoly._runtime.compiling import jitted, pays_to_compile, program
from jaxpoly._runtime.ops import namespace
from jaxpoly._runtime.threads import NUMPY_THREADS, cores, in_threads, slices
from jaxpoly._types import Array, Tree

# Numbers in one array of a tile. NumPy's should fit the cache, and a compiled program's should
# repay the cost of a call.
NUMPY_TILE = 2**17
POINTS_TILE = 2**16
COMPILED_TILE = 2**17
ALIGNMENT = 64  # bytes
LONG_NUMPY_ROW = 64  # points, from which NumPy runs well along a row

# Work up to these sizes is never compiled, however often it is repeated.
SMALL_BATCH, SHORT_LOOP = 2**15, 2000  # numbers; steps
STEP_SECONDS = 2e-5  # what one step of a loop costs NumPy


class _Plan(NamedTuple):
    """How to run a NumPy batch."""

    on_tile: Callable[[Tree], Tree]
    size: int  # rows in a tile
    threads: int


def map_series(
    xp: ModuleType,
    function: Callable,
    static: tuple[Hashable, ...],
    rows: tuple[Tree, ...],
    batch: tuple[int, ...],
    terms: int = 0,
) -> Tree:
    """`function(*static, *args)` for every series.

    Args:
        xp: `numpy`, or `jax.numpy` if any array is JAX's.
        rows: the arguments. In a batch, each array comes from `as_rows`.
        batch: the shape of the batch, which every result gets as its leading axes. `()` means one
            series.
        terms: the number of columns that the function factorises, which sets its cost. 0 marks one
            that is too light to gain from compiled tiles, or that sorts or iterates.
    """
    if xp is jnp:
        with rules(jnp):
            return jitted(_in_jax, (function, static, batch, terms > 0), rows)(rows)
    if not batch:
        with np.errstate(all="ignore"):
            return function(*static, *rows)
    count = math.prod(batch)
    if not count:  # the shapes of the results come from one made-up series
        blank = jax.tree.map(lambda a: np.zeros((1, *a.shape[1:]), a.dtype), rows)
        return _from_rows(_on_numpy_tile(function, static, blank), batch)
    _keep_freed_memory()
    return _from_rows(_gather(_plan(function, static, rows, count, terms), rows, count), batch)


def call(xp: ModuleType, function: Callable, static: tuple, *args: Tree, steps: int = 0) -> Tree:
    """`function(*static, *args)`, with no batch. Many `steps` are compiled once that pays."""
    if (
        xp is np
        and steps > SHORT_LOOP
        and pays_to_compile(function, static, args, steps * STEP_SECONDS)
    ):
        return jax.tree.map(np.array, program(function, static, args)(*args))
    return map_series(xp, function, static, args, ())


def map_points(function: Callable, x: Array, *others: Array | None) -> Tree:
    """A function of each point alone, on a long NumPy series. It goes a tile at a time.

    Points run along the only axis of each argument, and along the last axis of each result.
    """

    def on_tile(tile: slice) -> Tree:
        with np.errstate(all="ignore"):
            return function(*(a if a is None else a[tile] for a in (x, *others)))

    if len(x) <= POINTS_TILE:
        return on_tile(slice(None))
    _keep_freed_memory()
    parts = in_threads(on_tile, slices(len(x), POINTS_TILE), NUMPY_THREADS)
    return jax.tree.map(lambda *own: np.concatenate(own, -1), *parts)


def as_rows(array: Array, rank: int, batch: tuple[int, ...]) -> Array:
    """Flatten an array's first `rank` axes, which broadcast to `batch`.

    The result has a row for each series, or a single row if the series share the array.
    """
    own_shape, sizes = array.shape[rank:], array.shape[:rank]
    if isinstance(array, np.ndarray):  # a stride of 0 marks an axis that has been broadcast
        sizes = tuple(
            n if step else min(n, 1) for n, step in zip(sizes, array.strides, strict=False)
        )
    if math.prod(sizes) == 1:
        return array[(0,) * rank + (None, ...)]
    whole = namespace(array).broadcast_to(array, batch + own_shape)
    return whole.reshape(math.prod(batch), *own_shape)


def _from_rows(results: Tree, batch: tuple[int, ...]) -> Tree:
    def restored(rows: Array) -> Array:
        if len(rows) == math.prod(batch):
            return rows.reshape(batch + rows.shape[1:])
        return namespace(rows).broadcast_to(rows[0], batch + rows.shape[1:])

    return jax.tree.map(restored, results)


def _in_jax(
    function: Callable, static: tuple, batch: tuple[int, ...], tiled: bool, rows: Tree
) -> Tree:
    function = functools.partial(function, *static)
    if tiled:
        function = functools.partial(tiles.tiled_under_vmap, function)
    if not batch:
        return function(*rows)
    return _from_rows(tiles.by_vmap(function, math.prod(batch), rows), batch)


def _plan(function: Callable, static: tuple, rows: Tree, count: int, terms: int) -> _Plan:
    width = tiles.row_width(rows)
    if terms and count * width > SMALL_BATCH:
        size = tiles.tile_size(rows)
        while 2 * size <= count / 2 and size * width < COMPILED_TILE:
            size *= 2  # there are few sizes, since each has to be compiled
        size = min(size, count)
        what = _in_tiles, (function, static, size), (_cut(rows, 0, size),)
        nanoseconds = terms * (4 + terms / 2)  # for each number, as measured in NumPy on two cores
        if pays_to_compile(*what, seconds=count * width * nanoseconds * 1e-9):
            compiled = program(*what)
            return _Plan(lambda rows: compiled(jax.tree.map(_aligned, rows)), size, cores())
    # The solver keeps an array for each term, so tiles shrink at a high degree.
    numbers = NUMPY_TILE * min(8 / max(terms, 1), 1)
    tile_count = math.ceil(count * max(width, terms) / numbers)
    on_tile = functools.partial(_on_numpy_tile, function, static)
    return _Plan(on_tile, math.ceil(count / tile_count), NUMPY_THREADS)


def _in_tiles(function: Callable, static: tuple, count: int, rows: Tree) -> Tree:
    return tiles.in_tiles(functools.partial(function, *static), count, rows)


def _aligned(array: np.ndarray) -> np.ndarray:
    """A copy that XLA can use as it is. XLA would make one in another thread, a fifth slower."""
    memory = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, offset=-memory.ctypes.data % ALIGNMENT)
    copy[...] = array
    return copy


def _on_numpy_tile(function: Callable, static: tuple, rows: Tree) -> Tree:
    """NumPy is fastest when its longest axis is contiguous, so short rows are copied."""
    is_long = any(max(a.shape[1:], default=1) >= LONG_NUMPY_ROW for a in jax.tree.leaves(rows))
    order: Literal["C", "K"] = "K" if is_long else "C"
    args = jax.tree.map(lambda a: np.asarray(a.transpose(*range(1, a.ndim), 0), order=order), rows)
    with np.errstate(all="ignore"):
        results = function(*static, *args)
    return jax.tree.map(lambda a: a.transpose(-1, *range(a.ndim - 1)), results)


def _cut(rows: Tree, first: int, size: int) -> Tree:
    return jax.tree.map(lambda a: a if len(a) == 1 else a[first : first + size], rows)


def _gather(plan: _Plan, rows: Tree, count: int) -> Tree:
    """Run the tiles side by side. Whatever all series share is kept once."""
    size, number = plan.size, -(-count // plan.size)
    firsts = [k * (count - size) // max(number - 1, 1) for k in range(number)]  # they may overlap
    parts = in_threads(lambda first: plan.on_tile(_cut(rows, first, size)), firsts, plan.threads)
    lengths = np.diff([*firsts, count]).tolist()

    def joined(*arrays: np.ndarray) -> np.ndarray:
        if len(arrays[0]) < size:
            return arrays[0].copy()
        whole = np.empty((count, *arrays[0].shape[1:]), arrays[0].dtype)
        return np.concatenate([a[:n] for a, n in zip(arrays, lengths, strict=True)], out=whole)

    return jax.tree.map(joined, *parts)


@functools.cache
def _keep_freed_memory() -> None:
    """Stop glibc from handing each tile's memory back to the system, which doubles NumPy's time.

    glibc keeps up to twice the largest block that it has freed. This block is never written to, so
    it takes no real memory.
    """
    np.empty(30 * 2**20, np.uint8)
