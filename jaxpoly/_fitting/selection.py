"""Which degree? Exact leave-one-out cross-validation."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._fitting.problem import Problem, powers_for, problem_of
from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import rules
from jaxpoly._solver.leave_one_out import Scores, pool_replicates, scores
from jaxpoly._types import Array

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
    problem = problem_of(x, y, powers_for(degree, intercept), sigma, ridge, axis)
    xp, by_point, by_x = problem.xp, problem.run(scores), None
    problem.require(by_point.ok, points_needed=2)
    best = by_point.best
    with rules(xp):
        if _may_repeat(problem.series.x):
            by_x = _pooled(problem).run(scores)
            applies = by_x.ok & (by_x.used >= ENOUGH_DISTINCT) & (by_x.used < by_point.used)
            applies = applies & ~by_point.exact
            best = xp.where(applies, xp.minimum(best, by_x.best), best)
            by_x = None if applies is np.False_ else by_x
        chosen = int(best) if xp is np and not problem.batch else best
        validation = CrossValidation(xp.arange(degree + 1), by_point.mse, by_point.mse_se, chosen)
    return Comparison(validation, by_point, by_x)


def _may_repeat(x: Array) -> bool:
    if not isinstance(x, np.ndarray):
        return True
    ordered = np.sort(x)
    return bool(np.count_nonzero(ordered[..., 1:] == ordered[..., :-1]))


def _pooled(problem: Problem) -> Problem:
    """The same problem, with one point for each distinct x."""
    series = problem.run(pool_replicates, compiles=False)
    if problem.xp is np:  # only gaps follow the distinct x, and NumPy can leave them off
        distinct = np.isfinite(series.sigma).sum(-1).max(initial=1)
        series = jax.tree.map(lambda array: array[..., :distinct], series)
    return problem._replace(series=dataclasses.replace(series, ridge=problem.series.ridge))
