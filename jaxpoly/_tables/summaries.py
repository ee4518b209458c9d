"""The labels of summary rows, such as Total or Max, and the statistic that each promises."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._tables import arrow
from jaxpoly._tables.arrow import Strings
from jaxpoly._text.numbers import last_digit

EXACT = 1e-9
ROUNDED_SUM = 0.01  # the most that rounding a published total, and its parts, may explain

type Test = Callable[[float, np.ndarray], bool]  # whether a value is some statistic of the parts


def is_sum(value: float, parts: np.ndarray) -> bool:
    miss = abs(parts.sum() - value) - EXACT * np.abs(parts).sum()
    return miss <= ROUNDED_SUM * abs(value) and (
        miss <= len(parts) ** 0.5 * last_digit(parts) + last_digit(value) / 2
    )


def is_total(value: float, parts: np.ndarray) -> bool:
    """A row of totals has the mean where a sum would make no sense, as of a year or a price."""
    return is_sum(value, parts) or _rounded(np.mean)(value, parts)


def _rounded(statistic: Callable) -> Test:
    """A test for a statistic, as far as the value's digits go. It may give several candidates."""

    def test(value: float, parts: np.ndarray) -> bool:
        with np.errstate(all="ignore"):
            misses = np.abs(statistic(parts) - value)
        return bool(np.any(misses <= last_digit(value) / 2 + EXACT * abs(value)))

    return test


def _sd(parts: np.ndarray) -> np.ndarray:
    """Of a population, and of a sample."""
    return parts.std() * np.sqrt(len(parts) / np.array([len(parts), len(parts) - 1.0]))


_STANDARD = r"st(?:an)?d?(?:ard)?\.? ?"
_TOTAL = r"(?:sub-?|grand )?totals?|sum|summe|gesamt|insgesamt"
# The first that matches counts.
_TESTS: dict[str, Test] = {
    "mean|average|avg|mittelwert": _rounded(np.mean),
    "median": _rounded(np.median),
    "min|minimum": lambda value, parts: value == parts.min(),
    "max|maximum": lambda value, parts: value == parts.max(),
    "n|count": lambda value, parts: value == len(parts),
    "variance": _rounded(lambda parts: _sd(parts) ** 2),
    "range": _rounded(np.ptp),
    "(?:25|50|75)%": _rounded(lambda parts: np.percentile(parts, [25, 50, 75])),
    rf"s\.?d|std|{_STANDARD}dev(?:iation|\.?[sp])?": _rounded(_sd),
    rf"s\.?e|sem|{_STANDARD}err(?:or)?": _rounded(lambda parts: _sd(parts) / len(parts) ** 0.5),
    "%? ?(?:cv|rsd) ?%?": _rounded(lambda parts: np.outer([1, 100], _sd(parts) / parts.mean())),
    rf"{_TOTAL}|(?:(?:grand )?totals?|sum|mean|average|all|overall)\b.*|.* totals?": is_total,
}
_PLAIN = rf"{_TOTAL}|mean|mittelwert|variance|std|{_STANDARD}(?:dev(?:iation|\.?[sp])?|err(?:or)?)"
_CATEGORY = "average|avg|overall|median|minimum|maximum|count"  # as in good, average, poor
_SHORT = r"min|max|n|s\.?d|s\.?e|sem|range|\d\d%|%? ?(?:cv|rsd) ?%?"  # Max may be a dog


class Label(NamedTuple):
    text: str
    test: Test
    is_plain: bool  # whether it cannot be a row's own name


def find_labels(columns: list[Strings]) -> dict[int, Label]:
    """By row, in order. A column that starts "mean, mean" calls its data so, and is passed over."""
    labels: dict[int, Label] = {}
    for cells in columns:
        worded = np.flatnonzero(~arrow.ends_in_digit(cells))
        rows = worded[arrow.matches(arrow.take(cells, worded), _whole("|".join(_TESTS)))]
        own = dict(
            zip(rows.tolist(), map(_label, arrow.take(cells, rows).to_pylist()), strict=True)
        )
        for row, label in own.items():  # such as "East Total" below "East"
            group, _, last_word = label.text.rpartition(" ")
            if row and last_word.lower() == "total" and group == cells[row - 1].as_py():
                own[row] = label._replace(is_plain=True)
        if not all(row in own and own[row].is_plain for row in (0, 1)):
            labels |= own
    return dict(sorted(labels.items()))


def in_context(labels: dict[int, Label], foot: int) -> dict[int, Label]:
    """Judge each label by where it stands. From the row `foot` on, no row is surely data.

    A category is plain if it stands nowhere but at the foot. A short word is only a name, unless it
    stands at the foot or below a plain label, and it is plain if it does both.
    """
    above_foot = {label.text for row, label in labels.items() if row < foot}
    kept: dict[int, Label] = {}
    below_plain = False
    for row, label in labels.items():
        below_plain = below_plain and row - 1 in kept
        if _is(_SHORT, label.text) and not below_plain and row < foot:
            continue
        is_plain = label.is_plain or (_is(_CATEGORY, label.text) and label.text not in above_foot)
        kept[row] = label._replace(is_plain=is_plain or (below_plain and row >= foot))
        below_plain = below_plain or is_plain
    return kept


@functools.lru_cache
def _label(text: str) -> Label:
    test = next((test for words, test in _TESTS.items() if _is(words, text)), is_total)
    return Label(text, test, _is(_PLAIN, text))


@functools.lru_cache
def _is(words: str, text: str) -> bool:
    return bool(re.fullmatch(_whole(words), text))


def _whole(words: str) -> str:
    """With any unit in brackets after them."""
    return rf"(?is:{words})(?: ?[(\[].*[)\]])?[.:]?"
