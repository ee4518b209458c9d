"""An analysis as text."""

import math

import numpy as np
lazy from tabulate import tabulate

from jaxpoly._fitting.selection import Comparison
from jaxpoly._solver.leave_one_out import Scores
from jaxpoly._text.numbers import between, exactly, significant, with_error
from jaxpoly._types import Array
from jaxpoly.csvfit._analysis import Analysis, Inversion

MOST_LINES_SHOWN = 20


def as_text(analysis: Analysis) -> str:
    table, fit = analysis.table, analysis.fit
    weighted = "" if table.sigma is None else f", weighted by {table.names[2]}"
    parts = [f"{table.names[1]} against {x_name(analysis)}{weighted}\n{_account(analysis)}"]
    if analysis.comparison:
        parts += [_degrees(analysis.comparison), _why(analysis, analysis.comparison)]
    parts.append(fit._describe([x_name(analysis)], table.names[1]))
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
        parts.append(_table(rows, [*table.names[:2], "95% prediction interval", ""]))
    if analysis.inversions:
        rows = [_inversion(inversion) for inversion in analysis.inversions]
        found = table.names[0] if table.dates else x_name(analysis)
        parts.append(_table(rows, [table.names[1], found, "95% interval"]))
    return "\n\n".join(parts)


def x_unit(analysis: Analysis) -> str | None:
    """What x is counted from, if not from zero."""
    table = analysis.table
    if table.dates:
        return f"days since {analysis.fit.epoch}{' UTC' if table.dates.in_utc else ''}"
    return f"steps from {table.origin}" if table.origin else None


def x_name(analysis: Analysis) -> str:
    name, unit = analysis.table.names[0], x_unit(analysis)
    return f"{name} in {unit}" if unit else name


def is_still_falling(comparison: Comparison | None) -> bool:
    """Whether the least error is at the highest degree tried, and is more than rounding."""
    if comparison is None:
        return False
    mse = comparison.validation.mse
    return bool(mse.argmin() == len(mse) - 1 and not comparison.by_point.exact)


def _account(analysis: Analysis) -> str:
    account = analysis.table.account
    rows = "row" if len(account.used) == 1 else "rows"
    parts = [f"{len(account.used):,} {rows} used, {len(account.skipped):,} skipped"]
    if len(account.skipped):
        parts[0] += f" for a missing value ({_lines(account.skipped)})"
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
