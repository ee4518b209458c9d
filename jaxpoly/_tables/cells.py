"""What one cell of a table holds, and a column of them as numbers."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np

MISSING = frozenset(
    {
        "",
        "?",
        "-",
        "--",
        "–",
        "—",
        ".",
        "na",
        "n/a",
        "n.a.",
        "nan",
        "-nan",
        "<na>",
        "nat",
        "null",
        "none",
    }
)
SPREADSHEET_ERROR = r"#(?:N/A|NV|DIV/0!|VALUE!|NUM!|REF!|NAME\?|NULL!)"

# A number whose decimal mark is the key. Thousands may be set off by the other mark, or a space.
NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:[{mark}]\d*)?|(?!,)[{mark}]\d+)"
        r"(?<!,)(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(?P<day>\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d{{4}}[-/]\d\d?|\d\d?[-/]\d{{4}}"
    rf"|\d\d?[- ]{_MONTH}[-, ]+(?:\d\d)?\d\d|{_MONTH}[- ](?:\d\d?,? )?\d{{4}})"
    r"(?:(?:T|,? +)(?P<time>\d\d?:\d\d.*))?",
    re.IGNORECASE,
)
_PLAIN = str.maketrans({"−": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})


def tidy(cell: str) -> str:
    """Without padding, typographic signs, or a comment after it."""
    return (cell if cell.isascii() else cell.translate(_PLAIN)).partition(" #")[0].strip()


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING or (
        cell[0] == "#" and bool(re.fullmatch(SPREADSHEET_ERROR, cell))
    )


def is_value(cell: str) -> bool:
    """Whether a tidy cell reads as a number or a date."""
    return any(pattern.fullmatch(cell) for pattern in (*NUMBER.values(), DATE))


def marks_of(cell: str) -> str:
    """The decimal marks with which a tidy cell is a number."""
    return "".join(mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell))


def numbers(
    cells: list[str], lines: Sequence[int], name: str, mark: str | None, hint: str
) -> np.ndarray:
    """Tidy cells as finite numbers. `mark` is the user's decimal mark, and `hint` the file's."""
    values = None
    if mark != "," and (mark or hint != ","):
        with contextlib.suppress(ValueError):
            values = np.array(cells, float)
    if values is None:
        mark = mark or _decimal_mark(cells, lines, name, hint)
        for cell, line in zip(cells, lines, strict=True):
            if not NUMBER[mark].fullmatch(cell):
                detail = f" with {mark!r} as its decimal mark" if marks_of(cell) else ""
                raise ValueError(
                    f"line {line}: {cell[:40]!r} in column {name!r} is not a number{detail}"
                )
        standard = str.maketrans(mark, ".", ".,' ".replace(mark, ""))
        values = np.array("\n".join(cells).translate(standard).split(), float)
    if not (finite := np.isfinite(values)).all():
        raise ValueError(f"line {lines[finite.argmin()]}: the value in column {name!r} is infinite")
    return values


def _decimal_mark(cells: list[str], lines: Sequence[int], name: str, hint: str) -> str:
    """The mark that the column itself shows. A cell such as 1,234 shows neither."""
    doubtful = None
    for cell, line in zip(cells, lines, strict=True):
        if "," in cell or "." in cell:
            if len(marks := marks_of(cell)) == 1:
                return marks
            doubtful = doubtful or (marks and (cell, line))
    if not doubtful:
        return "."
    cell, line = doubtful
    if ("," in cell) == (hint == ","):
        return hint or "."
    raise ValueError(
        f"line {line}: {cell!r} in column {name!r} is ambiguous, as its mark may be a decimal mark "
        "or a thousands separator: give --decimal comma or --decimal point"
    )
