"""Rows that sum up other rows. A label raises the question, and the values answer it."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import numpy as np

from jaxpoly._tables import markers, summaries
from jaxpoly._tables.cells import Column, Kind, kinds
from jaxpoly._tables.layout import Layout
from jaxpoly._tables.numbers import numbers_among
from jaxpoly._tables.options import Options
from jaxpoly._tables.rows import Rows
from jaxpoly._tables.summaries import EXACT, Test, is_sum, is_total

# In a series that doubles, each value is nearly the sum of those before it, and twice the last.
LEAST_TOTAL_TO_PART = 2.2
FEWEST_PARTS = 3  # 1 + 2 = 3 is no evidence
PROPORTIONAL = 0.1  # y is, if no more than this much of it is not explained by a multiple of x
MOST_GROUPS = 100  # that a subtotal is tried against

type Grouping = Callable[[int, bool], Iterator[np.ndarray]]


class _Numbers:
    """The columns of some rows, read when first needed, with NaN for what is no number."""

    def __init__(self, rows: Rows, layout: Layout, options: Options) -> None:
        self._rows, self._layout, self._options = rows, layout, options

    def read(self, position: int) -> np.ndarray:
        name = next(field.name for field in self._layout.fields if position in field.positions)
        column = Column(name, self._rows.lines, self._rows.column(position))
        values = numbers_among(column, self._options.decimal, self._layout.sample)
        return np.where(np.isin(values, markers.as_numbers(self._options.missing)), np.nan, values)

    @functools.cached_property
    def _all(self) -> list[np.ndarray]:
        columns = []
        for position in self._layout.shape.numeric:
            with contextlib.suppress(ValueError):  # its decimal mark is in doubt
                columns.append(self.read(position))
        return columns

    def require_agreement(self, test: Test, row: int, parts: np.ndarray) -> None:
        """Without a plain label, a summary must hold in the columns that are not fitted too."""
        if not _agrees(test, self._all, row, parts):
            doubt = "sums up the other rows in some columns, but not in all"
            raise _refusal(self._rows.lines[row], doubt)


def labelled_summaries(
    rows: Rows, positions: list[int], layout: Layout, options: Options
) -> np.ndarray:
    """Which rows are the totals or statistics that their labels say. Doubt raises `ValueError`.

    `positions` are those of x and y. A label stands in the first column of values, or before it.
    """
    leading = [rows.column(position) for position in range(layout.shape.numeric[0] + 1)]
    labels, found = summaries.find_labels(leading), np.zeros(len(rows.lines), bool)
    # A row that lacks x or y cannot be data, so a plain label is enough.
    labelled = rows.take(indices := np.array(list(labels), int))
    is_full = np.all([kinds(labelled.column(k), options) == Kind.VALUE for k in positions], 0)
    for row in indices[~is_full]:
        found[row] = labels.pop(row).is_plain
    if not labels:
        return found
    numbers = _Numbers(rows, layout, options)
    x, y = values = [numbers.read(position) for position in positions]
    is_data = ~np.isnan(y)
    is_data[indices] = False
    labels = summaries.in_context(labels, foot=int(np.flatnonzero(is_data).max(initial=-1)) + 1)

    def parts_of(row: int, groups: Grouping) -> np.ndarray | None:
        label = labels[row]
        # One name that happens to match the rows at its x is too likely to count.
        tried = groups(row, label.is_plain or len(by_name[label.text]) > 1)
        return next((group for group in tried if _agrees(label.test, values, row, group)), None)

    # Labels that may be names come first, since a row that proves to be data is part of the totals.
    by_name: dict[str, list[int]] = {}
    for row, label in labels.items():
        found[row] = label.is_plain
        if not label.is_plain:
            by_name.setdefault(label.text, []).append(row)
    may_be_data = ~found
    unlabelled_groups = _grouping(found | np.isin(np.arange(len(y)), list(labels)), x)
    for named in by_name.values():
        test = labels[named[0]].test
        parts = []
        for row in named:
            if (group := parts_of(row, unlabelled_groups)) is None:
                break
            parts.append(group)
        if len(parts) == len(named):
            found[named] = True
            for row, group in zip(named, parts, strict=True):
                numbers.require_agreement(test, row, group)
        elif test is is_total and _stands_out(values, named[0], may_be_data).all():
            raise _refusal(rows.lines[named[0]], "looks like a total, but does not add up")
    data_groups = _grouping(found, x)
    for row, label in labels.items():
        if label.is_plain and parts_of(row, data_groups) is None:
            doubt = f"is labelled {label.text!r}, but the other rows do not give its values"
            raise _refusal(rows.lines[row], doubt)
    return found


def unlabelled_total(
    rows: Rows, x: np.ndarray, y: np.ndarray, layout: Layout, options: Options
) -> int | None:
    """The row that holds the sums of the others, under a name that does not say so.

    Doubt raises `ValueError`: if the row has no name, or if y is proportional to x, so that one
    coincidence would explain both sums.
    """
    first_value = layout.shape.numeric[0]  # the cells before it are names
    for row in {*(int(np.fmax(np.abs(values), 0).argmax()) for values in (x, y)), len(y) - 1}:
        others = np.arange(len(y)) != row
        is_full = len(y) > FEWEST_PARTS and not np.isnan(x[row] + y[row])
        if not is_full or not _agrees(is_total, [x, y], row, others):
            continue
        own, parts = np.array([x[row], y[row]]), np.nan_to_num([x[others], y[others]])
        has_parts = np.count_nonzero(parts, 1) >= FEWEST_PARTS
        sums = np.array([*map(is_sum, own, parts, strict=True)]) & has_parts
        is_large = (sums & _stands_out([x, y], row, others)).any()
        is_exact = sums.all() and np.allclose(parts.sum(1), own, EXACT, 0)
        may_be_chance = _is_proportional(own, parts)
        # Standards of 1, 2, 3 and 6 with nothing to name them are more likely data than a total.
        adds_up = is_large or (is_exact and (first_value > 0 or not may_be_chance))
        is_named, follows_a_name = (any(rows.row(k)[:first_value]) for k in (row, row - 1))
        if adds_up and is_named and not may_be_chance:
            _Numbers(rows, layout, options).require_agreement(is_total, row, others)
            return row
        if adds_up or (follows_a_name and not is_named):
            raise _refusal(rows.lines[row], "holds the sums or the means of the other rows")
    return None


def _is_proportional(point: np.ndarray, others: np.ndarray) -> bool:
    """Whether the other (x, y) lie near the line from the origin through this one."""
    (x0, y0), (x, y) = point, others
    return np.hypot.reduce(x0 * y - y0 * x) < PROPORTIONAL * np.hypot.reduce(x0 * y)


def _grouping(is_summary: np.ndarray, x: np.ndarray) -> Grouping:
    """From a summary's row to the sets of rows that it may sum up, likeliest first."""
    data = np.flatnonzero(~is_summary)
    edges = np.r_[0, np.flatnonzero(np.diff(data) > 1) + 1, len(data)]

    def groups(row: int, by_x: bool) -> Iterator[np.ndarray]:
        place = np.searchsorted(data, row)
        above = edges[: np.searchsorted(edges, place)][::-1]
        below = edges[np.searchsorted(edges, place, "right") :]
        yield from (data[start:place] for start in above[:1])
        yield from (data[place:stop] for stop in below[:1])
        yield data
        if by_x:  # as of all the regions in one year
            yield data[x[data] == x[row]]
        yield from (data[start:place] for start in above[1:MOST_GROUPS])  # subtotals in two levels

    return groups


def _agrees(test: Test, columns: list[np.ndarray], row: int, among: np.ndarray) -> bool:
    """Whether a row passes the test in each column in which it has a number, and has one.

    A value that all the parts share passes too, as the x of replicates does beside their SD.
    """
    checked = [(c[row], c[among][~np.isnan(c[among])]) for c in columns if not np.isnan(c[row])]
    return bool(checked) and all(
        len(parts) and (test(value, parts) or (parts == value).all()) for value, parts in checked
    )


def _stands_out(columns: list[np.ndarray], row: int, among: np.ndarray) -> np.ndarray:
    """For each column, whether the row is larger than a steep series would make it."""
    sizes = np.abs(columns)
    others = sizes[:, among & (np.arange(len(among)) != row)]
    return sizes[:, row] > LEAST_TOTAL_TO_PART * np.fmax.reduce(others, 1, initial=0)


def _refusal(line: int, doubt: str) -> ValueError:
    return ValueError(
        f"line {line} {doubt}: give --skip {line} to leave it out, or --skip none to fit it as data"
    )
