"""The chosen columns of a table, as numbers, with an account of every row."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from jaxpoly._tables import cells as _cells
from jaxpoly._tables import dates as _dates
from jaxpoly._tables import rows as _rows
from jaxpoly._tables.layout import Layout, layout, too_wide, trimmed

_SUMMARY = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|count|min|max"
    r"|mean|average|avg|mittelwert|median|std|stdev|sd):?",
    re.IGNORECASE,
)


class Table(NamedTuple):
    names: list[str]  # of x, y and perhaps sigma
    x: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None
    skipped_lines: list[int]  # for a missing value
    footer_lines: list[int]
    calendar: _dates.Calendar | None  # if x held dates


def read_table(
    file: str,
    x: str | None = None,
    y: str | None = None,
    sigma: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Table:
    """Read two or three columns. Whatever cannot be read for certain raises `ValueError`."""
    text = _rows.read_lines(file)
    shape = layout(text)
    positions = _positions(shape, x, y, sigma)
    names = [shape.name(position) for position in positions]
    footer = _footer(text, shape, positions)
    lines, columns = _columns(text[: footer[0] - 1] if footer else text, shape, positions)

    gaps = np.any([list(map(_cells.is_missing, column)) for column in columns], axis=0)
    if gaps.all():
        raise ValueError(f"no row has a value in each of the columns {', '.join(map(repr, names))}")
    skipped, lines = (list(itertools.compress(lines, which)) for which in (gaps, ~gaps))
    columns = [list(itertools.compress(column, ~gaps)) for column in columns]

    def numbers(k: int) -> np.ndarray:
        return _cells.numbers(columns[k], lines, names[k], decimal, shape.decimal_hint)

    xs, calendar = _dates.as_days(columns[0], lines, date_order) or (numbers(0), None)
    sigmas = None if sigma is None else numbers(2)
    if sigmas is not None and sigmas.min() <= 0:
        raise ValueError(
            f"line {lines[sigmas.argmin()]}: sigma, in column {names[2]!r}, must be positive"
        )
    return Table(names, xs, numbers(1), sigmas, skipped, footer, calendar)


def _positions(shape: Layout, *wanted: str | None) -> list[int]:
    found = [None if name is None else shape.find(name) for name in wanted]
    spare = [position for position in shape.names if position not in found]
    if len(shape.names) < 2:
        raise ValueError(f"a fit needs two columns, and the file has one: {shape.listing()}")
    if None in found[:2] and len(spare) != found[:2].count(None):
        raise ValueError(f"choose the columns with --x and --y, from: {shape.listing()}")
    found[:2] = [spare.pop(0) if position is None else position for position in found[:2]]
    return [position for position in found if position is not None]


def _footer(text: list[str], shape: Layout, positions: list[int]) -> list[int]:
    """The last lines, as far back as they are notes or totals."""
    footer: list[int] = []
    for number in range(len(text), shape.first_line, -1):
        line = text[number - 1]
        cells = trimmed(_rows.split(line, shape.separator))
        if not cells or _rows.COMMENT.match(line):
            continue
        first = _cells.tidy(next(filter(None, cells)))
        if _cells.is_value(first) or _cells.is_missing(first) or line.count('"') % 2:
            break
        used = [_cells.tidy(cells[k]) for k in positions if k < len(cells)]
        has_data = any(map(_cells.is_value, used)) or (
            len(cells) > 1 and all(map(_cells.is_missing, used)) and 0 not in positions
        )
        # Words where x belongs make a note, unless a number stands among them, as in "ca. 3".
        is_note = 0 in positions and not re.search(r"(?<![^\W_])\d", first)
        if has_data and not is_note and not _SUMMARY.fullmatch(first):
            break
        footer.append(number)
    return footer[::-1]


def _columns(
    text: list[str], shape: Layout, positions: list[int]
) -> tuple[list[int], list[list[str]]]:
    """The line of each row of data, and the tidy cells of each chosen column."""
    lines: list[int] = []
    columns: list[list[str]] = [[] for _ in positions]
    first_line, width = shape.first_line, shape.width
    pairs = list(zip(columns, positions, strict=True))
    for number, cells in _rows.rows(text, shape.separator):
        if number < first_line:
            continue
        if len(cells) != width or not cells[0].strip():
            if not (cells := trimmed(cells)):
                continue
            cells = _fitted(number, cells, shape)
        lines.append(number)
        for column, position in pairs:
            column.append(cells[position])
    return lines, [list(map(_cells.tidy, column)) for column in columns]


def _fitted(line: int, cells: list[str], shape: Layout) -> list[str]:
    """A row of another width, if it is clear which cell belongs to which column."""
    width = shape.width
    if len(cells) > width:  # only a remark may follow the last number
        last, extra = cells[width - 1 : width + 1]
        if not _cells.is_value(last) or extra[:1].isdigit() or _cells.is_value(extra):
            raise ValueError(too_wide(line, len(cells), width, shape.separator))
    elif shape.separator == " " and 1 < len(cells) < width:
        raise ValueError(
            f"line {line} has {len(cells)} of {width} cells, and spaces do not show which is "
            "missing: write NA there"
        )
    elif len(cells) == 1 < width and not (_cells.is_value(cells[0]) or _cells.is_missing(cells[0])):
        raise ValueError(
            f"line {line}: {cells[0][:40]!r} is not a row of the table: start it with #"
        )
    return cells + [""] * (width - len(cells))
