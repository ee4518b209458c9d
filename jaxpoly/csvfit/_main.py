"""Choose a degree for two columns of a file, fit it, and report."""

import argparse
import math
import os
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

import jaxpoly as jp
from jaxpoly import _equation
from jaxpoly._checks import MAX_DEGREE, whole_number
from jaxpoly._command import Parser, as_json
from jaxpoly._tables.dates import is_date
from jaxpoly._tables.table import Table, read_table
from jaxpoly._text.numbers import with_error

USUAL_MAX_DEGREE = 10
MOST_LINES_SHOWN = 20

DESCRIPTION = """\
Fit a polynomial to two columns of a table. The degree is chosen by leave-one-out cross-validation:
the lowest whose error is within one standard error of the least."""

EXAMPLES = """\
examples:
  %(prog)s examples/thermistor.csv --predict 37 --plot fit.png
  %(prog)s cars.csv --x horsepower --y mpg --degree 2 --json"""


class Analysis(NamedTuple):
    table: Table
    validation: jp.CrossValidation | None
    fit: jp.Fit
    predictions: list[dict[str, Any]]


def main(argv: list[str]) -> None:
    args = _options(argv)
    mark = {"comma": ",", "point": ".", None: None}[args.decimal]
    table = read_table(args.file, args.x, args.y, args.sigma, mark, args.dates)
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


def _options(argv: list[str]) -> argparse.Namespace:
    parser = Parser("csvfit", DESCRIPTION, EXAMPLES)
    add = parser.add_argument
    add("file", metavar="FILE", help="a table as text, or - for standard input")
    add("--x", metavar="COLUMN", help="a name, or a number from 1 (default: the first of two)")
    add("--y", metavar="COLUMN", help="likewise (default: the second of two)")
    add("--sigma", metavar="COLUMN", help="the error bar of each y; only their ratios count")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--degree", type=int, metavar="N", help="fit this degree, without cross-validation")
    either("--max-degree", type=int, metavar="N", help="the highest to try (default: up to 10)")
    add("--no-intercept", dest="intercept", action="store_false", help="fit through the origin")
    add("--predict", nargs="+", default=[], metavar="X", help="with 95%% prediction intervals")
    add("--decimal", choices=["point", "comma"], help="the decimal mark, if the file is ambiguous")
    add("--dates", choices=["dmy", "mdy"], help="the order of day and month, if it is ambiguous")
    parser.add_outputs("draw the fit, the residuals and the cross-validation curve")
    args = parser.parse_args(argv)
    for name, degree in ("--degree", args.degree), ("--max-degree", args.max_degree):
        whole_number(name, degree or 0, 0, MAX_DEGREE)
    if (
        args.plot
        and args.plot.exists()
        and os.path.exists(args.file)
        and args.plot.samefile(args.file)
    ):
        raise ValueError("--plot names the file of data, which it would overwrite")
    return args


def _abscissa(text: str, table: Table) -> float:
    if table.calendar and is_date(text):
        return table.calendar.days(text)
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError(f"--predict: {text!r} is not a number" + " or a date" * bool(table.calendar))


def _x_name(table: Table) -> str:
    return table.names[0] + (f" in {table.calendar.unit}" if table.calendar else "")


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
            "x_unit": table.calendar and table.calendar.unit,
            "rows_used": len(table.x),
            "rows_skipped": len(table.skipped_lines),
            "skipped_lines": table.skipped_lines,
            "footer_lines": table.footer_lines,
            "cv": validation and dict(zip(validation._fields[:3], validation, strict=False)),
            "still_falling": _still_falling(validation),
            "predictions": predictions,
        }
    )


def _text(analysis: Analysis) -> str:
    table, validation, fit, predictions = analysis
    account = f"{len(table.x):,} rows used, {len(table.skipped_lines):,} skipped"
    account += f" for a missing value ({_lines(table.skipped_lines)})" * bool(table.skipped_lines)
    account += f"; a footer is left out ({_lines(table.footer_lines)})" * bool(table.footer_lines)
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
