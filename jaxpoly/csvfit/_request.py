"""The options that can only be read once the table is: degrees by name, and values of x."""

import argparse
import shlex
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

import numpy as np

from jaxpoly._fitting.predictors import Variable, as_x, read_x
from jaxpoly._fitting.terms import Degree, listed
from jaxpoly._tables.dates import read_date
from jaxpoly._tables.fields import Field, search
from jaxpoly._tables.table import Predictor, Table
from jaxpoly.csvfit._model import Model


class Request(NamedTuple):
    """What the options ask of every group."""

    args: argparse.Namespace
    variables: tuple[Variable, ...]  # all groups count days from the same date
    model: Model
    at: list[list[float]]  # for each --predict, the value of each variable
    levels: list[float]
    between: list[float] | None


def read_request(table: Table, args: argparse.Namespace) -> Request:
    names = [x.name for x in table.xs]
    variables = tuple(read_x(x.name if names[1:] else None, x.values, True)[0] for x in table.xs)
    terms: Degree | None = args.powers or None
    if args.degree:
        terms = dict(zip(names, args.degree, strict=True)) if args.degree[1:] else args.degree[0]
    at = [
        [_read_x("--predict", *own) for own in zip(parts, table.xs, variables, strict=True)]
        for parts in (_split_point(text, names) for text in args.predict)
    ]
    between = [_read_x("--between", text, table.xs[0], variables[0]) for text in args.between or ()]
    return Request(
        args=args,
        variables=variables,
        model=Model(terms, args.max_degree, args.intercept, args.interactions),
        at=at,
        levels=[float(_read_number("--invert", text)) for text in args.invert],
        between=between or None,
    )


def _split_point(text: str, names: list[str]) -> list[str]:
    """The text for each variable, from `2.5,25` in their order or from `T=25,p=2.5`."""
    if len(names) == 1:
        return [text]
    parts = [part.rpartition("=") for part in text.split(",")]
    fields = [Field(name, [j], True, []) for j, name in enumerate(names)]
    found = [
        search(fields, name) if name else fields[k : k + 1] for k, (name, _, _) in enumerate(parts)
    ]
    places = [own[0].positions[0] if len(own) == 1 else -1 for own in found]
    if sorted(places) != list(range(len(names))):
        raise ValueError(
            f"--predict: {text!r} must have one value for each of {listed(names)}, joined by "
            f"commas in that order, or each after its name as in {shlex.quote(names[0] + '=1')}"
        )
    return [parts[places.index(j)][2].strip() for j in range(len(names))]


def _read_x(option: str, text: str, column: Predictor, variable: Variable) -> float:
    """An x as the user typed it, in the fit's own variable."""
    if column.dates and (moment := read_date(text, column.dates.reading)) is not None:
        return float(as_x(moment, variable).values)
    kind = "a number or a date" if column.dates else "a number"
    return float(_read_number(option, text, kind) - column.origin)


def _read_number(option: str, text: str, kind: str = "a number") -> Decimal:
    """With all its digits, which matter until an origin is taken off."""
    try:
        if np.isfinite(float(number := Decimal(text))):
            return number
    except InvalidOperation, ValueError:
        pass
    raise ValueError(f"{option}: {text!r} is not {kind}")
