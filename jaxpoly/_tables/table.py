"""The chosen columns of a table, as numbers, with an account of every row."""

import shlex
from typing import NamedTuple

import numpy as np

from jaxpoly._tables import markers
from jaxpoly._tables.body import Account, find_body
from jaxpoly._tables.cells import Column, Kind, is_missing, kinds, signs_among
from jaxpoly._tables.dates import Dates, check_resolution, read_dates
from jaxpoly._tables.fields import Wanted, choose_fields
from jaxpoly._tables.labels import Grouping, read_labels
from jaxpoly._tables.layout import find_layout
from jaxpoly._tables.numbers import exact_origin, read_numbers
from jaxpoly._tables.options import Options
from jaxpoly._tables.sample import Sample
from jaxpoly._tables.source import read_source
from jaxpoly._tables.text import sort_lines
from jaxpoly._tables.totals import unlabelled_total


class Predictor(NamedTuple):
    """A column of x."""

    name: str
    values: np.ndarray  # numbers less `origin`, or datetime64
    origin: int  # zero, unless x has more digits than a float holds
    dates: Dates | None  # how they were read, if x holds them


class Table(NamedTuple):
    xs: list[Predictor]
    y: np.ndarray
    sigma: np.ndarray | None
    y_name: str
    sigma_name: str | None
    grouping: Grouping | None
    header_line: int | None
    account: Account


def read_table(file: str, wanted: Wanted, options: Options) -> Table:
    """Read the wanted columns. Whatever cannot be read for certain raises `ValueError`."""
    text = sort_lines(read_source(file, options), options)
    wanted = wanted.map(lambda name: name.strip(signs_among(options.strip)) or name)
    layout = find_layout(text, wanted.given(), options)
    fields = choose_fields(layout.fields, layout.shape, layout.first_rows, wanted)
    # Totals are recognised by the first x and by y, so those two lead.
    numeric = [fields.x[0], fields.y, *fields.x[1:], *filter(None, [fields.sigma])]
    rows, account = find_body(text, layout, [field.positions[0] for field in numeric], options)

    columns, x_places = [field.read(rows) for field in numeric], [0, *range(2, len(fields.x) + 1)]
    read = [
        _read_column(column, options.dates if k in x_places else "none", layout.sample, options)
        for k, column in enumerate(columns)
    ]
    values, dates = zip(*read, strict=True)
    grouping = fields.by and read_labels(fields.by.read(rows), options.missing)
    gaps = [*map(np.isnan, values), *([grouping.codes < 0] if grouping else [])]
    is_used = ~np.any(gaps, axis=0)
    account = account._replace(skipped=rows.lines[~is_used])
    total = None
    if options.finds_totals and not dates[0]:
        total = unlabelled_total(rows, values[0], values[1], layout, options)
    if total is not None and is_used[total]:
        is_used[total] = False
        account = account._replace(totals=np.union1d(account.totals, rows.lines[total]))
    if not is_used.any():
        names = [field.name for field in (*numeric, fields.by) if field]
        empty = [name for name, is_gap in zip(names, gaps, strict=True) if is_gap.all()]
        where = f"column {empty[0]!r}" if empty else f"each of {', '.join(map(repr, names))}"
        raise ValueError(f"no row has a value in {where}")

    columns, used = [c.take(is_used) for c in columns], [v[is_used] for v in values]
    markers.refuse_suspects(columns, used, options.missing)
    if fields.sigma:
        _check_sigma(columns[-1], used[-1])
    return Table(
        xs=[_as_predictor(columns[k], used[k], dates[k]) for k in x_places],
        y=used[1],
        sigma=used[-1] if fields.sigma else None,
        y_name=fields.y.name,
        sigma_name=fields.sigma and fields.sigma.name,
        grouping=grouping,
        header_line=layout.names.line if layout.names else None,
        account=account._replace(used=rows.lines[is_used]),
    )


def _as_predictor(column: Column, values: np.ndarray, dates: Dates | None) -> Predictor:
    origin, values = (0, values) if dates else exact_origin(column, values)
    return Predictor(column.name, values, origin, dates)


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
