"""The coefficients that minimise the loss."""

import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._fitting.predictors import X
from jaxpoly._fitting.problem import problem_of
from jaxpoly._fitting.terms import Degree
from jaxpoly._solver import least_squares
from jaxpoly._solver.one_x import solve_on_one_x
from jaxpoly._types import Array


def solve(
    x: X,
    y: ArrayLike,
    degree: Degree,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    intercept: bool = True,
    interactions: bool = True,
    axis: int | str = -1,
) -> Array:
    """The coefficients that minimise `loss`, lowest power first.

    Points run along `axis` and the other axes broadcast, so the result is `(..., degree + 1)`.
    `degree` may be a list of powers, and the other coefficients are then 0. `ridge` is one number,
    or one for each coefficient. A NaN in x or y, or an infinite sigma, leaves that point out. One
    series that cannot determine its coefficients raises `ValueError`; in a batch or under a
    transformation it gets NaN. So does a coefficient that is too large or small for the dtype.

    For several variables, x is a mapping or a DataFrame, and the result is `(..., terms)`. `degree`
    is then the total degree, a mapping with a limit for each variable, or a list of exponents for
    each term. Without `interactions`, no term has more than one variable.

    >>> solve([1, 2, 3, 4], [3, 9, 19, 33], 2).round(9) + 0
    array([1., 0., 2.])
    >>> solve({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}, [1, 3, 4, 6], 1).round(9)
    array([1., 2., 3.])
    """
    problem = problem_of(
        x,
        y,
        degree,
        sigma=sigma,
        ridge=ridge,
        intercept=intercept,
        interactions=interactions,
        axis=axis,
        takes_dates=False,
    )
    if problem.batch and problem.xp is np:  # a shortcut, if the series share x and have no gaps
        coef = solve_on_one_x(problem.powers, problem.series, problem.batch)
        if coef is not None:
            return problem.as_chosen(coef)
    ok, coef = problem.run(least_squares.solve)  # calls it with (powers, series) for each series
    problem.require(ok)
    return problem.as_chosen(coef)
