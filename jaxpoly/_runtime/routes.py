"""The one place that decides how a problem reaches the solver.

A kernel is `kernel(xp, model, passes, points)`, and gives a named tuple that has an `ok`. Every
route runs the same kernel. Shortcuts come first, and a series that one fails on goes to the next.
"""

import contextlib
import contextvars
import enum
import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax import lax

from jaxpoly._runtime import jax_ops, numpy_ops, pieces, traced
from jaxpoly._runtime.compiling import Tree, program
from jaxpoly._runtime.forks import jax_is_usable
from jaxpoly._runtime.rows import as_rows, from_rows, some_rows
from jaxpoly._runtime.tiles import over_tile
from jaxpoly._solver.factor import Model
from jaxpoly._solver.points import Series, as_given, screened
from jaxpoly._types import Array, Namespace

MOST_IN_NUMPY = 2**15  # points in a batch; more repay compiling
LONGEST_WHOLE = 2**14  # points in a series; more leave the cache
MOST_STEPS_IN_NUMPY = 2000  # of a loop, at some microseconds each
PEEK = 2**13  # numbers that are looked at, to guess whether a batch has gaps
# With fewer points for each unknown, nearly every tile holds a series that the shortcut fails on.
PROMISING = 2.5

_compiling = contextvars.ContextVar("compiling", default=True)


class Route(enum.Enum):
    NUMPY = enum.auto()  # small work, with nothing compiled
    CONDENSED = enum.auto()  # one long series, as a batch of blocks and then a short series
    COMPILED = enum.auto()  # a large batch, in pieces on every core
    TRACED = enum.auto()  # JAX arrays, inside the caller's own program


class Problem(NamedTuple):
    """Checked arguments, with points along the last axis."""

    xp: Namespace
    model: Model
    series: Series
    batch: tuple[int, ...]  # the broadcast shape of the leading axes
    epoch: np.datetime64 | None = None  # if x was dates
    durations: bool = False  # whether x was given as durations


class Attempt(NamedTuple):
    passes: int  # of Arnoldi's method; none means Forsythe's recurrence
    complete: bool = False  # take it that nothing is missing; series on one x then share a basis
    unrolled: int = 11  # the longest loop that repays unrolling, where a batch is compiled


FORSYTHE, ONE_PASS = Attempt(0), Attempt(1)
CAREFUL = Attempt(2, unrolled=2)
CAREFUL_AT_ONCE = Attempt(2, unrolled=6)  # for a whole batch, and not only for the few left over


class Outcome(NamedTuple):
    result: Tree
    settled: Array  # ok, or past the help of any later attempt


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """Keep NumPy data in NumPy, for a program that would not call anything twice."""
    token = _compiling.set(False)
    try:
        yield
    finally:
        _compiling.reset(token)


def may_compile() -> bool:
    return _compiling.get() and jax_is_usable()


def choose(problem: Problem) -> Route:
    if problem.xp is jax_ops:
        return Route.TRACED
    points = problem.series.y.shape[-1]
    if not problem.batch:
        return Route.CONDENSED if points > LONGEST_WHOLE else Route.NUMPY
    return for_rows(math.prod(problem.batch) * points)


def attempts(problem: Problem) -> list[Attempt]:
    """What to try, quickest first."""
    if problem.model.skipped:
        return [CAREFUL_AT_ONCE]
    points, ridge = problem.series.y.shape[-1], problem.series.ridge
    # Under a ridge, the recurrence first is a gain only in a batch with many points to an unknown.
    direct = ridge is not None and (not problem.batch or points < PROMISING * problem.model.size)
    if problem.batch and problem.model.size > 1 and _seems_complete(problem):
        return [Attempt(int(direct), complete=True), Attempt(int(direct)), CAREFUL]
    return [ONE_PASS if direct else FORSYTHE, CAREFUL]


def shares_design(problem: Problem) -> bool:
    """Whether a NumPy batch has one x and one sigma, and seems to have few gaps."""
    design = [a for a in (problem.series.x, problem.series.sigma) if a is not None]
    return all(math.prod(a.shape[:-1]) == 1 for a in design) and _seems_complete(problem)


def _seems_complete(problem: Problem) -> bool:
    """Whether most series of a NumPy batch have no gap, to judge by a few."""

    def mostly(array: Array) -> bool:
        count = math.prod(leading := array.shape[:-1])
        step = count * array.shape[-1] // PEEK + 1
        some = array[np.unravel_index(np.arange(0, count, step), leading)] if leading else array
        return bool(2 * np.count_nonzero(whole := np.isfinite(some.sum(-1))) > np.size(whole))

    with np.errstate(all="ignore"):
        return problem.xp is numpy_ops and all(
            mostly(a) for a in problem.series[:3] if a is not None
        )


def run(kernel: Callable, problem: Problem, *, iterative: bool = False) -> Tree:
    """The kernel's result for every series.

    An `iterative` kernel takes more rounds for some series than for others, which NumPy follows
    better than a compiled program can.
    """
    xp, model, series, batch = problem[:4]
    ladder = attempts(problem)
    if xp is jax_ops:
        args = rows_of(problem) if batch else series
        if iterative:
            return traced.run(_result, (kernel, model), (args,), batch)
        promising = series.y.shape[-1] >= PROMISING * model.unknowns
        first = ladder[0]._replace(complete=model.size > 1) if promising else CAREFUL_AT_ONCE
        return traced.run(_traceable, (kernel, model, first), (args,), batch)
    if batch:
        rows = settle(kernel, model, ladder, rows_of(problem), math.prod(batch), iterative)
        return from_rows(xp, rows, batch)
    return _alone(kernel, model, ladder, series)


@np.errstate(all="ignore")
def _alone(kernel: Callable, model: Model, ladder: list[Attempt], series: Series) -> Tree:
    points = screened(numpy_ops, series)
    for attempt in ladder:
        if (result := kernel(numpy_ops, model, attempt.passes, points)).ok:
            break
    return result


def settle(
    kernel: Callable,
    model: Model,
    ladder: list[Attempt],
    rows: Series,
    count: int,
    in_numpy: bool = False,
) -> Tree:
    """Make the first attempt on NumPy rows, and hand the series that it fails on to the rest."""
    in_numpy = in_numpy or for_rows(count * rows.y.shape[-1]) is Route.NUMPY
    over_rows = pieces.in_numpy if in_numpy else pieces.compiled
    result, settled = over_rows(_outcome, (kernel, model, ladder[0]), (rows,), count)
    if len(ladder) == 1 or settled.all():
        return result
    failed = np.flatnonzero(~np.broadcast_to(settled, count))
    again = settle(kernel, model, ladder[1:], some_rows(rows, failed), len(failed), in_numpy)
    return patched(result, count, failed, again)


def patched(result: Tree, count: int, index: np.ndarray, again: Tree) -> Tree:
    """The result, with some of its rows replaced."""

    def patch(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
        whole = whole if len(whole) == count else whole.repeat(count, 0)
        whole[index] = part
        return whole

    return again if len(index) == count else jax.tree.map(patch, result, again)


def rows_of(problem: Problem) -> Series:
    xp, batch = problem.xp, problem.batch
    return jax.tree.map(lambda a: as_rows(xp, a, a.ndim - 1, batch), problem.series)


def each_series(
    function: Callable, static: tuple, xp: Namespace, args: Tree, batch: tuple[int, ...]
) -> Tree:
    """`function(*static, xp, *args)`, which is too light to need compiling. A batch is in rows."""
    if xp is jax_ops:
        return traced.run(function, static, args, batch)
    if batch:
        return from_rows(xp, pieces.in_numpy(function, static, args, math.prod(batch)), batch)
    return _quietly(function, *static, xp, *args)


@np.errstate(all="ignore")
def _quietly(function: Callable, *args: object) -> Tree:
    return function(*args)


def loop(function: Callable, steps: int, xp: Namespace, args: Tree) -> Tree:
    """`function(steps, xp, *args)` for one series, compiled if it takes many steps."""
    if xp is jax_ops or steps <= MOST_STEPS_IN_NUMPY or not may_compile():
        return each_series(function, (steps,), xp, args, ())
    return jax.tree.map(np.array, program(function, (steps, jax_ops), tuple(args))(*args))


def for_rows(points: int) -> Route:
    return Route.COMPILED if points > MOST_IN_NUMPY and may_compile() else Route.NUMPY


def _outcome(
    kernel: Callable, model: Model, attempt: Attempt, xp: Namespace, series: Series
) -> Outcome:
    points = (as_given if attempt.complete else screened)(xp, series)
    with jax_ops.unrolling(attempt.unrolled):
        result = kernel(xp, model, attempt.passes, points)
    hopeless = xp.logical_not(points.valid)
    if series.ridge is None:  # such as the sea in a map of the land
        hopeless = hopeless | (points.used < min(model.unknowns, 1))
    return Outcome(result, result.ok | (hopeless & (not attempt.complete)))


def _result(kernel: Callable, model: Model, xp: Namespace, series: Series) -> Tree:
    """The careful way, with loops that are quick to compile and to differentiate."""
    return kernel(xp, model, CAREFUL.passes, screened(xp, series))


def _traceable(
    kernel: Callable, model: Model, first: Attempt, xp: Namespace, series: Series
) -> Tree:
    careful = functools.partial(_result, kernel, model)

    def on_tile(rows: Tree) -> Tree:
        quick = over_tile(functools.partial(_outcome, kernel, model, first), rows)
        if first == CAREFUL_AT_ONCE:
            return quick.result
        slow = jax.jit(functools.partial(over_tile, careful))
        # The shortcut keeps once what the series share, and both branches must have one type.
        types, structure = slow.trace(rows).jaxpr.out_avals, jax.tree.structure(quick.result)
        leaves = map(jax_ops.as_type, jax.tree.leaves(quick.result), types)
        alike = jax.tree.unflatten(structure, leaves)
        return lax.cond(quick.settled.all(), lambda: alike, lambda: slow(rows))

    return traced.with_quick_vmap(careful, on_tile, (series,))
