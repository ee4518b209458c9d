"""From a table to a fit, and to all that is said about it."""

import argparse
from typing import NamedTuple

import numpy as np
lazy from tqdm import tqdm

import jaxpoly as jp
from jaxpoly._fitting.groups import find_groups
from jaxpoly._fitting.predictors import as_x
from jaxpoly._fitting.selection import Comparison
from jaxpoly._tables.table import Table
from jaxpoly.csvfit._correlation import lack_of_fit, residual_correlation
from jaxpoly.csvfit._model import as_points
from jaxpoly.csvfit._outliers import find_outliers
from jaxpoly.csvfit._request import Request, read_request


class Prediction(NamedTuple):
    given: str
    x: float | dict[str, float]  # by name, if there are several
    y: float
    lower: float
    upper: float
    outside: bool  # the range of the data, in any variable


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


class Group(NamedTuple):
    """The rows with one label, and their analysis or the reason why there is none."""

    label: str
    rows: np.ndarray  # indices among all the rows used
    table: Table
    analysis: Analysis | None
    error: str | None


def analyse(table: Table, args: argparse.Namespace) -> Analysis:
    return _analyse(table, read_request(table, args))


def analyse_groups(table: Table, args: argparse.Namespace) -> list[Group]:
    """Each group as if it had a file to itself. One that cannot be fitted harms no other."""
    request, groups = read_request(table, args), []
    for label, rows, own in tqdm(_split(table), disable=None, leave=False, delay=1, unit="group"):
        try:
            groups.append(Group(label, rows, own, _analyse(own, request), None))
        except ValueError as error:
            groups.append(Group(label, rows, own, None, str(error)))
    if not any(group.analysis for group in groups):
        raise ValueError(f"no group can be fitted. For {groups[0].label!r}: {groups[0].error}")
    return groups


def _split(table: Table) -> list[tuple[str, np.ndarray, Table]]:
    """Each label, the indices of its rows, and a table of them."""
    assert table.grouping is not None
    account, grouping, parts = table.account, table.grouping, []
    by_label = find_groups(np.ma.masked_less(grouping.codes, 0), len(grouping.codes))
    is_used, is_skipped = (np.isin(grouping.lines, own) for own in (account.used, account.skipped))
    place = np.cumsum(is_used) - 1
    for label, own in zip(
        grouping.texts, np.split(by_label.rows, by_label.sizes.cumsum()), strict=False
    ):
        rows, skipped = place[own[is_used[own]]], grouping.lines[own[is_skipped[own]]]
        part = table._replace(
            xs=[x._replace(values=x.values[rows]) for x in table.xs],
            y=table.y[rows],
            sigma=None if table.sigma is None else table.sigma[rows],
            grouping=None,
            account=account._replace(used=account.used[rows], skipped=skipped),
        )
        if len(rows) or len(skipped):  # or its only row was a total
            parts.append((label, rows, part))
    return parts


def _analyse(table: Table, request: Request) -> Analysis:
    args, model, variables = request.args, request.model, request.variables
    xs = {
        x.name: np.asarray(as_x(x.values, own).values)
        for x, own in zip(table.xs, variables, strict=True)
    }
    points = as_points(xs, table.y, table.sigma)
    choice = model.choose(points)
    outliers = find_outliers(points, model, choice.terms)
    clean_points = points.without(outliers)
    clean_choice = model.choose(clean_points) if len(outliers) else choice
    if args.robust:
        choice = clean_choice

    fit = model.fit(points, choice.terms, args.robust, args.absolute_sigma)
    fit = jp.Fit(fit._summary, fit._settings._replace(variables=variables))  # which takes dates
    clean_fit = model.fit(clean_points, clean_choice.terms) if len(outliers) or args.robust else fit
    return Analysis(
        table=table,
        comparison=choice.comparison,
        fit=fit,
        outliers=outliers,
        clean_degree=clean_fit.degree,
        correlation=residual_correlation(clean_points, clean_fit),
        lack_of_fit=lack_of_fit(clean_points, clean_fit),
        predictions=[_predict(fit, *own) for own in zip(args.predict, request.at, strict=True)],
        inversions=[_invert(fit, level, request) for level in request.levels],
    )


def _predict(fit: jp.Fit, given: str, point: list[float]) -> Prediction:
    x = dict(zip(fit.variables, point, strict=True)) if point[1:] else point[0]
    lower, upper = map(float, fit.interval(x, kind="prediction"))
    least, greatest = np.transpose(fit.domain)
    outside = bool(np.any((np.array(point) < least) | (greatest < np.array(point))))
    return Prediction(given, x, float(fit(x)), lower, upper, outside)


def _invert(fit: jp.Fit, y: float, request: Request) -> Inversion:
    """Among groups, one that has no single crossing gets NaN."""
    if request.args.by is not None:
        return Inversion(
            y, jp.Inverse._make(x[0] for x in fit.invert([y], between=request.between))
        )
    try:
        return Inversion(y, fit.invert(y, between=request.between))
    except ValueError as error:
        cause = str(error).replace("between=(low, high)", "--between LOW HIGH")
        raise ValueError(f"--invert: {cause}") from None
