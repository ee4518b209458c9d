"""Choose a degree for two columns of a file, fit it, and report."""

import math
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

import jaxpoly as jp
from jaxpoly import _equation
from jaxpoly._command import as_json
from jaxpoly._tables.dates import read_date
from jaxpoly._tables.table import Table, read_table
from jaxpoly._text.numbers import with_error
from jaxpoly.csvfit._options import parse, reading_options

USUAL_MAX_DEGREE = 10
MOST_LINES_SHOWN = 20


class Analysis(NamedTuple):
    table: Table
    validation: jp.CrossValidation | None
    fit: jp.Fit
    predictions: list[dict[str, Any]]


def main(argv: list[str]) -> None:
    args = parse(argv)
    table = read_table(args.file, args.x, args.y, args.sigma, reading_options(args))
    if table.dates:
        table = table._replace(x=_days(table.x, table))
    at = np.array([_abscissa(text, table) for text in args.predict])
    model = {"sigma": table.sigma, "intercept": args.intercept}
    degree, validation = args.degree, None
    if degree is None:
        usual = min(USUAL_MAX_DEGREE, max(np.unique(table.x).size - 2, 0))
        most = usual if args.max_degree is None else args.max_degree
        validation = jp.cross_validate(table.x, table.y, most, **model)
        degree = validation.best
    fit = jp.fit(table.x, table.y, degree, **model)
    columns = (args.predict, at, fit(at), *fit.interval(at, kind="prediction")) if at.size else ()
    keys = "given", "x", "y", "lower", "upper"
    predictions = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]

    analysis = Analysis(table, validation, fit, predictions)
    print(_json(analysis) if args.json else _text(analysis))
    if args.plot:
        from jaxpoly import plot

        plot.fit(fit, table.x, table.y, validation, (_x_name(table), table.names[1])).savefig(
            args.plot
        )


def _epoch(table: Table) -> np.datetime64:
    return table.dates.moments.min().astype("datetime64[D]")


def _days(moments: np.ndarray, table: Table) -> np.ndarray:
    return (moments - _epoch(table)) / np.timedelta64(1, "D")


def _abscissa(text: str, table: Table) -> float:
    if table.dates and (moment := read_date(text, table.dates.reading)) is not None:
        return _days(moment, table)
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError(f"--predict: {text!r} is not a number" + " or a date" * bool(table.dates))


def _x_name(table: Table) -> str:
    return table.names[0] + (f" in days since {_epoch(table)}" if table.dates else "")


def _still_falling(validation: jp.CrossValidation | None) -> bool:
    """Whether the least error is at the highest degree tried, and is more than rounding."""
    if validation is None:
        return False
    return bool(
        validation.mse.argmin() == len(validation.mse) - 1
        and validation.mse[-1] > 1e-24 * validation.mse[0]
    )


def _json(analysis: Analysis) -> str:
    table, validation, fit, predictions = analysis
    origin, unit, coef, stderr = _equation.equation(fit)
    return as_json(
        {
            "degree": fit.degree,
            **{name: getattr(fit, name) for name in ("coef", "stderr", "residual_sd", "dof")},
            "equation": {
                "origin": origin,
                "unit": unit,
                "coef": list(map(float, coef)),
                "stderr": stderr,
            },
            "columns": dict(zip(("x", "y", "sigma"), table.names, strict=False)),
            "x_unit": table.dates and f"days since {_epoch(table)}",
            "rows_used": len(table.x),
            "rows_skipped": len(table.account.skipped.tolist()),
            "skipped_lines": table.account.skipped.tolist(),
            "footer_lines": table.account.footer.tolist(),
            "cv": validation and dict(zip(validation._fields[:3], validation, strict=False)),
            "still_falling": _still_falling(validation),
            "predictions": predictions,
        }
    )


def _text(analysis: Analysis) -> str:
    table, validation, fit, predictions = analysis
    skipped, footer = table.account.skipped.tolist(), table.account.footer.tolist()
    account = f"{len(table.x):,} rows used, {len(skipped):,} skipped"
    account += f" for a missing value ({_lines(skipped)})" if skipped else ""
    account += f"; a footer is left out ({_lines(footer)})" if footer else ""
    weighted = f", weighted by {table.names[-1]}" * (table.sigma is not None)
    parts = [f"{table.names[1]} against {_x_name(table)}{weighted}\n{account}"]
    if validation is not None:
        rows = [
            (
                degree,
                with_error(mse, se) if mse < math.inf else "cannot be validated",
                "<- chosen" * int(degree == fit.degree),
            )
            for degree, mse, se in zip(*validation[:3], strict=True)
        ]
        parts.append(tabulate(rows, ["degree", "leave-one-out mse", ""], disable_numparse=True))
        parts.append(
            f"Degree {fit.degree} is the lowest within one standard error of the least error."
        )
        if _still_falling(validation):
            parts[-1] += (
                f"\nThe error is still falling at degree {len(rows) - 1}, the highest tried"
            )
            parts[-1] += ": see --max-degree."
    parts.append(_equation.describe(fit, _x_name(table), table.names[1]))
    if predictions:
        headers = [table.names[0], table.names[1], "95% prediction interval", ""]
        parts.append(
            tabulate([_prediction(p, table) for p in predictions], headers, disable_numparse=True)
        )
    return "\n\n".join(parts)


def _prediction(row: dict[str, Any], table: Table) -> list[str]:
    """Digits down to the third of the interval's width."""
    width, size = row["upper"] - row["lower"], max(abs(row["lower"]), abs(row["upper"]))
    digits = min(3 + math.ceil(math.log10(size / width)), 15) if 0 < width < math.inf else 10
    interval = (
        "unknown"
        if math.isnan(width)
        else f"{row['lower']:.{digits}g} to {row['upper']:.{digits}g}"
    )
    outside = not table.x.min() <= row["x"] <= table.x.max()
    return [row["given"], f"{row['y']:.{digits}g}", interval, "outside the data" * outside]


def _lines(numbers: list[int]) -> str:
    shown = ", ".join(map(str, numbers[:MOST_LINES_SHOWN]))
    more = " and more, which --json lists" * (len(numbers) > MOST_LINES_SHOWN)
    return f"line{'s' * (len(numbers) > 1)} {shown}{more}"
