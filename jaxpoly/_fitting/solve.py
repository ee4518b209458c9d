"""The coefficients that minimise the loss."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from jaxpoly._fitting import arguments
from jaxpoly._runtime import long_series, one_design, routes
from jaxpoly._solver.factor import coefficients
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
    transformation it gets NaN.

    >>> solve([1, 2, 3, 4], [3, 9, 19, 33], 2).round(9) + 0
    array([1., 0., 2.])
    """
    model = arguments.model_of(degree, intercept)
    problem = short = arguments.problem(x, y, model, sigma, ridge, axis, takes_dates=False)
    if problem.batch and routes.shares_design(problem):
        return one_design.solve(problem).coef
    if routes.choose(problem) is routes.Route.CONDENSED:
        series = long_series.condensed(problem.series, model.degree, with_misfit=False).series
        short = problem._replace(series=series)
    ok, coef = routes.run(coefficients, short)
    arguments.require(ok, problem)
    return coef
