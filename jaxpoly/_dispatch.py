"""Choose the route by which a checked problem reaches the solver.

A kernel is `kernel(model, series, ridge)` for one series. It returns a pair: what depends on x and
sigma alone, and a tuple of the rest that starts with `ok`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxpoly import _batch
from jaxpoly._checks import Problem
from jaxpoly._pieces import in_pieces
from jaxpoly._precision import run
from jaxpoly._series import Model, Series


def _is_small(problem: Problem) -> bool:
    """Whether padding the whole problem costs less than compiling for its own shape."""
    points = problem.series.y.shape[-1]
    return math.prod(problem.batch) * _batch.padded_length(points) <= _batch.PIECE // 4


def shares_design(problem: Problem) -> bool:
    """Whether every series has the same x and sigma."""
    return all(a.ndim == 1 for a in jax.tree.leaves((problem.series.x, problem.series.sigma)))


def apply(kernel: Callable, problem: Problem, *, quick: bool = False) -> Any:
    """The kernel's results for every series. `quick` lets it try the three-term recurrence."""
    xp, model, series, ridge, batch = problem
    quick &= ridge is None
    static: tuple = (model,)
    if xp is not np:
        kernel, static = _traceable, (kernel, quick, model)
    elif batch and not _is_small(problem):
        return _batch.from_rows(_with_shortcuts(kernel, problem, quick), batch)
    else:
        series = _batch.pad_points(series, np.nan)
    if batch:
        args, kept = series_rows(problem._replace(series=series))
        rows = _batch.map_rows(xp, kernel, static, args, kept, math.prod(batch))
        return _batch.from_rows(rows, batch)
    if xp is np and quick:
        result = run(xp, kernel, (Model(model.degree, model.intercept, quick=True),), series, ridge)
        if result[1][0]:
            return result
    return run(xp, kernel, static, series, ridge)


def series_rows(problem: Problem) -> tuple[Any, Any]:
    args = problem.series, problem.ridge
    ranks = jax.tree.map(lambda leaf: max(leaf.ndim - 1, 0), args)
    return _batch.as_rows(problem.xp, args, ranks, problem.batch)


def redo(kernel: Callable, problem: Problem, result: Any, failed: np.ndarray) -> Any:
    """Replace the rows of a result that a shortcut failed on by those of the full method."""
    index = np.flatnonzero(failed)
    if not index.size:
        return result
    args, kept = series_rows(problem)
    args = jax.tree.map(lambda a, varies: a[index] if varies else a, args, kept)
    again = _batch.map_rows(np, kernel, (problem.model,), args, kept, index.size)

    def merge(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
        whole = np.require(whole, requirements="W")
        whole[index] = part
        return whole

    return jax.tree.map(merge, result, again)


def _with_shortcuts(kernel: Callable, problem: Problem, quick: bool) -> Any:
    shared = shares_design(problem)
    hopeful = problem.model._replace(complete=True, quick=quick and not shared)
    count = math.prod(problem.batch)
    result = _batch.map_rows(np, kernel, (hopeful,), *series_rows(problem), count, shared)
    return redo(kernel, problem, result, ~result[1][0])


def _traceable(kernel: Callable, quick: bool, model: Model, series: Series, ridge: Any) -> Any:
    def shortcut(*args: Any) -> Any:
        result = kernel(model._replace(complete=True, quick=True), *args)
        return result, result[1][0]

    # With fewer points, nearly every piece holds a series that the shortcut fails on.
    promising = quick and len(series.y) >= 2.5 * model.unknowns
    function = in_pieces(functools.partial(kernel, model), shortcut if promising else None)
    return function(series, ridge)
