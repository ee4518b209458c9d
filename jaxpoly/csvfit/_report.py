"""An analysis as text."""

import math

import numpy as np
lazy from tabulate import tabulate

from jaxpoly._fitting.fitted import Fit
from jaxpoly._fitting.predictors import Variable
from jaxpoly._fitting.selection import Comparison
from jaxpoly._solver.leave_one_out import Scores
from jaxpoly._tables.body import Account
from jaxpoly._tables.table import Predictor, Table
from jaxpoly._text.numbers import between, exactly, significant, with_error
from jaxpoly._types import Array
from jaxpoly.csvfit._analysis import Analysis, Group, Inversion

MOST_LINES_SHOWN = 20


def as_text(analysis: Analysis) -> str:
    table = analysis.table
    return f"{_title(table, analysis.fit)}\n{_account(table.account)}\n\n{_findings(analysis)}"


def groups_as_text(table: Table, groups: list[Group]) -> str:
    assert table.grouping is not None
    by, fitted = table.grouping.name, [group.analysis for group in groups if group.analysis]
    title = f"{_title(table, fitted[0].fit)}, for each {by}"
    parts = [
        f"{title}\n{_account(table.account)}\n{len(fitted):,} of {len(groups):,} groups fitted"
    ]
    for group in groups:
        heading = f"{by} = {group.label}: {_rows_used(group.table.account)}"
        found = _findings(group.analysis) if group.analysis else f"Not fitted: {group.error}."
        parts.append(f"{heading}\n{'=' * min(len(heading), 100)}\n\n{found}")
    return "\n\n".join(parts)


def _title(table: Table, fit: Fit) -> str:
    weighted = "" if table.sigma is None else f", weighted by {table.sigma_name}"
    return f"{table.y_name} against {', '.join(x_names(table, fit))}{weighted}"


def _findings(analysis: Analysis) -> str:
    table, fit, parts = analysis.table, analysis.fit, []
    if analysis.comparison:
        parts += [_degrees(analysis.comparison), _why(analysis, analysis.comparison)]
    parts.append(fit._describe(x_names(table, fit), table.y_name))
    if len(analysis.outliers):
        parts.append(_outliers(analysis))
    if analysis.lack_of_fit is not None:
        parts.append(
            "The curve does not fit: rows at the same x agree with each other better than with it "
            f"(p = {significant(analysis.lack_of_fit, 2)}).\n"
            "Either the curve has the wrong shape, or those rows share an error. "
            "The intervals allow for neither."
        )
    elif analysis.correlation is not None:
        size = significant(analysis.correlation, 2)
        parts.append(
            f"The residuals are correlated in x ({size} between neighbours), "
            "so the errors and intervals are too narrow.\n"
            "Either the rows are not independent, or the curve has the wrong shape."
        )
    if analysis.predictions:
        rows = [
            [p.given, *between(p.y, p.lower, p.upper), "outside the data" if p.outside else ""]
            for p in analysis.predictions
        ]
        at = ",".join(x.name for x in table.xs)
        parts.append(_table(rows, [at, table.y_name, "95% prediction interval", ""]))
    if analysis.inversions:
        rows = [_inversion(inversion) for inversion in analysis.inversions]
        found = table.xs[0].name if table.xs[0].dates else x_names(table, fit)[0]
        parts.append(_table(rows, [table.y_name, found, "95% interval"]))
    return "\n\n".join(parts)


def x_units(table: Table, fit: Fit) -> list[str | None]:
    """What each x is counted from, if not from zero."""

    def unit(x: Predictor, variable: Variable) -> str | None:
        if x.dates:
            return f"days since {variable.epoch}{' UTC' if x.dates.in_utc else ''}"
        return f"steps from {x.origin}" if x.origin else None

    return list(map(unit, table.xs, fit._settings.variables, strict=True))


def x_names(table: Table, fit: Fit) -> list[str]:
    pairs = zip(table.xs, x_units(table, fit), strict=True)
    return [f"{x.name} in {unit}" if unit else x.name for x, unit in pairs]


def is_still_falling(comparison: Comparison | None) -> bool:
    """Whether the least error is at the highest degree tried, and is more than rounding."""
    if comparison is None:
        return False
    mse = comparison.validation.mse
    return bool(mse.argmin() == len(mse) - 1 and not comparison.by_point.exact)


def _rows_used(account: Account) -> str:
    rows = "row" if len(account.used) == 1 else "rows"
    text = f"{len(account.used):,} {rows} used, {len(account.skipped):,} skipped"
    return (
        f"{text} for a missing value ({_lines(account.skipped)})" if len(account.skipped) else text
    )


def _account(account: Account) -> str:
    parts = [_rows_used(account)]
    for what, lines in (
        ("a footer is left out", account.footer),
        ("totals are left out", account.totals),
        ("comments are left out", account.comments),
        ("other lines are left out", account.left_out),
    ):
        if len(lines):
            parts.append(f"{what} ({_lines(lines)})")
    return "; ".join(parts)


def _degrees(comparison: Comparison) -> str:
    validation, by_point, by_x = comparison
    headers = ["degree", "leave-one-out mse", "excess over the least"]
    columns = [
        list(map(str, validation.degrees)),
        [
            with_error(mse, error) if mse < math.inf else "cannot be validated"
            for mse, error in zip(validation.mse.tolist(), validation.mse_se.tolist(), strict=True)
        ],
        _excesses(by_point),
    ]
    if by_x is not None:
        headers.append("leaving each x out")
        columns.append(_excesses(by_x))
    columns.append(["<- chosen" if k == validation.best else "" for k in validation.degrees])
    return _table([list(row) for row in zip(*columns, strict=True)], [*headers, ""])


def _excesses(scores: Scores) -> list[str]:
    return [
        "least" if excess == 0 else with_error(excess, error) if excess < math.inf else ""
        for excess, error in zip(scores.excess.tolist(), scores.excess_se.tolist(), strict=True)
    ]


def _why(analysis: Analysis, comparison: Comparison) -> str:
    best, by_point = comparison.validation.best, comparison.by_point
    reason = "whose excess is within its own standard error"
    if by_point.exact:
        reason = "that meets the data to within rounding"
    elif best < by_point.best:
        reason += ", when all rows at one x are left out together"
    lines = [f"Degree {best} is the lowest {reason}."]
    if analysis.fit.robust and len(analysis.outliers):
        lines.append("The outliers below had no part in this choice.")
    if is_still_falling(comparison):
        highest = comparison.validation.degrees[-1]
        lines.append(
            f"The error is still falling at degree {highest}, the highest tried: see --max-degree."
        )
    return "\n".join(lines)


def _outliers(analysis: Analysis) -> str:
    lines = analysis.table.account.used[analysis.outliers]
    what, them = ("An outlier", "it") if len(lines) == 1 else ("Outliers", "them")
    text = f"{what}, far from the curve through the other rows: {_lines(lines)}."
    if analysis.clean_degree != analysis.fit.degree:
        text += f" Without {them}, the degree would be {analysis.clean_degree}."
    cure = f"--skip {' '.join(map(str, lines))}" if len(lines) <= MOST_LINES_SHOWN else "--skip"
    if analysis.fit.robust:
        return f"{text}\nTo leave {them} out altogether, give {cure}."
    return f"{text}\nTo leave {them} out, give {cure}. For less weight, give --robust."


def _inversion(inversion: Inversion) -> list[str]:
    x, lower, upper = inversion.found
    if np.isnan(np.asarray(x)):
        return [exactly(inversion.y), "no single crossing", ""]
    if x.dtype.kind != "M":
        return [exactly(inversion.y), *between(float(x), float(lower), float(upper))]
    moment, start, end = (as_iso(date) or "no bound" for date in inversion.found)
    return [exactly(inversion.y), moment, f"{start} to {end}"]


def as_iso(date: Array) -> str | None:
    """To the nearest second."""
    date = np.asarray(date)
    if np.isnat(date):
        return None
    return str((date + np.timedelta64(500, "ms")).astype("datetime64[s]"))


def _table(rows: list[list[str]], headers: list[str]) -> str:
    return tabulate(rows, headers, disable_numparse=True)


def _lines(numbers: np.ndarray) -> str:
    shown = ", ".join(map(str, numbers[:MOST_LINES_SHOWN]))
    more = " and more, which --json lists" if len(numbers) > MOST_LINES_SHOWN else ""
    return f"line {shown}" if len(numbers) == 1 else f"lines {shown}{more}"
