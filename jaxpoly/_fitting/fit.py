"""`fit`: the solver's summary of each series, as a `Fit`."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from jaxpoly._fitting import statistics
from jaxpoly._fitting.evaluation import of_each
from jaxpoly._fitting.fitted import Fit
from jaxpoly._fitting.problem import powers_for, problem_of
from jaxpoly._fitting.storage import Settings
from jaxpoly._runtime import checks
from jaxpoly._solver import least_squares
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
    powers, robust = powers_for(degree, intercept), checks.flag("robust", robust)
    absolute_sigma = checks.flag("absolute_sigma", absolute_sigma)
    problem = problem_of(x, y, powers, sigma, ridge, axis)
    refine = not (robust or problem.batch) and problem.series.x_low is None
    summary = problem.run(summarise, robust, refine, compiles=not robust)
    if robust and problem.has_failed(summary.ok):
        problem.require(problem.run(least_squares.solve)[0])
        raise ValueError(
            "the robust fit did not converge: lower the degree, or set the wildest y to NaN"
        )
    problem.require(summary.ok)
    if robust and absolute_sigma:
        summary = of_each(statistics.with_robust_errors, (), summary)
    settings = Settings(powers, absolute_sigma, robust, problem.epoch, durations=problem.durations)
    return Fit(summary, settings)
