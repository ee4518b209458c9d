"""`fit`: the solver, and the statistics that make a `Fit` of its result."""

import dataclasses
import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxpoly import _checks, _dispatch
from jaxpoly._condense import condense
from jaxpoly._fitted import Design, Fit
from jaxpoly._precision import Array
from jaxpoly._refine import refinement
from jaxpoly._runtime.reduce import sums
from jaxpoly._series import Model, Series, factor, is_present
from jaxpoly._solver import combine, expand, stacked


def fit(
    x: Any,
    y: Any,
    degree: int,
    *,
    sigma: Any = None,
    ridge: Any = 0.0,
    intercept: bool = True,
    absolute_sigma: bool = False,
) -> Fit:
    """Fit a polynomial by least squares, with its uncertainties.

    Shapes and gaps are as in `solve`. `sigma` is the standard deviation of each y. By default
    only its ratios count, and the scatter of the residuals sets the scale; with `absolute_sigma`
    it is taken at its word.

    >>> line = fit([2020, 2021, 2022, 2023], [1.1, 1.9, 3.1, 3.9], 1)
    >>> float(line(2024).round(3)), float(line.stderr[1].round(3)), int(line.dof)
    (4.9, 0.057, 2)
    """
    problem = short = _checks.problem(x, y, degree, sigma, ridge, intercept)
    if problem.xp is np and not problem.batch:
        series, lost = condense(problem.series, problem.model.degree, with_misfit=True)
        short = problem._replace(series=series)
    kernel = _plain if problem.batch or short.series.x.low is not None else _refined
    design, (ok, coef, amounts, misfit) = _dispatch.apply(kernel, short, quick=bool(problem.batch))
    _checks.require(ok, problem)
    result = Fit(ok, coef, amounts, misfit, design, problem.model, bool(absolute_sigma))
    return result if short.series is problem.series else _restored(result, problem, short, lost)


def _fit_one(refine: bool, model: Model, series: Series, ridge: Array | None) -> Any:
    solved = factor(model, series, ridge)
    powers = expand(solved.solution.steps, solved.frame.powers(model))
    coef = combine(solved.solution.amounts, powers)
    steps, powers = stacked(solved.solution.steps), stacked(powers)
    if refine:
        coef += refinement(coef, solved, powers, steps.norm)
    if not steps.fixes:  # so that quick and careful fits can stand in one batch
        steps = steps._replace(fixes=[jnp.zeros(2 * steps.norm.shape, coef.dtype)])

    count, typical_sigma = solved.present.sum(), solved.unit
    if series.sigma is not None:
        (squares,) = sums((jnp.where(solved.present, series.sigma, 0) / solved.unit) ** 2)
        typical_sigma *= jnp.sqrt(
            jnp.maximum(squares, 1) / jnp.maximum(count, 1).astype(coef.dtype)
        )
    dof = count - model.unknowns
    if solved.penalty is not None:  # n − trace(hat matrix): the ridge's share of each qₖ is free
        dof = dof.astype(coef.dtype) + solved.penalty * jnp.sum(powers**2 / steps.norm[:, None])
    dof = jnp.maximum(dof, 0)
    design = Design(solved.frame, steps, solved.bounds, solved.unit, typical_sigma, dof)
    coef = jnp.where(solved.ok, coef, jnp.nan)
    return design, (solved.ok, coef, stacked(solved.solution.amounts), solved.misfit)


_refined, _plain = functools.partial(_fit_one, True), functools.partial(_fit_one, False)


def _restored(result: Fit, problem: _checks.Problem, short: _checks.Problem, lost: float) -> Fit:
    """Put back what the fit of a condensed series does not know about the whole one."""
    (x, _), _, sigma = problem.series
    present, design = is_present(np, problem.series), result._design
    x = x if present.all() else x[present]
    design = design._replace(
        bounds=np.array([x.min(), x.max()]),
        typical_sigma=np.float64(1) if sigma is None else _root_mean_square(sigma[present]),
        dof=design.dof + len(x) - is_present(np, short.series).sum(),
    )
    misfit = np.hypot(result._misfit, lost * design.unit)
    return dataclasses.replace(result, _design=design, _misfit=misfit)


def _root_mean_square(values: np.ndarray) -> np.float64:
    return values.max() * np.sqrt(np.mean((values / values.max()) ** 2))
