"""Which degree? Exact leave-one-out cross-validation."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._fitting.predictors import X
from jaxpoly._fitting.problem import Problem, problem_of
from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import is_concrete, on_host, rules
from jaxpoly._solver import least_squares
from jaxpoly._solver.leave_one_out import Scores, pool_replicates, scores
from jaxpoly._solver.variables import as_tuple, total_degree
from jaxpoly._types import Array, PerVariable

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
    x: X,
    y: ArrayLike,
    max_degree: int | Mapping[str, int],
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    intercept: bool = True,
    interactions: bool = True,
    axis: int | str = -1,
    by: ArrayLike | None = None,
) -> CrossValidation:
    """Leave each point out in turn, at every degree up to `max_degree`, from one factorisation.

    `mse` is the mean of (left-out residual / sigma)², and is infinite for a degree that cannot be
    validated. `best` is the lowest degree whose `mse` exceeds the least by no more than the
    standard error of that excess. Where x repeats, each x is also left out whole, and the lower
    choice stands. Shapes and gaps are as in `fit`; in a batch, a series with no valid degree has
    NaN and a `best` of −1.

    In several variables the degrees are total ones, and `max_degree` may limit each variable. With
    `by`, the groups run along the first axis in the order of their sorted labels.

    >>> x = [0, 1, 2, 3, 4, 5, 6, 7]
    >>> cross_validate(x, [0.2, 0.9, 4.1, 8.7, 16.3, 24.9, 35.8, 49.1], 4).best
    2
    """
    _check_max_degree(max_degree)
    problem = problem_of(
        x,
        y,
        max_degree,
        sigma=sigma,
        ridge=ridge,
        intercept=intercept,
        interactions=interactions,
        axis=axis,
        by=by,
    )
    mse, mse_se, best = problem.for_groups(lambda part: compare_degrees(part).validation[1:])
    with rules(problem.xp):
        return CrossValidation(problem.xp.arange(mse.shape[-1]), mse, mse_se, best)


def compare_degrees(problem: Problem, least_norm: bool = False) -> Comparison:
    """`cross_validate`, with its reasons. `least_norm` validates fits with undetermined terms."""
    xp, by_point, by_x = problem.xp, problem.run(scores, least_norm), None
    problem.require(by_point.ok, points_needed=2)
    if not least_norm:
        _refuse_collinear(problem, by_point)
    best = by_point.best
    with rules(xp):
        if _may_repeat(problem.series.x):
            by_x = _pooled(problem).run(scores, least_norm)
            applies = by_x.ok & (by_x.used >= ENOUGH_DISTINCT) & (by_x.used < by_point.used)
            applies = applies & ~by_point.exact
            best = xp.where(applies, xp.minimum(best, by_x.best), best)
            by_x = None if applies is np.False_ else by_x
        chosen = int(best) if xp is np and not problem.batch else best
        degrees = xp.arange(by_point.mse.shape[-1])
    return Comparison(
        CrossValidation(degrees, by_point.mse, by_point.mse_se, chosen), by_point, by_x
    )


def _check_max_degree(degree: object) -> None:
    if not isinstance(degree, Mapping):
        checks.whole_number("max_degree", degree, 0, checks.MAX_DEGREE)


def _refuse_collinear(problem: Problem, found: Scores) -> None:
    """Collinear variables would leave only degree 0, as if y did not depend on them."""
    if problem.batch or len(problem.variables) == 1 or not is_concrete(found.mse):
        return
    linear = tuple(term for term in problem.powers if total_degree(term) <= 1)
    if np.isinf(on_host(found.mse)[1:2]).any() and on_host(found.used) > len(linear):
        ridge = problem.series.ridge
        series = dataclasses.replace(
            problem.series, ridge=ridge if ridge is None else ridge[: len(linear)]
        )
        plane = problem._replace(powers=linear, series=series)
        plane.require(plane.run(least_squares.solve)[0])


def _may_repeat(x: PerVariable) -> bool:
    """False only if no point comes twice. Equal points have equal sums, with any weights."""
    arrays = as_tuple(x)
    if not all(isinstance(array, np.ndarray) for array in arrays):
        return True
    ordered = np.sort(functools.reduce(lambda mix, array: math.pi * mix + array, arrays))
    return bool(np.count_nonzero(ordered[..., 1:] == ordered[..., :-1]))


def _pooled(problem: Problem) -> Problem:
    """The same problem, with one point for each distinct x."""
    series = problem.run(pool_replicates, compiles=False)
    if problem.xp is np:  # only gaps follow the distinct x, and NumPy can leave them off
        distinct = np.isfinite(series.sigma).sum(-1).max(initial=1)
        series = jax.tree.map(lambda array: array[..., :distinct], series)
    return problem._replace(series=dataclasses.replace(series, ridge=problem.series.ridge))
