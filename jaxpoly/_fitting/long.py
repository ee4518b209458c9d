"""Fit and validate one long NumPy series, by way of a short one that has the same fit."""

import functools

import numpy as np

from jaxpoly._runtime import long_series, numpy_ops, routes
from jaxpoly._runtime.pieces import slices
from jaxpoly._runtime.threads import in_threads
from jaxpoly._solver import leave_one_out, newton
from jaxpoly._solver.factor import lowered
from jaxpoly._solver.points import height_of, screened, zeroed
from jaxpoly._solver.sigmas import sampled
from jaxpoly._solver.summary import Summary, summarise

PIECE = 2**10  # points, at least

_plain = functools.partial(summarise, False, False)


def summary(problem: routes.Problem) -> Summary:
    """Fit the condensed series, and put back what that does not know about the whole one."""
    lost = long_series.condensed(problem.series, problem.model.degree, with_misfit=True)
    short = routes.run(_plain, problem._replace(series=lost.series))
    unit, sigmas = np.array(1.0), None
    with np.errstate(all="ignore"):
        if problem.series.sigma is not None:
            points = screened(numpy_ops, problem.series)
            unit, sigmas = np.array(points.unit), sampled(numpy_ops, points, short.curve.origin)
        ratio = unit / short.unit  # a point of weight 1 is now one of the whole series
        misfit = np.hypot(short.misfit * ratio, lost.misfit * unit)
        least, greatest = short.domain
        return short._replace(
            curve=short.curve.reweighted(ratio),
            domain=np.array([min(least, lost.least), max(greatest, lost.greatest)]),
            dof=short.dof + lost.points,
            unit=unit[()],
            misfit=misfit,
            scatter=misfit,
            variation=np.hypot(short.variation * ratio, lost.misfit * unit),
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
        u = points.series.x - curve.origin
        u = u if problem.series.x_low is None else u + points.series.x_low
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
