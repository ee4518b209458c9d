"""From a file, standard input or a workbook to text."""

import os
import sys
from typing import NamedTuple

lazy import chardet

from jaxpoly._tables.options import Options
lazy from jaxpoly._tables import workbook

MAX_BYTES = 2**30
PIECE = 2**22  # bytes; a read reserves all that it asks for
# A table has too few letters to tell one legacy encoding from another, so only the commonest runs.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how workbooks start
END_OF_FILE = b"\x1a"  # with which instruments that run DOS close a file


class Source(NamedTuple):
    text: bytes  # in UTF-8, with a line feed after every line
    separator: str | None  # if it is known


def read_source(name: str, options: Options) -> Source:
    """The text of a file, or of standard input for `-`. A sheet's rows become lines."""
    data = _read_bytes(name)
    if data.startswith((ZIP, OLD_EXCEL)):
        text, separator = _from_workbook(data, name, options), ","
    elif options.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {name} is not one")
    else:
        text, separator = _decode(data.removesuffix(END_OF_FILE), name, options.encoding), None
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
            data = bytearray()
            while piece := file.read(PIECE):  # a pipe does not know its size
                data += piece
                _check_size(name, len(data))
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    return bytes(data)


def _decode(data: bytes, name: str, encoding: str | None) -> str:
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


def _from_workbook(data: bytes, name: str, options: Options) -> str:
    try:
        _check_size(f"{name}, unpacked,", workbook.unpacked_size(data))
        return workbook.sheet_as_csv(data, options.sheet, options.decimal or ".")
    except workbook.ERRORS as error:
        raise ValueError(f"{name} is not a workbook that can be read: {error}") from None
