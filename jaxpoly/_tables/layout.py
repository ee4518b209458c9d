"""Where a table starts among its rows, and what its columns are called."""

import collections
import itertools
import re
import unicodedata
from typing import NamedTuple

from jaxpoly._tables import rows as _rows
from jaxpoly._tables.cells import is_missing, is_value, marks_of, tidy
from jaxpoly._tables.rows import Row

_SYMBOL = (
    r"(?:[pnuµμmckMG]?(?:[msgAVWNJTKCFHLlh]|Hz|Pa|Ω|ohm|mol|bar|eV|rad|min|sec|deg|ppm|dB|yr|rpm)"
    r"|(?i:(?:second|minute|hour|day|year|volt|amp|meter|metre|gram|degree)s))[²³^\d-]*"
)
_UNIT = re.compile(rf"[(\[].*[)\]]|[-:]*|%|°\w?|units?|(?:1/|10\S* )?{_SYMBOL}(?:[/·* ]{_SYMBOL})*")


class Layout(NamedTuple):
    separator: str
    first_line: int  # of the data
    width: int
    names: dict[int, str]  # of the columns that count, by position
    headers: list[list[str]]  # every row that could be the names, the likeliest first
    decimal_hint: str  # "." or ",", if the first rows agree on it

    def find(self, wanted: str) -> int:
        """The position of a column, by its name in any letter case or else by its number."""
        for same in (str.strip, _folded, _without_unit):
            for header in self.headers:
                found = [k for k, name in enumerate(header) if name and same(name) == same(wanted)]
                if len(found) > 1:
                    raise ValueError(f"{len(found)} columns are called {wanted!r}: give a number")
                if found:
                    return found[0]
        number = _folded(wanted).removeprefix("column ")
        if number.isdecimal() and 0 < int(number) <= self.width:
            return int(number) - 1
        raise ValueError(f"there is no column {wanted!r}. The columns are: {self.listing()}")

    def name(self, position: int) -> str:
        return self.names.get(position, f"column {position + 1}")

    def listing(self) -> str:
        names = ", ".join(self.names.values())
        return names + " (if these look garbled, save the file as UTF-8)" * (not names.isascii())


def layout(lines: list[str]) -> Layout:
    """Work out the layout from the first rows."""
    separator = _rows.separator(lines)
    filled = ((n, cells) for n, row in _rows.rows(lines, separator) if (cells := trimmed(row)))
    sample = list(itertools.islice(filled, _rows.SAMPLE))
    numeric, start = _first_data(sample)
    data = [cells for _, cells in sample[start:]]
    widths = collections.Counter(len(cells) for cells in data if any(map(is_value, cells)))
    width = max(widths.most_common(1)[0][0], max(numeric) + 1)

    above = _label_rows(sample[:start], numeric)
    if separator == " ":
        above = [(number, _spaced_names(lines[number - 1], width)) for number, _ in above]
    headers = [
        cells for _, cells in above if all(_at(cells, k) for k in numeric[1:]) and len(cells) > 1
    ]
    # Next to the data may come units. Further up may come titles and the names of groups.
    headers.sort(key=lambda cells: all(map(_UNIT.fullmatch, cells)))
    if not headers or all(map(_UNIT.fullmatch, headers[0])):
        headers = _commented_header(lines[: sample[start][0] - 1], separator, width) + headers
    if not headers and above and separator != " " and len(above[0][1]) > 1:
        raise ValueError(too_wide(sample[start][0], width, len(above[0][1]), separator))

    if headers:
        width = len(headers[0])
        names = {k: name for k, name in enumerate(headers[0]) if name}
    if not headers or len(names) < 2:
        used = (k for k in range(width) if any(_at(cells, k) for cells in data))
        names = {k: _at(headers[0] if headers else [], k) or f"column {k + 1}" for k in used}
    marks = {marks_of(cell) for cells in data for cell in cells} & {".", ","}
    return Layout(
        separator, sample[start][0], width, names, headers, marks.pop() if len(marks) == 1 else ""
    )


def trimmed(cells: list[str]) -> list[str]:
    """Tidy cells, less the empty ones at the end."""
    cells = [tidy(cell) if cell[:1].isdigit() else cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def too_wide(line: int, cells: int, width: int, separator: str) -> str:
    cause = ": put quotes around a cell that holds a decimal comma or a thousands comma" * (
        separator == ","
    )
    return f"line {line} has {cells} cells, but the table has {width} columns{cause}"


def _first_data(sample: list[Row]) -> tuple[list[int], int]:
    """The columns that hold values, and the index of the first row of data."""
    kinds = [[_kind(cell) for cell in cells] for _, cells in sample]
    busy = [row for row in kinds if row.count("value") > 1] or [
        row for row in kinds if "value" in row
    ]
    widths = collections.Counter(map(len, busy))
    busy = [row for row in busy if 2 * widths[len(row)] > max(widths.values())]  # not a title
    counts = collections.Counter(cell for row in busy for cell in enumerate(row))
    numeric = sorted(
        k
        for k, kind in counts
        if kind == "value"
        and counts[k, kind] > counts[k, "text"]
        and 10 * counts[k, kind] > len(busy)
    )
    kinds = [[_at(row, k) for k in numeric] for row in kinds]
    clean = (
        i
        for i, row in enumerate(kinds)
        if "text" not in row and row.count("value") >= min(len(row), 2)
    )
    if not numeric or (start := next(clean, None)) is None:
        raise ValueError("found no rows of numbers: the file must be a table, as text in UTF-8")
    # A row just above, with a gap or a slip in it, is data too: it must not pass for a title.
    while start and ("value" in kinds[start - 1] or set(kinds[start - 1]) - {""} == {"missing"}):
        if kinds[start - 1][0] == "text" and sample[start - 1][0] < sample[start][0] - 1:
            break  # words, and then an empty line
        start -= 1
    return numeric, start


def _kind(cell: str) -> str:
    cell = tidy(cell)
    if is_missing(cell):
        return "missing" if cell.strip("-") else ""  # a dash may also say "no unit"
    return "value" if is_value(cell) else "text"


def _label_rows(above: list[Row], numeric: list[int]) -> list[Row]:
    """The block of lines without values that lies next above the data, from the bottom up."""
    block: list[Row] = []
    for number, cells in reversed(above):
        if (block and number < block[-1][0] - 1) or any(is_value(_at(cells, k)) for k in numeric):
            break
        block.append((number, cells))
    return block


def _spaced_names(line: str, width: int) -> list[str]:
    """One name for each column, or none. Names may hold spaces if wider gaps part them."""
    with_units = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
    splits = _rows.split(line, " "), re.split(r"\t+|\s{2,}", line.strip()), with_units
    return next((names for names in splits if len(names) == width), [])


def _commented_header(lines: list[str], separator: str, width: int) -> list[list[str]]:
    """The last comment above the data, if it names each column, as `numpy.savetxt` writes it."""
    last = next((line for line in reversed(lines) if _rows.COMMENT.match(line)), "")
    text = _rows.COMMENT.sub("", last, count=1)
    names = trimmed(_rows.split(text, separator)) if separator != " " else []
    if len(names) == width and not names[0]:
        names[0] = last.partition(separator)[0].strip()  # a column called "#"
    names = names if len(names) == width else _spaced_names(text, width)
    return [names] if names and not any(map(is_value, names)) else []


def _at(cells: list[str], position: int) -> str:
    return cells[position] if position < len(cells) else ""


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _without_unit(name: str) -> str:
    return re.split(r" ?[(\[]| / ", _folded(name))[0] or name
