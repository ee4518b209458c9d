"""From a table to a fit, and to all that is said about it."""

import argparse
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

import numpy as np

import jaxpoly as jp
from jaxpoly._fitting.selection import Comparison
from jaxpoly._runtime.dates import days_since, epoch_of
from jaxpoly._tables.dates import read_date
from jaxpoly._tables.table import Table
from jaxpoly.csvfit._correlation import lack_of_fit, residual_correlation
from jaxpoly.csvfit._model import Model, Points
from jaxpoly.csvfit._outliers import find_outliers


class Prediction(NamedTuple):
    given: str
    x: float
    y: float
    lower: float
    upper: float
    outside: bool  # the range of the data


class Inversion(NamedTuple):
    y: float
    found: jp.Inverse  # dates, if the fit is on dates


class Analysis(NamedTuple):
    table: Table
    comparison: Comparison | None
    fit: jp.Fit
    outliers: np.ndarray  # indices among the rows used
    clean_degree: int  # that the rows other than the outliers choose
    correlation: float | None  # of neighbouring residuals, if it is clear
    lack_of_fit: float | None  # its p-value, if it is clear
    predictions: list[Prediction]
    inversions: list[Inversion]


def analyse(table: Table, args: argparse.Namespace) -> Analysis:
    at = [_read_x("--predict", text, table) for text in args.predict]
    between = args.between and [_read_x("--between", text, table) for text in args.between]
    levels = [_read_number("--invert", text) for text in args.invert]

    model = Model(args.powers or args.degree, args.max_degree, args.intercept)
    x = days_since(epoch_of(table.x), table.x) if table.dates else table.x
    points = Points(x, table.y, table.sigma)
    choice = model.choose(points)
    outliers = find_outliers(points, model)
    clean_points = points.without(outliers)
    clean_choice = model.choose(clean_points) if len(outliers) else choice
    if args.robust:
        choice = clean_choice

    fit = model.fit(points._replace(x=table.x), choice.terms, args.robust, args.absolute_sigma)
    clean_fit = model.fit(clean_points, clean_choice.terms) if len(outliers) or args.robust else fit
    return Analysis(
        table=table,
        comparison=choice.comparison,
        fit=fit,
        outliers=outliers,
        clean_degree=clean_fit.degree,
        correlation=residual_correlation(clean_points, clean_fit),
        lack_of_fit=lack_of_fit(clean_points, clean_fit),
        predictions=[_predict(fit, text, x) for text, x in zip(args.predict, at, strict=True)],
        inversions=[_invert(fit, float(level), between) for level in levels],
    )


def _predict(fit: jp.Fit, given: str, x: float) -> Prediction:
    lower, upper = map(float, fit.interval(x, kind="prediction"))
    least, greatest = fit.domain
    return Prediction(given, x, float(fit(x)), lower, upper, not least <= x <= greatest)


def _invert(fit: jp.Fit, y: float, between: list[float] | None) -> Inversion:
    try:
        return Inversion(y, fit.invert(y, between=between))
    except ValueError as error:
        cause = str(error).replace("between=(low, high)", "--between LOW HIGH")
        raise ValueError(f"--invert: {cause}") from None


def _read_x(option: str, text: str, table: Table) -> float:
    """An x as the user typed it, in the fit's own variable."""
    if table.dates and (moment := read_date(text, table.dates.reading)) is not None:
        return float(days_since(epoch_of(table.x), np.asarray(moment)))
    kind = "a number or a date" if table.dates else "a number"
    return float(_read_number(option, text, kind) - table.origin)


def _read_number(option: str, text: str, kind: str = "a number") -> Decimal:
    """With all its digits, which matter until an origin is taken off."""
    try:
        if np.isfinite(float(number := Decimal(text))):
            return number
    except InvalidOperation, ValueError:
        pass
    raise ValueError(f"{option}: {text!r} is not {kind}")
