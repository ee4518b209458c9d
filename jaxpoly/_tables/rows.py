"""From a file to rows of cells: the encoding, the comments and the separator."""

import csv
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from jaxpoly._tables.cells import SPREADSHEET_ERROR, is_value, tidy

MAX_BYTES = 2**30
# The library judges a reading by how much it looks like prose, which a table of symbols does not.
# So it gets a short list and a lenient threshold, and UTF-8 wins wherever it fits.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]
SAMPLE = 1000  # lines that decide the layout

COMMENT = re.compile(rf"\s*(?!{SPREADSHEET_ERROR})(?:#+|%+|//)")
# Between spaces: something quoted, a date with its time, or a word.
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\d+[-/.]\d+[-/.]\d+ \d\d?:\d\S*(?: [AP]M)?|\S+)')

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


def read_lines(name: str) -> list[str]:
    """The lines of a file, or of standard input for `-`."""
    try:
        if name != "-" and Path(name).stat().st_size > MAX_BYTES:
            data = None
        else:
            with open(
                sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-"
            ) as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    if data is None or len(data) > MAX_BYTES:
        raise ValueError(f"{name} is larger than the limit of 1 GiB")
    readings = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=0.5)
    decoded = min(readings, key=lambda r: "utf_8" not in r.could_be_from_charset, default=None)
    if decoded is None:
        raise ValueError(f"{name} is binary, or in an unknown encoding: save it as CSV in UTF-8")
    if not (text := str(decoded).lstrip("\ufeff")).strip():
        raise ValueError(f"{name} is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def separator(lines: list[str]) -> str:
    """The separator that makes the most lines into two values or more. A space means any blanks."""
    content = (line for line in lines if line.strip() and not COMMENT.match(line))
    sample = list(itertools.islice(content, SAMPLE))

    def merit(candidate: str) -> tuple:
        split_lines = [cells for line in sample if len(cells := split(line, candidate)) > 1]
        values = [[cell for cell in map(tidy, cells) if is_value(cell)] for cells in split_lines]
        # Commas and spaces also occur inside cells, so in a tie they come last.
        pairs, some = sum(len(row) > 1 for row in values), sum(map(bool, values))
        return (
            pairs,
            some * (not pairs),
            candidate in ";\t|",
            sum(map(len, itertools.chain(*values))),
        )

    return max(";\t|, ", key=merit)


def split(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    if '"' not in line and (separator != " " or ":" not in line):
        return line.partition(" # ")[0].split() if separator == " " else line.split(separator)
    if separator == " ":
        return [quoted or word for quoted, word in _WORD.findall(line)]
    return next(
        csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    )


def rows(lines: list[str], separator: str) -> Iterator[Row]:
    """Each row that is not a comment. A quoted cell may run over several lines."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if COMMENT.match(line):
            continue
        if separator == " " or '"' not in line:
            yield number, split(line, separator)
            continue
        following = (_continuation(more, separator, number) for _, more in numbered)
        reader = csv.reader(
            itertools.chain([line + "\n"], following), delimiter=separator, skipinitialspace=True
        )
        try:
            yield number, next(reader)
        except csv.Error as error:
            raise ValueError(f"line {number} cannot be read: {error}") from None


def _continuation(line: str, separator: str, start: int) -> str:
    """A further line of a quoted cell, unless a stray quote is about to swallow a row of data."""
    quoted = line.partition('"')[0].split(separator)
    if len(quoted) > 1 and any(is_value(tidy(cell)) for cell in quoted):
        raise ValueError(f"line {start} opens a quotation mark that it does not close")
    return line + "\n"
