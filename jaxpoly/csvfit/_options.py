"""The command line of csvfit."""

import argparse
import os
import re
import sys
from typing import Literal

from jaxpoly._command import Parser, output_path
from jaxpoly._runtime.checks import MAX_DEGREE, whole_number
from jaxpoly._tables.fields import Wanted
from jaxpoly._tables.options import DATE_ORDERS, Options

DESCRIPTION = """\
Fit a polynomial to columns of a table. The degree is chosen by leave-one-out cross-validation:
the lowest that predicts as well as the best, to within the standard error of their difference."""

EXAMPLES = """\
examples:
  %(prog)s examples/thermistor.csv --predict 37 --plot fit.png
  %(prog)s examples/thermistor.csv --invert 1.5 --save thermistor.npz
  %(prog)s cars.csv --x horsepower --y mpg --degree 2 --robust --json
  %(prog)s sensor.csv --x p --x T --y counts --predict p=2.5,T=25
  %(prog)s growth.csv --x day --y height --by plant --degree 2
  %(prog)s co2.txt --x 3 --y 4 --missing -99.99"""

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
DECIMAL_MARKS = {"point": ".", "comma": ","}


class _Once(argparse.Action):
    """Refuse an option that is given twice, where argparse would keep the last."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{option_string} is given twice, but a run makes one fit")
        setattr(namespace, self.dest, values)


def parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser("csvfit", DESCRIPTION, EXAMPLES)
    parser.add_argument(
        "file", metavar="FILE", help="a table as text, a workbook, or - for standard input"
    )
    _add_columns(parser)
    _add_model(parser)
    _add_results(parser)
    _add_reading(parser)
    args = parser.parse_args(argv)
    whole_number("--max-degree", args.max_degree or 0, 0, MAX_DEGREE)
    for name, powers in ("--degree", args.degree or []), ("--powers", args.powers):
        for power in powers:
            whole_number(name, power, 0, MAX_DEGREE)
    _check_variables(args)
    if 0 in args.powers and not args.intercept:
        raise ValueError(
            "power 0 is the intercept: leave it out of --powers, or drop --no-intercept"
        )
    if args.absolute_sigma and args.sigma is None:
        raise ValueError("--absolute-sigma needs a column of error bars: give --sigma")
    if args.between and not args.invert:
        raise ValueError("--between says where --invert looks: give --invert too")
    for name, path in ("--plot", args.plot), ("--save", args.save):
        if path and path.exists() and _is_the_data(os.stat(path), args.file):
            raise ValueError(f"{name} names the file of data, which it would overwrite")
    if args.plot and args.save and args.plot.resolve() == args.save.resolve():
        raise ValueError("--plot and --save name the same file")
    return args


def _check_variables(args: argparse.Namespace) -> None:
    count = max(len(args.x), 1)
    if args.degree and len(args.degree) not in (1, count):
        raise ValueError(f"--degree has {len(args.degree)} numbers: give one, or one for each --x")
    if count > 1 and args.powers:
        raise ValueError("--powers is for one --x: give each its own degree, as in --degree 3,1")
    if count > 1 and args.invert:
        raise ValueError(
            "--invert is for one --x: --save the fit, and in Python call fit.at(...).invert(y)"
        )


def wanted_columns(args: argparse.Namespace) -> Wanted:
    return Wanted(args.x, args.y, args.sigma, args.by)


def reading_options(args: argparse.Namespace) -> Options:
    return Options(
        header=args.header,
        missing=args.missing,
        comments=args.comments and [mark for mark in args.comments if mark not in ("none", "")],
        skip=args.skip,
        separator=args.separator,
        decimal=DECIMAL_MARKS.get(args.decimal),
        dates=args.dates,
        encoding=args.encoding,
        sheet=args.sheet,
        strip=args.strip,
    )


def _add_columns(parser: Parser) -> None:
    add = parser.add_argument_group("the columns").add_argument
    text = "a name, a number from 1, or two as in Date+Time (default: the first of two)"
    add(
        "--x",
        action="append",
        default=[],
        metavar="COLUMN",
        help=f"{text}; again for each variable",
    )
    for name, text in (
        ("--y", "likewise (default: the second of two)"),
        ("--sigma", "the error bar of each y"),
        ("--by", "labels of groups, each of which gets its own fit"),
    ):
        add(name, action=_Once, metavar="COLUMN", help=text)


def _add_model(parser: Parser) -> None:
    group = parser.add_argument_group("the fit")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    text = "fit this degree, without cross-validation; or one for each --x, as in 3,1"
    either("--degree", action=_Once, type=_degrees, metavar="N", help=text)
    text = "the highest to try (default: up to 10)"
    either("--max-degree", action=_Once, type=int, metavar="N", help=text)
    text = "fit these powers of x alone, as in 0 1 3"
    either("--powers", action="extend", nargs="+", default=[], type=int, metavar="P", help=text)
    add("--no-intercept", dest="intercept", action="store_false", help="fit through the origin")
    text = "fit no term that has more than one variable"
    add("--no-interactions", dest="interactions", action="store_false", help=text)
    add("--robust", action="store_true", help="give outliers less weight (Huber's estimate)")
    text = "take --sigma as the true size of the noise; by default only its ratios count"
    add("--absolute-sigma", action="store_true", help=text)


def _add_results(parser: Parser) -> None:
    add = parser.add_argument
    for name, metavar, text in (
        ("--predict", "X", "the y at each, with its 95%% prediction interval; 2.5,25 for two --x"),
        ("--invert", "Y", "the x at which each would be measured, with its 95%% interval"),
    ):
        add(name, action="extend", nargs="+", default=[], metavar=metavar, help=text)
    text = "where --invert looks for x (default: within the data)"
    add("--between", nargs=2, metavar=("LOW", "HIGH"), help=text)
    add("--save", action=_Once, type=output_path, metavar="FILE", help="the fit, for jaxpoly.load")
    parser.add_outputs("draw the fit, the residuals and the cross-validation curve")


def _add_reading(parser: Parser) -> None:
    add = parser.add_argument_group("where the file leaves doubt").add_argument
    add("--header", type=_header, metavar="LINE", help="the line that holds the names, or none")
    text = "marks of a missing value; any, for all text; none, if values such as -999 are data"
    add("--missing", action="extend", nargs="+", default=[], metavar="TEXT", help=text)
    text = "what comments start with, or none (default: # %% //)"
    add("--comments", action="extend", nargs="+", metavar="MARK", help=text)
    text = "lines to leave out, such as 7, 7-9 or 40-; with none, totals are fitted too"
    add("--skip", action="extend", nargs="+", type=_lines, metavar="LINES", help=text)
    text = "comma, semicolon, tab, space, or a character"
    add("--separator", type=_separator, metavar="MARK", help=text)
    add("--decimal", choices=DECIMAL_MARKS, help="the decimal mark")
    text = "dmy, mdy, ymd, a format such as %%d-%%b-%%y, or none for plain numbers"
    add("--dates", type=_dates, metavar="FORMAT", help=text)
    text = "take these off both ends of every cell, as '*#' for 8.1* and 7#"
    add("--strip", type=_strip, default="", metavar="CHARS", help=text)
    add("--encoding", metavar="NAME", help="such as cp932 or cp1251")
    add("--sheet", action=_Once, metavar="NAME", help="of a workbook")


def _degrees(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"invalid int value: {text!r}") from None


def _header(text: str) -> int | Literal["none"]:
    if text == "none":
        return "none"
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a line's number, from 1, nor none")
    return int(text)


def _lines(text: str) -> range:
    if text == "none":
        return range(0)
    if found := re.fullmatch(r"([1-9]\d{0,11})(?:-(\d{0,12}))?", text):
        last = found[1] if found[2] is None else found[2] or sys.maxsize - 1
        if span := range(int(found[1]), int(last) + 1):
            return span
    raise argparse.ArgumentTypeError(f"{text!r} is not a line or lines, such as 7, 7-9 or 40-")


def _separator(text: str) -> str:
    mark = SEPARATORS.get(text, text)
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
        raise argparse.ArgumentTypeError("give comma, semicolon, tab, space, or one ASCII sign")
    return mark


def _strip(text: str) -> str:
    if found := re.search(r"[-−\d.,]", text):
        raise argparse.ArgumentTypeError(f"taking {found[0]!r} off a number would change it")
    return text


def _dates(text: str) -> str:
    if text not in (*DATE_ORDERS, "none") and "%" not in text:
        raise argparse.ArgumentTypeError("give dmy, mdy, ymd, none, or a format such as %d-%b-%y")
    return text


def _is_the_data(output: os.stat_result, file: str) -> bool:
    try:
        return os.path.samestat(output, os.stat(sys.stdin.fileno() if file == "-" else file))
    except OSError:
        return False
