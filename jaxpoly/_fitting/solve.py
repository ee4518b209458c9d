"""The coefficients that minimise the loss."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._fitting.problem import powers_for, problem_of
from jaxpoly._solver import least_squares
from jaxpoly._solver.one_x import solve_on_one_x
from jaxpoly._types import Array


def solve(
    x: ArrayLike,
    y: ArrayLike,
    degree: int | Sequence[int],
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    intercept: bool = True,
    axis: int | str = -1,
) -> Array:
    """The coefficients that minimise `loss`, lowest power first.

    Points run along `axis` and the other axes broadcast, so the result is `(..., degree + 1)`.
    `degree` may be a list of powers, and the other coefficients are then 0. `ridge` is one number,
    or one for each coefficient. A NaN in x or y, or an infinite sigma, leaves that point out. One
    series that cannot determine its coefficients raises `ValueError`; in a batch or under a
    transformation it gets NaN. So does a coefficient that is too large or small for the dtype.

    >>> solve([1, 2, 3, 4], [3, 9, 19, 33], 2).round(9) + 0
    array([1., 0., 2.])
    """
    powers = powers_for(degree, intercept)
    problem = problem_of(x, y, powers, sigma, ridge, axis, takes_dates=False)
    if problem.batch and problem.xp is np:  # a shortcut, if the series share x and have no gaps
        coef = solve_on_one_x(powers, problem.series, problem.batch)
        if coef is not None:
            return coef
    ok, coef = problem.run(least_squares.solve)  # calls it with (powers, series) for each series
    problem.require(ok)
    return coef
