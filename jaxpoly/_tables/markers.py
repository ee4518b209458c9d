"""Numbers that stand for a missing value, such as -99.99."""

import contextlib
import shlex
from collections.abc import Sequence

import numpy as np

from jaxpoly._tables.cells import Column
from jaxpoly._text.numbers import exactly

# How far from the rest of its column an all-nines value must lie, to be taken for a mark.
LEAST_STEPS = 3  # of the mean step between the others, so that a short series may end at -99
LEAST_GAP = 0.5  # of their range, for a value that is negative or repeats, as marks do
LEAST_GAP_ALONE = 1.5  # for one positive value, since data do grow to 99
UNLIKELY_NINES = 3  # -999 and 9999 hardly come about by chance, even in a short series
FEWEST_OTHERS = 4  # to show that one positive value is far out


def as_numbers(marks: Sequence[str]) -> list[float]:
    """Those of the user's marks that are numbers, so that -999 also finds -999.0."""
    values = []
    for mark in marks:
        with contextlib.suppress(ValueError):
            values.append(float(mark.replace(",", ".")))
    return values


def refuse_suspects(columns: list[Column], values: list[np.ndarray], given: Sequence[str]) -> None:
    """Name the suspects of all columns at once, so that one more run settles them."""
    if "none" in given:
        return
    suspects = [_suspects(column) if column.dtype == float else [] for column in values]
    marks = dict.fromkeys([*given, *(exactly(mark) for found in suspects for mark in found)])
    for column, numbers, found in zip(columns, values, suspects, strict=True):
        if found:
            raise ValueError(
                f"{column.locate(np.isin(numbers, found).argmax())} looks like a mark for a "
                f"missing value: give --missing {shlex.join(marks)} to skip such rows, "
                f"or --missing {shlex.join([*given, 'none'])} to fit them"
            )


def _suspects(values: np.ndarray) -> list[float]:
    """The all-nines values that lie far outside the rest of their column."""
    others, nines = values, []
    for extreme in np.min, np.max:
        while len(others) and _is_all_nines(value := float(extreme(others))):
            nines.append(value)
            others = others[others != value]
    if not len(others):
        return nines if len(nines) == 1 else [value for value in nines if value < 0]
    return [value for value in nines if _is_far(value, np.sum(values == value), others)]


def _nines(value: float) -> int:
    """How many nines a value has, or 0 if it has another digit. Float32's -99.9000015 has three."""
    digits = f"{abs(value):.6e}".partition("e")[0].replace(".", "").rstrip("0")
    return 0 if digits.strip("9") else len(digits)


def _is_all_nines(value: float) -> bool:
    is_fraction, is_round = 0 < value < 1, abs(value) < 1e9 and value % 10 == 0  # 0.99 and 990
    return value == -9 or (_nines(value) > 1 and not is_fraction and not is_round)


def _is_far(value: float, count: int, others: np.ndarray) -> bool:
    least, greatest = others.min(), others.max()
    gap, spread = max(least - value, value - greatest), greatest - least
    is_negative_amount = value < 0 <= least  # such as of rain
    if _nines(value) >= (UNLIKELY_NINES if value < 0 else UNLIKELY_NINES + 1):
        return is_negative_amount or gap > LEAST_GAP * spread
    if gap <= LEAST_STEPS * spread / max(len(others) - 1, 1):
        return False
    if count == 1 and (value > 0 or value == -9):
        return len(others) >= FEWEST_OTHERS and gap > LEAST_GAP_ALONE * spread
    return is_negative_amount or gap > LEAST_GAP * spread
