"""`fit`: the solver's summary of each series, as a `Fit`."""

from numpy.typing import ArrayLike

from jaxpoly._fitting import statistics
from jaxpoly._fitting.evaluation import of_each
from jaxpoly._fitting.fitted import Fit
from jaxpoly._fitting.groups import Labels
from jaxpoly._fitting.predictors import X
from jaxpoly._fitting.problem import Problem, problem_of
from jaxpoly._fitting.storage import Settings
from jaxpoly._fitting.terms import Degree
from jaxpoly._runtime import checks
from jaxpoly._solver import least_squares
from jaxpoly._solver.least_norm import least_norm
from jaxpoly._solver.summary import Summary, summarise


def fit(
    x: X,
    y: ArrayLike,
    degree: Degree,
    *,
    sigma: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
    intercept: bool = True,
    interactions: bool = True,
    absolute_sigma: bool = False,
    robust: bool = False,
    axis: int | str = -1,
    by: ArrayLike | None = None,
) -> Fit:
    """Fit a polynomial by least squares, with its uncertainties.

    Shapes, gaps, variables, powers and `ridge` are as in `solve`, and x may be dates or durations.
    `sigma` is the standard deviation of each y. By default only its ratios count, and the scatter
    of the residuals sets the scale; with `absolute_sigma` it is taken at its word. `robust` gives
    Huber's M-estimate, which outliers in y hardly move.

    `by` has a label for each point. The result is then a batch with a fit for each label, along its
    first axis, in the order of `Fit.groups`.

    >>> line = fit([2020, 2021, 2022, 2023], [1.1, 1.9, 3.1, 3.9], 1)
    >>> float(line(2024).round(3)), float(line.stderr[1].round(3)), int(line.dof)
    (4.9, 0.057, 2)
    """
    robust = checks.flag("robust", robust)
    absolute_sigma = checks.flag("absolute_sigma", absolute_sigma)
    problem = problem_of(
        x,
        y,
        degree,
        sigma=sigma,
        ridge=ridge,
        intercept=intercept,
        interactions=interactions,
        axis=axis,
        by=by,
    )
    summary = problem.for_groups(lambda part: _summarise(part, robust))
    if robust and problem.has_failed(summary.ok):
        problem.require(problem.run(least_squares.solve)[0])
        raise ValueError(
            "the robust fit did not converge: lower the degree, or set the wildest y to NaN"
        )
    problem.require(summary.ok)
    if robust and absolute_sigma:
        summary = of_each(statistics.with_robust_errors, (), summary)
    return _as_fit(problem, summary, absolute_sigma, robust)


def least_norm_fit(problem: Problem) -> Fit:
    """As `fit` for one NumPy series, but terms that it does not determine get the least norm."""
    summary = _summarise(problem, robust=False)
    if not summary.ok:
        summary = problem.run(least_norm)
    problem.require(summary.ok)
    return _as_fit(problem, summary, absolute_sigma=False, robust=False)


def _summarise(problem: Problem, robust: bool) -> Summary:
    is_one_curve = not problem.batch and len(problem.variables) == 1
    refine = is_one_curve and not robust and problem.series.x_low is None
    return problem.run(summarise, robust, refine, compiles=not robust)


def _as_fit(problem: Problem, summary: Summary, absolute_sigma: bool, robust: bool) -> Fit:
    coef, in_powers = problem.as_chosen(summary.coef), problem.as_chosen(summary.in_powers, -2)
    labels = problem.groups and Labels(problem.groups.labels)
    settings = Settings(problem.chosen, absolute_sigma, robust, problem.variables, groups=labels)
    return Fit(summary._replace(coef=coef, in_powers=in_powers), settings)
