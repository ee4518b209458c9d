"""The chosen columns of a table, as numbers, with an account of every row."""

import shlex
from typing import NamedTuple

import numpy as np

from jaxpoly._tables import markers
from jaxpoly._tables.body import Account, find_body
from jaxpoly._tables.cells import Column, Kind, is_missing, kinds, signs_among
from jaxpoly._tables.dates import Dates, check_resolution, read_dates
from jaxpoly._tables.fields import choose_fields
from jaxpoly._tables.layout import find_layout
from jaxpoly._tables.numbers import exact_origin, read_numbers
from jaxpoly._tables.options import Options
from jaxpoly._tables.sample import Sample
from jaxpoly._tables.source import read_source
from jaxpoly._tables.text import sort_lines
from jaxpoly._tables.totals import unlabelled_total


class Table(NamedTuple):
    names: list[str]  # of x, y and perhaps sigma
    x: np.ndarray  # numbers less `origin`, or datetime64
    y: np.ndarray
    sigma: np.ndarray | None
    origin: int  # zero, unless x has more digits than a float holds
    dates: Dates | None  # how they were read, if x holds them
    header_line: int | None
    account: Account


def read_table(
    file: str, x: str | None, y: str | None, sigma: str | None, options: Options
) -> Table:
    """Read two or three columns. Whatever cannot be read for certain raises `ValueError`."""
    text = sort_lines(read_source(file, options), options)
    x, y, sigma = (
        name and (name.strip(signs_among(options.strip)) or name) for name in (x, y, sigma)
    )
    layout = find_layout(text, [name for name in (x, y, sigma) if name is not None], options)
    fields = choose_fields(layout.fields, layout.shape, layout.first_rows, [x, y, sigma])
    names = [field.name for field in fields]
    rows, account = find_body(text, layout, [field.positions[0] for field in fields], options)

    columns = [field.read(rows) for field in fields]
    xs, dates = _read_column(columns[0], options.dates, layout.sample, options)
    values = [xs, *(_read_column(c, "none", layout.sample, options)[0] for c in columns[1:])]
    is_used = ~np.any([np.isnan(column) for column in values], axis=0)
    account = account._replace(skipped=rows.lines[~is_used])
    total = None
    if options.finds_totals and not dates:
        total = unlabelled_total(rows, xs, values[1], layout, options)
    if total is not None and is_used[total]:
        is_used[total] = False
        account = account._replace(totals=np.union1d(account.totals, rows.lines[total]))
    if not is_used.any():
        empty = [name for name, found in zip(names, values, strict=True) if np.isnan(found).all()]
        where = f"column {empty[0]!r}" if empty else f"each of {', '.join(map(repr, names))}"
        raise ValueError(f"no row has a value in {where}")

    columns, values = [c.take(is_used) for c in columns], [v[is_used] for v in values]
    markers.refuse_suspects(columns, values, options.missing)
    if sigma is not None:
        _check_sigma(columns[2], values[2])
    origin, xs = (0, values[0]) if dates else exact_origin(columns[0], values[0])
    return Table(
        names=names,
        x=xs,
        y=values[1],
        sigma=None if sigma is None else values[2],
        origin=origin,
        dates=dates,
        header_line=layout.names.line if layout.names else None,
        account=account._replace(used=rows.lines[is_used]),
    )


def _read_column(
    column: Column, reading: str | None, sample: Sample, options: Options
) -> tuple[np.ndarray, Dates | None]:
    """A value for each row, which is NaN or NaT where it is missing."""
    is_not_gap = ~is_missing(column.cells, options.missing)
    if "any" in options.missing:
        is_not_gap &= kinds(column.cells, options) == Kind.VALUE
    present = column.take(is_not_gap)
    if is_not_gap.any() and (dates := read_dates(present, reading)):
        check_resolution(present, dates.moments)
        moments = np.full(len(is_not_gap), np.datetime64("NaT", "us"))
        moments[is_not_gap] = dates.moments
        return moments, dates
    numbers = np.full(len(is_not_gap), np.nan)
    numbers[is_not_gap] = read_numbers(present, options.decimal, sample)
    numbers[np.isin(numbers, markers.as_numbers(options.missing))] = np.nan
    return numbers, None


def _check_sigma(column: Column, sigma: np.ndarray) -> None:
    if sigma.min() <= 0:
        index = sigma.argmin()
        raise ValueError(
            f"line {column.lines[index]}: sigma, in column {column.name!r}, must be positive. If "
            f"it marks a gap in any column, give --missing {shlex.quote(column.cell(index))}"
        )
