"""What a row of data looks like in this file."""

import collections
import re
from typing import NamedTuple

import numpy as np

from jaxpoly._tables import arrow
from jaxpoly._tables.cells import CLOCK, DAY, Kind
from jaxpoly._tables.rows import SPACES
from jaxpoly._tables.sample import Sample

LEAST_FILLED = 0.1  # of the rows; values in fewer are notes beside the table
RULE = r"[-=_*+:|,;~\s\"]*"  # a line drawn under the names, or dashes that say "no unit"


class Shape(NamedTuple):
    anchor: int  # the first row of the sample that has the commonest form
    is_data: np.ndarray  # for each row of the sample, whether it may be data
    width: int  # of the commonest form, less any empty cells at its end
    widest: int
    numeric: np.ndarray  # the positions that hold values
    filled: np.ndarray  # the positions that hold anything
    clock_parts: list[int]  # positions that a space has parted from the date before them


def find_shape(sample: Sample, has_header: bool) -> Shape:
    """Take the commonest form among the rows with values for that of the data."""
    counts = sample.values.sum(axis=1)
    if not counts.any():
        raise ValueError(
            "found no rows of numbers. If the file is a table of them, give --comments none, "
            "its --separator, --strip for signs beside the numbers, or its --encoding if that "
            "is not UTF-8"
        )
    forms = collections.defaultdict(list)
    for index, words in enumerate(sample.words):
        if counts[index] >= min(2, counts.max()):
            forms[sample.rows.widths[index], words.tobytes()].append(index)
    typical = max(forms.values(), key=lambda rows: (len(rows), counts[rows[0]]))
    anchor = typical[0]

    # Notes below the table must not outvote it, nor may rows of another form be overlooked.
    table = slice(anchor, typical[-1] + 1)
    values, words = sample.values[table].mean(axis=0), sample.words[table].mean(axis=0)
    mostly_values = (values > words) & (values > LEAST_FILLED)
    numeric = np.flatnonzero(mostly_values if mostly_values.any() else sample.values[anchor])
    is_data = _may_be_data(sample, numeric, anchor, has_header)
    below = is_data & (np.arange(len(is_data)) >= anchor) & (counts > 0)
    return Shape(
        anchor=anchor,
        is_data=is_data,
        width=int(max(sample.filled_widths[typical].max(), numeric[-1] + 1)),
        widest=sample.filled_widths[below].max(),
        numeric=numeric,
        filled=np.flatnonzero((sample.kinds[table] != Kind.EMPTY).any(axis=0)),
        clock_parts=_clock_parts(sample.rows.row(anchor)) if sample.separator == SPACES else [],
    )


def full_rows(sample: Sample, shape: Shape) -> np.ndarray:
    """Which rows of the sample are data, and reach the last column."""
    return shape.is_data & (sample.rows.widths >= shape.width) & sample.values.any(axis=1)


def _may_be_data(sample: Sample, numeric: np.ndarray, anchor: int, has_header: bool) -> np.ndarray:
    """A row with a gap or a slip in it counts too, so that it cannot pass for a title."""
    values, words = sample.values[:, numeric].sum(axis=1), sample.words[:, numeric].sum(axis=1)
    as_wide = sample.rows.widths == sample.rows.widths[anchor]
    starts_with_value = sample.values[:, numeric[0]] & (as_wide | (values > words))
    is_detail = arrow.matches(sample.lines.text, r"[^\d]*[:=].*")  # such as "Pixels: 2048"
    touches_next = np.diff(sample.lines.numbers, append=0) == 1
    has_slip = (values >= words) & ~is_detail & (touches_next | as_wide) & has_header
    is_data = ((words == 0) & ~(is_detail & ~as_wide)) | starts_with_value | has_slip
    is_data &= ~arrow.matches(sample.lines.text, RULE)
    is_data[anchor] = True
    return is_data


def _clock_parts(cells: list[str]) -> list[int]:
    parts: list[int] = []
    for position, (before, cell) in enumerate(zip(cells, cells[1:], strict=False), 1):
        is_clock = re.fullmatch(DAY, before, re.I) and re.fullmatch(CLOCK, cell, re.I)
        qualifies_clock = position - 1 in parts and re.fullmatch("[AP]M|UTC|GMT", cell)
        if is_clock or qualifies_clock:
            parts.append(position)
    return parts
