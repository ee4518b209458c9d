"""Which degree? Exact leave-one-out cross-validation."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._fitting import arguments, long
from jaxpoly._runtime import checks, numpy_ops, routes
from jaxpoly._runtime.arrays import rules
from jaxpoly._solver.factor import Model
from jaxpoly._solver.leave_one_out import Scores, scores
from jaxpoly._solver.points import Series, screened
from jaxpoly._solver.replicates import pooled
from jaxpoly._types import Array, Namespace

# Leaving one of fewer distinct x out cannot tell a cubic from errors that replicates share.
ENOUGH_DISTINCT = 5


class CrossValidation(NamedTuple):
    """The leave-one-out error of each degree, its standard error, and the degree to choose."""

    degrees: Array
    mse: Array
    mse_se: Array
    best: Array | int


class Comparison(NamedTuple):
    """A cross-validation, and the evidence for its choice."""

    validation: CrossValidation
    by_point: Scores
    by_x: Scores | None  # from leaving each x out whole; None if that is known not to count


def cross_validate(
    x: ArrayLike,
    y: ArrayLike,
    max_degree: int,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    intercept: bool = True,
    axis: int | str = -1,
) -> CrossValidation:
    """Leave each point out in turn, at every degree up to `max_degree`, from one factorisation.

    `mse` is the mean of (left-out residual / sigma)², and is infinite for a degree that cannot be
    validated. `best` is the lowest degree whose `mse` exceeds the least by no more than the
    standard error of that excess. Where x repeats, each x is also left out whole, and the lower
    choice stands. Shapes and gaps are as in `fit`; in a batch, a series with no valid degree has
    NaN and a `best` of −1.

    >>> x = [0, 1, 2, 3, 4, 5, 6, 7]
    >>> cross_validate(x, [0.2, 0.9, 4.1, 8.7, 16.3, 24.9, 35.8, 49.1], 4).best
    2
    """
    found = compare_degrees(
        x, y, max_degree, sigma=sigma, ridge=ridge, intercept=intercept, axis=axis
    )
    return found.validation


def compare_degrees(
    x: ArrayLike,
    y: ArrayLike,
    max_degree: int,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    intercept: bool = True,
    axis: int | str = -1,
) -> Comparison:
    """`cross_validate`, with its reasons."""
    degree = checks.whole_number("max_degree", max_degree, 0, checks.MAX_DEGREE)
    problem = arguments.problem(x, y, arguments.model_of(degree, intercept), sigma, ridge, axis)
    xp, by_point, by_x = problem.xp, _scores(problem), None
    arguments.require(by_point.ok, problem, needed=2)
    best = by_point.best
    with rules(xp):
        if _may_repeat(problem):
            by_x = _scores(problem._replace(series=_pooled(problem)))
            counts = by_x.ok & (by_x.points >= ENOUGH_DISTINCT) & (by_x.points < by_point.points)
            counts = counts & ~by_point.exact
            best = xp.where(counts, xp.minimum(best, by_x.best), best)
            by_x = None if counts is np.False_ else by_x
        chosen = int(best) if xp is numpy_ops and not problem.batch else best
        validation = CrossValidation(xp.arange(degree + 1), by_point.mse, by_point.mse_se, chosen)
    return Comparison(validation, by_point, by_x)


def _scores(problem: routes.Problem) -> Scores:
    if routes.choose(problem) is routes.Route.CONDENSED:
        return long.scores(problem)
    return routes.run(scores, problem)


def _may_repeat(problem: routes.Problem) -> bool:
    x = problem.series.x
    if not isinstance(x, np.ndarray):
        return True
    ordered = np.sort(x)
    return bool(np.count_nonzero(ordered[..., 1:] == ordered[..., :-1]))


def _pooled(problem: routes.Problem) -> Series:
    rows = routes.rows_of(problem) if problem.batch else problem.series
    series = routes.each_series(_pool, (problem.model,), problem.xp, (rows,), problem.batch)
    if problem.xp is numpy_ops:  # only gaps follow the distinct x
        used = np.isfinite(series.sigma).any(tuple(range(len(problem.batch))))
        kept = functools.partial(np.compress, used | (np.arange(len(used)) == 0), axis=-1)
        series = Series._make(a if a is None else kept(a) for a in series)
    return series._replace(ridge=problem.series.ridge)


def _pool(model: Model, xp: Namespace, series: Series) -> Series:
    return pooled(xp, model, screened(xp, series))._replace(ridge=None)
