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
from typing import Literal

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
MANY_TERMS = 32
COMPILED_TILE = 2**18
ALIGNMENT = 64  # bytes
LONG_NUMPY_ROW = 64  # points, from which NumPy runs well along a row

# Work up to these sizes is never compiled, however often it is repeated.
SMALL_BATCH, SHORT_LOOP = 2**15, 2000  # numbers; steps
STEP_SECONDS = 2e-5  # what one step of a loop costs NumPy


def map_series(
    xp: ModuleType,
    function: Callable,
    static: tuple[Hashable, ...],
    rows: tuple[Tree, ...],
    batch: tuple[int, ...],
    terms: int | None = None,
) -> Tree:
    """`function(*static, *args)` for every series.

    Args:
        xp: `numpy`, or `jax.numpy` if any array is JAX's.
        rows: the arguments. In a batch, each array has a row for each series (see `as_rows`).
        batch: the shape of the batch, which every result gets as its leading axes. `()` means one
            series.
        terms: the number of columns that the function factorises, which sets its cost. Without it
            the function is never compiled in tiles, which suits one that is light, or that sorts.
    """
    if xp is jnp:
        with rules(jnp):
            return jitted(_in_jax, (function, static, batch, bool(terms)), rows)(rows)
    if not batch:
        with np.errstate(all="ignore"):
            return function(*static, *rows)
    count = math.prod(batch)
    if not count:  # the shapes of the results come from one made-up series
        blank = jax.tree.map(lambda a: np.zeros((1, *a.shape[1:]), a.dtype), rows)
        return _from_rows(_on_numpy_tile(function, static, blank), batch)
    _keep_freed_memory()
    parts = _compiled_parts(function, static, rows, count, terms) if terms else None
    parts = parts or _numpy_parts(function, static, rows, count, terms or 1)
    return _from_rows(jax.tree.map(functools.partial(_joined, count), *parts), batch)


def call(xp: ModuleType, function: Callable, static: tuple, *args: Tree, steps: int = 0) -> Tree:
    """`function(*static, *args)`, with no batch. Many `steps` are compiled once that pays."""
    if (
        xp is np
        and steps > SHORT_LOOP
        and pays_to_compile(function, static, args, steps * STEP_SECONDS)
    ):
        return jax.tree.map(np.array, program(function, static, args)(*args))
    return map_series(xp, function, static, args, ())


def map_points(function: Callable, *arrays: Tree, terms: int = 1) -> Tree:
    """A function of each point alone, on a long NumPy series. It goes a tile at a time.

    Points run along the only axis of each array, and along the last axis of each result. If the
    function holds many `terms` for each point, the tiles are shorter.
    """

    def on_tile(tile: slice) -> Tree:
        with np.errstate(all="ignore"):
            return function(*jax.tree.map(lambda array: array[tile], arrays))

    length = len(jax.tree.leaves(arrays[0])[0])
    size = POINTS_TILE if terms <= MANY_TERMS else POINTS_TILE // 4
    if length <= size:
        with np.errstate(all="ignore"):
            return function(*arrays)
    _keep_freed_memory()
    parts = in_threads(on_tile, slices(length, size), NUMPY_THREADS)
    return jax.tree.map(lambda *own: np.concatenate(own, -1), *parts)


def all_finite(*arrays: Array) -> bool:
    """Whether NumPy arrays hold no NaN or infinity. Large ones get a thread each."""

    def is_finite(array: Array) -> bool:
        return np.count_nonzero(np.isfinite(np.asarray(array))) == array.size

    if min([array.size for array in arrays]) < COMPILED_TILE:
        return all(map(is_finite, arrays))
    return all(in_threads(is_finite, arrays, NUMPY_THREADS))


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


def _numpy_parts(function: Callable, static: tuple, rows: Tree, count: int, terms: int) -> list:
    """The results of each tile. There is an array for each term, so many terms make tiles small."""
    numbers = NUMPY_TILE * min(8 / terms, 1)
    tile_count = math.ceil(count * max(tiles.row_width(rows), terms) / numbers)

    def on_tile(tile: slice) -> Tree:
        own = jax.tree.map(lambda a: a if len(a) == 1 else a[tile], rows)
        return _on_numpy_tile(function, static, own)

    return in_threads(on_tile, _evenly(count, tile_count), NUMPY_THREADS)


def _compiled_parts(
    function: Callable, static: tuple, rows: Tree, count: int, terms: int
) -> list | None:
    """The results of each call to a compiled program, or None if compiling does not pay yet.

    The program takes a fixed number of rows, and is told how many are filled. So one serves
    any size of batch, and each core can be given the same work.
    """
    width = tiles.row_width(rows)
    if count * width <= SMALL_BATCH:
        return None
    tile = tiles.tile_size(rows)
    widest = max(width, terms**2)  # a result may hold terms² numbers
    capacity = max(COMPILED_TILE // widest, 2 * tile)

    def padded_shape(array: Array) -> jax.ShapeDtypeStruct:
        length = capacity if len(array) > 1 else 1
        return jax.ShapeDtypeStruct((length, *array.shape[1:]), array.dtype)

    shapes = jax.tree.map(padded_shape, rows)
    program_key = _in_tiles, (function, static, capacity), (shapes, np.array(0))
    nanoseconds = terms * (4 + terms / 2)  # for each number, as measured in NumPy on two cores
    if not pays_to_compile(*program_key, seconds=count * width * nanoseconds * 1e-9):
        return None
    compiled = program(*program_key)

    def on_part(part: slice) -> Tree:
        own = jax.tree.map(lambda a, b: _aligned(a if len(a) == 1 else a[part], b), rows, shapes)
        filled = part.stop - part.start
        return jax.tree.map(lambda a: a[:filled], compiled(own, np.array(filled)))

    calls = min(cores() * math.ceil(count / capacity / cores()), count // tile)
    return in_threads(on_part, _evenly(count, calls))


def _in_tiles(function: Callable, static: tuple, capacity: int, rows: Tree, filled: Array) -> Tree:
    return tiles.in_tiles(functools.partial(function, *static), capacity, rows, filled)


def _aligned(rows: np.ndarray, padded: jax.ShapeDtypeStruct) -> np.ndarray:
    """An array that starts with these rows, and that XLA can use without a copy of its own.

    XLA would make that copy in another thread, which is a fifth slower overall.
    """
    memory = np.empty(padded.size * rows.itemsize + ALIGNMENT, np.uint8)
    array = np.ndarray(padded.shape, rows.dtype, memory, offset=-memory.ctypes.data % ALIGNMENT)
    array[: len(rows)] = rows
    return array


def _on_numpy_tile(function: Callable, static: tuple, rows: Tree) -> Tree:
    """NumPy is fastest when its longest axis is contiguous, so short rows are copied."""
    is_long = any(max(a.shape[1:], default=1) >= LONG_NUMPY_ROW for a in jax.tree.leaves(rows))
    order: Literal["C", "K"] = "K" if is_long else "C"
    args = jax.tree.map(lambda a: np.asarray(a.transpose(*range(1, a.ndim), 0), order=order), rows)
    with np.errstate(all="ignore"):
        results = function(*static, *args)
    return jax.tree.map(lambda a: a.transpose(-1, *range(a.ndim - 1)), results)


def _evenly(count: int, parts: int) -> list[slice]:
    parts = min(parts, count)
    return [slice(k * count // parts, (k + 1) * count // parts) for k in range(parts)]


def _joined(count: int, *parts: np.ndarray) -> np.ndarray:
    """One result of all the parts, in C order. If every series shares it, it is kept once."""
    if sum(map(len, parts)) < count:
        return parts[0].copy()
    return np.concatenate(parts, out=np.empty((count, *parts[0].shape[1:]), parts[0].dtype))


@functools.cache
def _keep_freed_memory() -> None:
    """Stop glibc from handing each tile's memory back to the system, which doubles NumPy's time.

    glibc keeps up to twice the largest block that it has freed. This block is never written to, so
    it takes no real memory.
    """
    np.empty(30 * 2**20, np.uint8)
