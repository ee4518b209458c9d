"""The coefficients that minimise the loss."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxpoly import _checks, _dispatch
from jaxpoly._batch import pad_points
from jaxpoly._condense import condense
from jaxpoly._precision import Array, run
from jaxpoly._series import Model, Series, basis_values, factor
from jaxpoly._solver import combine, expand, stacked


def solve(
    x: Any, y: Any, degree: int, *, sigma: Any = None, ridge: Any = 0.0, intercept: bool = True
) -> Array:
    """The coefficients that minimise `loss`, lowest power first.

    Points run along the last axis and leading axes broadcast, so the result is
    `(..., degree + 1)`. A NaN in x or y, or an infinite sigma, leaves that point out. One series
    that cannot determine its coefficients raises `ValueError`; in a batch or under a
    transformation it gets NaN.

    >>> solve([1, 2, 3, 4], [3, 9, 19, 33], 2).round(9) + 0
    array([1., 0., 2.])
    """
    problem = short = _checks.problem(x, y, degree, sigma, ridge, intercept)
    if problem.xp is np and not problem.batch:
        series, _ = condense(problem.series, problem.model.degree, with_misfit=False)
        short = problem._replace(series=series)
    elif problem.xp is np and _dispatch.shares_design(problem):
        return _on_one_design(problem)
    _, (ok, coef) = _dispatch.apply(_coefficients, short, quick=True)
    _checks.require(ok, problem)
    return coef


def _coefficients(model: Model, series: Series, ridge: Array | None) -> Any:
    solved = factor(model, series, ridge)
    powers = expand(solved.solution.steps, solved.frame.powers(model))
    return (), (solved.ok, jnp.where(solved.ok, combine(solved.solution.amounts, powers), jnp.nan))


def _on_one_design(problem: _checks.Problem) -> np.ndarray:
    """A fit is linear in y, so series on one x need the solver once, and then one product."""
    x, y, sigma = problem.series
    points = y.shape[-1]
    design = pad_points(Series(x, np.zeros(points), sigma), np.nan)
    matrix = run(np, _y_to_coefficients, (problem.model,), design, problem.ridge)[:points]
    with np.errstate(invalid="ignore", over="ignore"):
        coef = y.reshape(-1, points) @ matrix
        ok = np.isfinite(coef @ np.ones(coef.shape[-1]))
    result = _dispatch.redo(_coefficients, problem, ((), (ok, coef)), ~ok)
    return result[1][1].reshape(*problem.batch, coef.shape[-1])


def _y_to_coefficients(model: Model, design: Series, ridge: Array | None) -> Array:
    solved = factor(model, design, ridge)
    steps = solved.solution.steps
    powers = stacked(expand(steps, solved.frame.powers(model))) / stacked(steps).norm[:, None]
    matrix = jnp.matmul((basis_values(solved.solution) * solved.weight).T, powers)
    return jnp.where(solved.ok, matrix, jnp.nan)
