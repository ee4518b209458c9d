"""Rows with more or fewer cells than the table has columns."""

import re

import numpy as np

from jaxpoly._tables import arrow
from jaxpoly._tables.cells import Kind, kinds
from jaxpoly._tables.layout import Layout
from jaxpoly._tables.options import Options, other_cures
from jaxpoly._tables.rows import SPACES, Lines, Rows


def check_widths(rows: Rows, lines: Lines, layout: Layout, options: Options) -> None:
    """Refuse a row of another width, unless it is clear which cell belongs to which column."""
    if (rows.widths > layout.width).any():
        _check_wide(rows.take(rows.widths > layout.width), layout, options)
    if layout.sample.separator != SPACES:
        return
    short = rows.take((rows.widths > 1) & (rows.widths <= layout.shape.numeric[-1]))
    if len(short.lines) and not (short.lines[0] == rows.lines[-1] and _stops_early(rows, lines)):
        raise ValueError(
            f"line {short.lines[0]} has {short.widths[0]} of {layout.width} cells, and spaces do "
            f"not show which is missing: write NA there, or {other_cures(short.lines)}"
        )


def _check_wide(rows: Rows, layout: Layout, options: Options) -> None:
    """Only a remark may follow the last column."""
    width, numeric, separator = layout.width, layout.shape.numeric, layout.sample.separator
    is_shifted = arrow.matches(rows.column(width), r"[-+.]?\d.*")
    if width - 1 not in numeric:  # the remark may have started in the last column
        last = kinds(rows.column(width - 1), options)
        is_pushed_on = (last == Kind.VALUE) & ~arrow.equals(rows.column(width), "")
        is_shifted = (last != Kind.WORDS) & (is_shifted | is_pushed_on)
    if separator == SPACES:  # a label of two words pushes its second among the values
        for position in numeric:
            is_shifted = is_shifted | (kinds(rows.column(position), options) == Kind.WORDS)
    if is_shifted.any():
        shifted, cure = rows.take(is_shifted), "check its --separator"
        if separator == ",":
            cure = "put quotes around a cell with a decimal comma or a thousands comma"
        raise ValueError(
            f"line {shifted.lines[0]} has {shifted.widths[0]} cells, but the table has {width} "
            f"columns: {cure}, or {other_cures(shifted.lines)}"
        )


def _stops_early(rows: Rows, lines: Lines) -> bool:
    """Whether the last row lines up with the start of the one above, as a year in progress does."""
    last_two = arrow.take(lines.text, np.searchsorted(lines.numbers, rows.lines[-2:])).to_pylist()
    ends = [[cell.end() for cell in re.finditer(r"\S+", line)] for line in last_two]
    return "  " in last_two[0] and ends[0][: len(ends[-1])] == ends[-1]
