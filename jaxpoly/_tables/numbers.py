"""A column of cells as numbers."""

import contextlib
import re
import shlex
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoly._tables import arrow
from jaxpoly._tables.arrow import Strings
from jaxpoly._tables.cells import CLOCK, CURRENCY, DATE, Column, number_pattern
from jaxpoly._tables.options import other_cures
from jaxpoly._tables.sample import SAMPLE_ROWS, Sample

MOST_MARKS_LISTED = 8
FLOAT_DIGITS = 17  # the most that a float64 is ever written with
COARSEST_ROUNDING = 1e-7  # of the range of x, as the printed equation is faithful to that
_FLAGGED = re.compile(r"([^-−\w.,]*)[-−]?\d[\d.,]*([^-−\d.,]{0,4})")  # as 8.1* and 12 p are


def read_numbers(column: Column, decimal: str | None, sample: Sample) -> np.ndarray:
    """Cells as finite numbers. `decimal` is the mark that the user gave, if any."""
    mark = decimal or _decimal_mark(column, sample)
    values = None
    if not arrow.occurs(column.cells, ".,".replace(mark, "")):
        with contextlib.suppress(pa.ArrowInvalid):
            values = _cast(column.cells, mark)
    if values is None:
        _check_numbers(column, mark)
        values = _cast(_undecorated(column.cells, mark), mark)
    if not (finite := np.isfinite(values)).all():
        index = finite.argmin()
        raise ValueError(
            f"{column.locate(index)} is infinite: "
            f"to skip such rows, give --missing {shlex.quote(column.cell(index))}"
        )
    return values


def numbers_among(column: Column, decimal: str | None, sample: Sample) -> np.ndarray:
    """As `read_numbers`, with NaN for a cell that is none."""
    mark = decimal or _decimal_mark(column, sample)
    is_number = arrow.matches(column.cells, number_pattern(mark))
    values = np.full(len(is_number), np.nan)
    values[is_number] = _cast(_undecorated(column.take(is_number).cells, mark), mark)
    return values


def _cast(cells: Strings, mark: str) -> np.ndarray:
    with_points = cells if mark == "." else pc.replace_substring(cells, mark, ".")
    return arrow.to_numpy(with_points.cast(pa.float64()))


def _undecorated(cells: Strings, mark: str) -> Strings:
    """Without thousands separators, currencies or percent signs, and with plain signs."""
    steps = (CURRENCY, ""), ("[(−–]", "-"), ("[dD]", "e"), (rf"[^-\deE{mark}]", "")
    for pattern, replacement in steps:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _check_numbers(column: Column, mark: str) -> None:
    wrong = column.take(~arrow.matches(column.cells, number_pattern(mark)))
    if len(wrong.lines):
        raise ValueError(f"{wrong.locate(0)} is not a number{_cure(wrong, mark)}")
    in_percent = arrow.matches(column.cells, ".*%.*")
    if in_percent.any():
        plain = ~in_percent & ~arrow.matches(column.cells, "[0.,]+")
        if plain.any():
            raise ValueError(
                f"{column.locate(plain.argmax())} has no percent sign, but others have: "
                f"add it, or {other_cures(column.lines[plain])}"
            )
    signs = [sign for sign in "$€£¥₹₩₽" if arrow.matches(column.cells, f".*[{sign}].*").any()]
    if len(signs) > 1:
        raise ValueError(f"column {column.name!r} mixes the currencies {' and '.join(signs)}")


def _cure(wrong: Column, mark: str) -> str:
    cell = wrong.cell(0)
    if re.fullmatch(number_pattern(".,".replace(mark, "")), cell):
        return f" with {mark!r} as its decimal mark: correct it, or check --decimal"
    not_data = f"If the line is not data, {other_cures(wrong.lines)}"
    if re.fullmatch(f"{DATE}|{CLOCK}", cell, re.IGNORECASE):
        as_time = "Only x can hold dates or times: give their format, such as --dates %H:%M:%S"
        return f". {as_time}. {not_data}"
    texts, _ = arrow.distinct(wrong.cells)
    marks = shlex.join(texts) if len(texts) <= MOST_MARKS_LISTED else "any"
    cures = ["If it is a date, give --dates FORMAT"] if re.search(r"\d\d", cell) else []
    flagged = filter(None, map(_FLAGGED.fullmatch, texts[:SAMPLE_ROWS]))
    if flags := "".join(dict.fromkeys("".join(found[1] + found[2] for found in flagged))):
        signs = shlex.quote(flags.replace(" ", ""))
        cures = [f"If the number counts without its flag, give --strip {signs}"]
    return ". ".join(["", *cures, f"If it marks a gap, give --missing {marks}", not_data])


def _shown_marks(cells: Strings) -> list[str]:
    """The decimal marks that some cell is a number with, and is not with the other, in order."""
    point, comma = (arrow.matches(cells, number_pattern(mark)) for mark in ".,")
    return list(dict.fromkeys("." if is_point else "," for is_point in point[point != comma]))


def _decimal_mark(column: Column, sample: Sample) -> str:
    """The mark that the column shows, or else the file. A cell such as 1,234 shows neither."""
    cells = column.cells
    if not (arrow.occurs(cells, ",") or arrow.occurs(cells, ".")):
        return "."
    if shown := _shown_marks(cells[:SAMPLE_ROWS]) or _shown_marks(cells):
        return shown[0]
    doubtful = arrow.matches(cells, number_pattern(".")) & arrow.matches(cells, ".*[.,].*")
    if not doubtful.any():
        return "."
    index = doubtful.argmax()
    used, elsewhere = "," if "," in column.cell(index) else ".", _shown_marks(sample.cells)
    if elsewhere == [used]:
        return used
    if sample.separator == "," and (used == "." or elsewhere == ["."]) and elsewhere != [","]:
        return "."
    # Beside 995, 1.010 is likely the larger number.
    passes_1000 = all(arrow.matches(cells, form).any() for form in (r"-?\d{3}", r"-?\d\.\d{3}"))
    if used == "." and elsewhere != [","] and not passes_1000:
        return "."
    raise ValueError(
        f"{column.locate(index)} is ambiguous, as its mark may be a decimal mark or a thousands "
        "separator: give --decimal comma or --decimal point"
    )


def exact_origin(column: Column, values: np.ndarray) -> tuple[int, np.ndarray]:
    """An origin and the values less it, where floats would lose digits that tell them apart.

    Nanoseconds since 1970 are the usual case. Anywhere else the origin is zero.
    """
    if np.spacing(np.abs(values).max()) <= COARSEST_ROUNDING * np.ptp(values):
        return 0, values
    digits = pc.binary_length(pc.replace_substring_regex(column.cells, r"[eE].*|\D", ""))
    is_plain = arrow.matches(column.cells, r"-?\d+(?:[.,]\d+)?")
    if arrow.to_numpy(digits).max() <= FLOAT_DIGITS or not is_plain.all():
        return 0, values
    exact = [Decimal(cell.replace(",", ".")) for cell in column.cells.to_pylist()]
    origin = int(min(exact))
    return origin, np.array([float(value - origin) for value in exact])
