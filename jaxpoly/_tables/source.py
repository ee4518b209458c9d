"""From a file, standard input or a workbook to text."""

import csv
import io
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

MAX_BYTES = 2**30
# A table has too few letters to tell one legacy encoding from another, so only the commonest runs.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how workbooks start
END_OF_FILE = b"\x1a"  # with which instruments that run DOS close a file


class Source(NamedTuple):
    text: bytes  # in UTF-8, with a line feed after every line
    separator: str | None  # if it is known


def read_source(name: str, encoding: str | None, sheet: str | None) -> Source:
    """The text of a file, or of standard input for `-`. A sheet's rows become lines."""
    data = _read_bytes(name)
    if data.startswith((ZIP, OLD_EXCEL)):
        text, separator = _as_csv(_sheet_rows(data, name, sheet)), ","
    elif sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {name} is not one")
    else:
        text, separator = _decode(data.removesuffix(END_OF_FILE), name, encoding), None
    if not text or text.isspace():
        raise ValueError(f"{name} is empty")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    encoded = text.lstrip("\ufeff").encode()
    _check_size(name, len(encoded))
    return Source(encoded if encoded.endswith(b"\n") else encoded + b"\n", separator)


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{name} is larger than the limit of 1 GiB")


def _read_bytes(name: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as file:
            _check_size(name, os.fstat(file.fileno()).st_size)
            data = file.read(MAX_BYTES + 1)  # a pipe does not know its size
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    _check_size(name, len(data))
    return data


def _decode(data: bytes, name: str, encoding: str | None) -> str:
    import chardet

    cure = "name its encoding with --encoding, or save it as CSV in UTF-8"
    if encoding is None:
        found = chardet.detect(
            data, max_bytes=MAX_BYTES, include_encodings=ENCODINGS, no_match_encoding=None
        )
        encoding = found["encoding"]
    if encoding is None:
        raise ValueError(f"{name} is binary, or in an unknown encoding: {cure}")
    try:
        return data.decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding: {encoding!r} is unknown; try cp932 or cp1251") from None
    except UnicodeError:
        raise ValueError(f"{name} is not text in {encoding}: {cure}") from None


def _sheet_rows(data: bytes, name: str, wanted: str | None) -> Sequence[Sequence[object]]:
    """The rows of the sheet asked for, or else of the only one that holds numbers."""
    import zipfile

    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(ZIP):
            parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
            _check_size(f"{name}, unpacked,", sum(part.file_size for part in parts))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {}
        for title in book.sheet_names:
            if wanted is None or title.casefold() == wanted.casefold():
                sheet = book.get_sheet_by_name(title, load_merged_cells=False)
                sheets[title] = sheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{name} is not a workbook that can be read: {error}") from None
    if not sheets:
        raise ValueError(f"--sheet: there is no {wanted!r} among: {', '.join(book.sheet_names)}")
    titles = [title for title, rows in sheets.items() if _holds_numbers(rows)]
    titles = titles or [title for title, rows in sheets.items() if rows]
    if len(titles) > 1:
        raise ValueError(f"choose the sheet with --sheet, from: {', '.join(titles)}")
    return sheets[titles[0]] if titles else []


def _holds_numbers(rows: Sequence[Sequence[object]]) -> bool:
    """Whether a sheet has more rows with a number than a page of notes would: two at least."""
    return sum(any(isinstance(cell, int | float) for cell in row) for row in rows) > 1


def _as_csv(rows: Sequence[Sequence[object]]) -> str:
    def as_text(cell: object) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0")
        return " ".join(str(cell).split())  # on one line, so that lines count as rows do

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return text.getvalue()
