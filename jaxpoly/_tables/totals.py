"""Rows that sum up other rows, known by their labels or by their values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._tables import arrow
from jaxpoly._tables.arrow import Strings

_TOTAL = r"(?i)(?:(?:sub-?|grand )?totals?|sum|mean|summe|gesamt|insgesamt):?"
# These may be a row's own name, so they count only at the foot of the table.
_SUMMARY = (
    r"(?i)(?:(?:grand )?totals?|sum|mean|average|all|overall)\b.*|.* totals?:?"
    r"|(?:count|min|max|minimum|maximum|avg|mittelwert|median|variance"
    r"|st(?:an)?d?(?:ard)?\.? ?(?:dev|deviation|err|error)|std)[.:]?"
)
_INITIALS = r"(?i)(?:s\.?d|s\.?e|sem|cv|n)[.:]?"  # alone, SD is more likely South Dakota

EXACT_SUM = 1e-12
ROUNDED_SUM = 0.005  # a published total is rounded, and so are its parts
# In a series that doubles, each value is nearly the sum of those before it, and twice the last.
LEAST_TOTAL_TO_PART = 2.2
FEWEST_PARTS = 3  # 1 + 2 = 3 is no evidence


def labelled_totals(labels: list[Strings]) -> np.ndarray:
    """The rows that one of these columns calls a total, wherever they stand."""
    return _labelled(labels, _is_total)


def labelled_summaries(labels: list[Strings]) -> np.ndarray:
    """The rows that are totals or statistics, if no row of data follows them."""
    return _labelled(labels, _is_summary)


def _is_total(cells: Strings) -> np.ndarray:
    """Such as "Total", or "East Total" below "East"."""
    found = ~arrow.ends_in_digit(cells)
    worded, words = np.flatnonzero(found), arrow.take(cells, found)
    found[worded] = arrow.matches(words, _TOTAL)
    for index in worded[arrow.matches(words, "(?i).+ total") & (worded > 0)]:
        found[index] |= cells[index].as_py().rpartition(" ")[0] == cells[index - 1].as_py()
    return found


def _is_summary(cells: Strings) -> np.ndarray:
    found = _is_total(cells) | arrow.matches(cells, _SUMMARY)
    for index in np.flatnonzero(arrow.matches(cells, _INITIALS)):
        found[index] = index > 0 and found[index - 1]
    return found


def _labelled(columns: list[Strings], is_label: Callable[[Strings], np.ndarray]) -> np.ndarray:
    """The rows with such a label in any column, unless that is how the column labels all rows."""
    found = np.zeros(len(columns[0]), bool)
    for cells in columns:
        matching = is_label(cells)
        if not matching[:2].all():
            found |= matching
    return found


def unlabelled_total(x: np.ndarray, y: np.ndarray, has_names: bool) -> int | None:
    """The row that holds the sums of all the others, under a name that does not say so."""
    if len(y) <= FEWEST_PARTS:
        return None
    for index in {int(np.fmax(np.abs(values), 0).argmax()) for values in (x, y)}:
        sums = [_as_sum(values, index) for values in (x, y)]
        clear = [found.is_close and found.stands_out for found in sums]
        if all(clear) or (has_names and (any(clear) or all(found.is_exact for found in sums))):
            return index
    return None


class _Sum(NamedTuple):
    is_exact: bool
    is_close: bool
    stands_out: bool


def _as_sum(values: np.ndarray, index: int) -> _Sum:
    """How well one value passes for the sum of the others."""
    total, parts = values[index], np.delete(values, index)
    sizes = np.abs(parts)
    if np.count_nonzero(sizes > 0) < FEWEST_PARTS:
        return _Sum(False, False, False)
    with np.errstate(all="ignore"):
        error = abs(np.nansum(parts) / total - 1)
        stands_out = abs(total) > LEAST_TOTAL_TO_PART * np.nanmax(sizes)
    return _Sum(error < EXACT_SUM, error < ROUNDED_SUM, stands_out)
