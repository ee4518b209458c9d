"""Rows that sum up other rows. A label raises the question, and the values answer it."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import numpy as np

from jaxpoly._tables import markers, summaries
from jaxpoly._tables.arrow import Strings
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
    rows: Rows, leading: list[Strings], positions: list[int], layout: Layout, options: Options
) -> np.ndarray:
    """Which rows are the totals or statistics that their labels say. Doubt raises `ValueError`.

    `leading` are the columns that may hold a label, and `positions` are those of x and y.
    """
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
    labels = summaries.in_context(labels, foot=np.flatnonzero(is_data).max(initial=-1) + 1)
    found[list(labels)] = True

    def parts_of(row: int, groups: Callable[[int], Iterator[np.ndarray]]) -> np.ndarray | None:
        return next((g for g in groups(row) if _agrees(labels[row].test, values, row, g)), None)

    # Names come first, since a row that proves to be data is a part of the totals.
    by_name: dict[str, list[int]] = {}
    for row in (row for row, label in labels.items() if not label.is_plain):
        by_name.setdefault(labels[row].text, []).append(row)
    groups, may_be_data = _grouping(found, x), ~found
    may_be_data[[row for named in by_name.values() for row in named]] = True
    for named in by_name.values():
        first, test = named[0], labels[named[0]].test
        if all(parts_of(row, groups) is not None for row in named):
            for row in named:
                numbers.require_agreement(test, row, parts_of(row, groups))  # type: ignore[arg-type]
        elif test is is_total and _stands_out(values, first, may_be_data).all():
            raise _refusal(rows.lines[first], "looks like a total, but does not add up")
        else:
            found[named] = False
    groups = _grouping(found, x)
    for row, label in labels.items():
        if label.is_plain and parts_of(row, groups) is None:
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
    name_cells = layout.shape.numeric[0]
    for row in {*(int(np.fmax(np.abs(values), 0).argmax()) for values in (x, y)), len(y) - 1}:
        others, own = np.arange(len(y)) != row, np.array([x[row], y[row]])
        if len(y) <= FEWEST_PARTS or np.isnan(own).any():
            continue
        if not _agrees(is_total, [x, y], row, others):
            continue
        parts = np.nan_to_num([x[others], y[others]])
        sums = np.array([*map(is_sum, own, parts)]) & (np.count_nonzero(parts, 1) >= FEWEST_PARTS)
        is_exact = sums.all() and np.allclose(parts.sum(1), own, EXACT, 0)
        unexplained = np.hypot.reduce(own[0] * parts[1] - own[1] * parts[0])
        is_proportional = unexplained < PROPORTIONAL * np.hypot.reduce(own[0] * parts[1])
        is_clear = (sums & _stands_out([x, y], row, others)).any() or (
            is_exact and (name_cells or not is_proportional)
        )
        is_named, after_named = (any(rows.row(k)[:name_cells]) for k in (row, row - 1))
        if is_clear and is_named and not is_proportional:
            _Numbers(rows, layout, options).require_agreement(is_total, row, others)
            return row
        if is_clear or (after_named and not is_named):
            raise _refusal(rows.lines[row], "holds the sums or the means of the other rows")
    return None


def _grouping(is_summary: np.ndarray, x: np.ndarray) -> Callable[[int], Iterator[np.ndarray]]:
    """From a summary's row to the sets of rows that it may sum up, likeliest first."""
    data = np.flatnonzero(~is_summary)
    edges = np.r_[0, np.flatnonzero(np.diff(data) > 1) + 1, len(data)]

    def groups(row: int) -> Iterator[np.ndarray]:
        place = np.searchsorted(data, row)
        above = edges[: np.searchsorted(edges, place)][::-1]
        below = edges[np.searchsorted(edges, place, "right") :]
        yield from (data[start:place] for start in above[:1])
        yield from (data[place:stop] for stop in below[:1])
        yield data
        yield data[x[data] == x[row]]  # as of all the regions in one year
        yield from (data[start:place] for start in above[1:MOST_GROUPS])  # subtotals in two levels

    return groups


def _agrees(test: Test, columns: list[np.ndarray], row: int, among: np.ndarray) -> bool:
    """Whether a row passes the test in each column in which it has a number, and has one."""
    checked = [(c[row], c[among][~np.isnan(c[among])]) for c in columns if not np.isnan(c[row])]
    return bool(checked) and all(len(parts) and test(value, parts) for value, parts in checked)


def _stands_out(columns: list[np.ndarray], row: int, among: np.ndarray) -> np.ndarray:
    """For each column, whether the row is larger than a steep series would make it."""
    sizes = np.abs(columns)
    others = sizes[:, among & (np.arange(len(among)) != row)]
    return sizes[:, row] > LEAST_TOTAL_TO_PART * np.fmax.reduce(others, 1, initial=0)


def _refusal(line: int, doubt: str) -> ValueError:
    return ValueError(
        f"line {line} {doubt}: give --skip {line} to leave it out, or --skip none to fit it as data"
    )
