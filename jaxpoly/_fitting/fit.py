"""`fit`: the solver, and the statistics that make a `Fit` of its result."""

import functools
from collections.abc import Callable, Sequence

from numpy.typing import ArrayLike

from jaxpoly._fitting import arguments, curve, long
from jaxpoly._fitting.evaluation import of_each
from jaxpoly._fitting.fitted import Fit
from jaxpoly._fitting.storage import Options
from jaxpoly._runtime import checks, routes
from jaxpoly._solver.factor import coefficients
from jaxpoly._solver.summary import summarise


def fit(
    x: ArrayLike,
    y: ArrayLike,
    degree: int | Sequence[int],
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    intercept: bool = True,
    absolute_sigma: bool = False,
    robust: bool = False,
    axis: int | str = -1,
) -> Fit:
    """Fit a polynomial by least squares, with its uncertainties.

    Shapes, gaps, powers and `ridge` are as in `solve`, and x may be dates or durations. `sigma` is
    the standard deviation of each y. By default only its ratios count, and the scatter of the
    residuals sets the scale; with `absolute_sigma` it is taken at its word. `robust` gives Huber's
    M-estimate, which outliers in y hardly move.

    >>> line = fit([2020, 2021, 2022, 2023], [1.1, 1.9, 3.1, 3.9], 1)
    >>> float(line(2024).round(3)), float(line.stderr[1].round(3)), int(line.dof)
    (4.9, 0.057, 2)
    """
    model, robust = arguments.model_of(degree, intercept), checks.flag("robust", robust)
    absolute_sigma = checks.flag("absolute_sigma", absolute_sigma)
    problem = arguments.problem(x, y, model, sigma, ridge, axis)
    if routes.choose(problem) is routes.Route.CONDENSED and not robust:
        summary = long.summary(problem)
    else:
        refine = not (robust or problem.batch) and problem.series.x_low is None
        summary = routes.run(_kernel(robust, refine), problem, iterative=robust)
    if robust and arguments.has_failed(summary.ok, problem):
        arguments.require(routes.run(coefficients, problem).ok, problem)
        raise ValueError(
            "the robust fit did not converge: lower the degree, or set the wildest y to NaN"
        )
    arguments.require(summary.ok, problem)
    if robust and absolute_sigma:
        summary = of_each(curve.with_robust_errors, (), summary)
    options = Options(
        model.powers, absolute_sigma, robust, problem.epoch, durations=problem.durations
    )
    return Fit(summary, options)


@functools.cache
def _kernel(robust: bool, refine: bool) -> Callable:
    return functools.partial(summarise, robust, refine)
