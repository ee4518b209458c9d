"""From text to rows of cells, each with the number of its line."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoly._tables import arrow
from jaxpoly._tables.arrow import Strings
from jaxpoly._tables.cells import SPREADSHEET_ERRORS, stripped, tidy, unquote

SPACES = " "  # as a separator, any run of blanks
USUAL_COMMENTS = ("#", "%", "//")

_INSIDE_QUOTES = r'(?:[^"]|"")*'
_BREAK = "\x1f"  # ASCII's own separator, which no table holds


class Lines(NamedTuple):
    numbers: np.ndarray  # from 1, as an editor counts them
    text: Strings

    def take(self, which: np.ndarray) -> Lines:
        return Lines(self.numbers[which], arrow.take(self.text, which))


class Rows(NamedTuple):
    """Row `i` is `cells[starts[i] : starts[i] + widths[i]]`, so choosing rows copies no text."""

    lines: np.ndarray
    starts: np.ndarray
    widths: np.ndarray
    cells: Strings

    def take(self, which: np.ndarray | slice) -> Rows:
        return Rows(self.lines[which], self.starts[which], self.widths[which], self.cells)

    def raw(self, index: int) -> Strings:
        """The cells of one row, as they stand in the file."""
        return self.cells.slice(self.starts[index], self.widths[index])

    def row(self, index: int) -> list[str]:
        """The cells of one row, without padding or quotes."""
        return unquote(self.raw(index)).to_pylist()

    def column(self, position: int) -> Strings:
        """One tidy cell from each row, which is empty where the row ends before it."""
        reached = position < self.widths
        cells = arrow.take(self.cells, self.starts[reached] + position)
        if not reached.all():
            padded = pa.concat_arrays([arrow.strings([""]), cells])
            cells = arrow.take(padded, np.cumsum(reached) * reached)
        return tidy(cells)


def split_lines(text: bytes) -> Lines:
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    return Lines(np.arange(1, len(ends) + 1), arrow.cut(text, np.append(0, ends)))


def comment_pattern(marks: Sequence[str] | None) -> str:
    """How a comment starts."""
    marks = USUAL_COMMENTS if marks is None else marks
    return rf"\s*(?:{'|'.join(map(re.escape, marks))})+" if marks else r"[^\s\S]"


def blanks_and_comments(lines: Lines, marks: Sequence[str] | None) -> tuple[np.ndarray, np.ndarray]:
    """Which lines hold nothing but separators, and which are comments."""
    blank_line, comment_line = r'[\s,;|"\x00]*', comment_pattern(marks) + ".*"
    either = arrow.matches(lines.text, f"{blank_line}|{comment_line}")
    few = arrow.take(lines.text, either)
    errors = "|".join(map(re.escape, SPREADSHEET_ERRORS))
    blank, comment = np.zeros((2, len(either)), bool)
    blank[either] = arrow.matches(few, blank_line)
    comment[either] = ~blank[either] & ~arrow.matches(few, rf"(?i)\s*(?:{errors})(?:[\s,;|].*)?")
    return blank, comment


def split_cells(lines: Lines, separator: str, strip: str) -> Rows:
    """Split each line at every separator that is not inside a quoted cell."""
    rows = _split(lines, separator)
    return rows._replace(cells=stripped(rows.cells, strip)) if strip else rows


def _split(lines: Lines, separator: str) -> Rows:
    if separator == SPACES:
        pieces = pc.ascii_split_whitespace(pc.utf8_trim_whitespace(lines.text))
    else:
        pieces = pc.split_pattern(lines.text, separator)
    rows = _as_rows(lines.numbers, pieces)
    if not arrow.occurs(lines.text, '"'):
        return rows

    # The few lines that were split inside quotes are split again, by a slower expression.
    mark = r"\s" if separator == SPACES else re.escape(separator)
    again = arrow.matches(lines.text, rf'(?:.*{mark})? *"(?:[^"{mark}]|"")*{mark}.*')
    if separator == SPACES:
        cell = rf'\s*("{_INSIDE_QUOTES}"|\S+)(?:\s+|$)'
    else:
        cell = rf'( *"{_INSIDE_QUOTES}" *|[^{mark}]*)(?:{mark}|\n$)'
    marked = pc.replace_substring_regex(arrow.take(lines.text, again), cell, rf"\1{_BREAK}")
    quoted = _as_rows(lines.numbers[again], pc.split_pattern(marked, _BREAK))
    starts, widths = rows.starts.copy(), rows.widths.copy()
    starts[again], widths[again] = quoted.starts + len(rows.cells), quoted.widths - 1
    return Rows(lines.numbers, starts, widths, pa.concat_arrays([rows.cells, quoted.cells]))


def _as_rows(lines: np.ndarray, pieces: pa.ListArray) -> Rows:
    offsets = arrow.to_numpy(pieces.offsets).astype(np.int64)
    return Rows(lines, offsets[:-1], np.diff(offsets), pieces.values)


def join_quoted(text: bytes, lines: Lines, separator: str, ignored: np.ndarray) -> Lines:
    """Make one line of those that a quoted cell runs over. No cell opens in an `ignored` line."""
    if separator == SPACES or b'"' not in text:
        return lines
    mark = re.escape(separator)
    whole_cell = rf' *"{_INSIDE_QUOTES}"[^"{mark}]*| *(?:[^" {mark}][^{mark}]*)?'
    unclosed = rf'(?:(?:{whole_cell}){mark})* *"{_INSIDE_QUOTES}'
    opens = arrow.matches(lines.text, unclosed) & ~ignored
    offsets = np.append(0, np.cumsum(arrow.to_numpy(pc.binary_length(lines.text))))
    is_start = np.ones(len(offsets), bool)
    for first in np.flatnonzero(opens):
        last = first
        while is_start[first] and _quotes(text[offsets[first] : offsets[last + 1]], separator) % 2:
            last += 1
            # A stray quote must not swallow rows of data.
            if last == len(opens) or _starts_like_data(lines.text[last].as_py(), separator):
                raise ValueError(
                    f"line {first + 1} opens a quotation mark that it does not close: "
                    f"close it, or leave the line out with --skip {first + 1}"
                )
            is_start[last] = False
    return Lines(lines.numbers[is_start[:-1]], arrow.cut(text, offsets[is_start]))


def _quotes(record: bytes, separator: str) -> int:
    """How many quotes there are from the first that opens a cell. One before it means inches."""
    opening = re.search(b'(?:^|%b) *"' % re.escape(separator.encode()), record)
    return record.count(b'"', opening.start()) if opening else 0


def _starts_like_data(line: str, separator: str) -> bool:
    unquoted = line.partition('"')[0].split(separator)
    return sum(bool(re.fullmatch(r"\s*[-+]?\d[-+\d.,:/eET\s]*", cell)) for cell in unquoted) > 1
