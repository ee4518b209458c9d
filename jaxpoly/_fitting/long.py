"""Fit and validate one long NumPy series, by way of a short one that has the same fit."""

import functools

import jax
import numpy as np

from jaxpoly._runtime import long_series, numpy_ops, routes
from jaxpoly._runtime.pieces import slices
from jaxpoly._runtime.threads import in_threads
from jaxpoly._solver import leave_one_out, newton
from jaxpoly._solver.factor import lowered
from jaxpoly._solver.points import (
    Points,
    extent,
    height_of,
    is_present,
    measured_from,
    screened,
    zeroed,
)
from jaxpoly._solver.sigmas import sampled
from jaxpoly._solver.summary import Summary, summarise

PIECE = 2**10  # points, at least

_plain = functools.partial(summarise, False, False)


def summary(problem: routes.Problem) -> Summary:
    """Fit the condensed series, and put back what that does not know about the whole one."""
    lost = long_series.condensed(problem.series, problem.model.degree, with_misfit=True)
    short = routes.run(_plain, problem._replace(series=lost.series))
    ends, sigmas = (min(short.domain[0], lost.least), max(short.domain[1], lost.greatest)), None
    with np.errstate(all="ignore"):
        if problem.series.x_low is not None:
            ends = extent(numpy_ops, screened(numpy_ops, problem.series))
        if problem.series.sigma is not None:
            present = is_present(np, *problem.series[:3])
            whole = problem.series._replace(ridge=None)
            if present.any() and not present.all():
                whole = jax.tree.map(lambda a: a.compress(present), whole)
            points = Points(whole, None, None, short.unit, len(whole.x), np.True_)
            sigmas = sampled(numpy_ops, points, short.curve.origin)
        else:  # the short series has sigmas of its own, and a point of weight 1 is to have 1
            ratio = 1 / short.unit
            misfits = {
                name: getattr(short, name) * ratio for name in ("unit", "misfit", "variation")
            }
            short = short._replace(curve=short.curve.reweighted(ratio), **misfits)
        misfit = np.hypot(short.misfit, lost.misfit * short.unit)
        return short._replace(
            domain=np.array(ends),
            dof=short.dof + lost.points,
            misfit=misfit,
            scatter=misfit,
            variation=np.hypot(short.variation, lost.misfit * short.unit),
            sigmas=sigmas,
        )


def scores(problem: routes.Problem) -> leave_one_out.Scores:
    """The short series gives the basis, which is then evaluated a piece at a time."""
    model = problem.model
    with np.errstate(all="ignore"):
        points = screened(numpy_ops, problem.series)
        offset, y = lowered(numpy_ops, model, points)
        series = problem.series._replace(y=y, y_low=None)
        if points.present is not None:
            series = series._replace(y=np.where(points.present, y, np.nan))
        series = long_series.condensed(series, model.degree, with_misfit=False).series
        short = routes.run(_plain, problem._replace(series=series))
        if not (short.ok and points.valid):  # its lower degrees may stand
            return routes.run(leave_one_out.scores, problem)
        curve, height = (
            short.curve.reweighted(points.unit / short.unit),
            height_of(numpy_ops, y, points.weight),
        )
        u = measured_from(numpy_ops, curve.origin, points.series.x, points.series.x_low)
        squares = np.empty((model.degree + 1, len(y)))

        def fill(piece: slice) -> np.ndarray:
            present, weight = (
                a if a is None else a[piece] for a in (points.present, points.weight)
            )
            with np.errstate(all="ignore"):
                basis = zeroed(numpy_ops, present, newton.rows_by_product(curve.form, u[piece]))
                terms = curve.amounts / height, np.ones(model.size)
                found = leave_one_out.left_out(
                    numpy_ops, model, basis, *terms, y[piece] / height, weight
                )
            squares[:, piece] = found.squares
            return np.asarray(found.valid)

        valid = np.all(
            in_threads(
                fill, slices(len(y), max(numpy_ops.LONGEST_PRODUCT // model.size**2, PIECE))
            ),
            0,
        )
        return leave_one_out.judged(
            numpy_ops, points, leave_one_out.Errors(squares, valid), height, offset
        )
