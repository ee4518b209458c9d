"""From a workbook to the text of one of its sheets."""

import csv
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import PurePosixPath
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

# calamine holds the whole rectangle from A1 to the last cell, at 32 bytes a cell, filled or not.
LARGEST_SPARSE = 10**7  # cells in that rectangle, unless one in `SPARSE` of them is filled
SPARSE = 20

type Cells = Sequence[Sequence[object]]


def unpacked_size(data: bytes) -> int:
    if not zipfile.is_zipfile(file := io.BytesIO(data)):
        return len(data)
    return sum(part.file_size for part in zipfile.ZipFile(file).infolist())


def sheet_as_csv(data: bytes, wanted: str | None, decimal: str) -> str:
    """The sheet asked for, or else the only visible one that holds numbers. A row is a line."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if wanted is None:
        titles = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    elif not (titles := [t for t in book.sheet_names if t.casefold() == wanted.casefold()]):
        raise ValueError(f"--sheet: there is no {wanted!r} among: {', '.join(book.sheet_names)}")
    sheets = {}
    for title in titles:
        _refuse_stray_cells(data, title)
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        sheets[title] = sheet.to_python(skip_empty_area=False)
    titles = [title for title, rows in sheets.items() if _holds_numbers(rows)]
    titles = titles or [title for title, rows in sheets.items() if rows]
    if len(titles) > 1:
        raise ValueError(f"choose the sheet with --sheet, from: {', '.join(titles)}")
    rows = sheets[titles[0]] if titles else []
    has_number = any(re.match(r"\W?\d", str(cell)) for row in rows for cell in row)
    if wanted is None and not has_number and len(sheets) < len(book.sheet_names):
        hidden = ", ".join(title for title in book.sheet_names if title not in sheets)
        raise ValueError(f"no visible sheet has numbers: name a hidden one with --sheet: {hidden}")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_as_text(cell, decimal) for cell in row] for row in rows
    )
    return text.getvalue()


def _holds_numbers(rows: Cells) -> bool:
    """Whether a sheet has more rows with a number than a page of notes would: two at least."""
    return sum(any(type(cell) in (int, float) for cell in row) for row in rows) > 1


def _as_text(cell: object, decimal: str) -> str:
    """A number is written with the decimal mark that it will be read with."""
    if not isinstance(cell, float):
        return " ".join(str(cell).split())  # on one line, so that lines count as rows do
    text = repr(cell).removesuffix(".0")
    like_thousands = text[-4:-3] == "." and "e" not in text  # beside 1,5 in text, 1.125 would be
    return (text + "0" * like_thousands).replace(".", decimal)


def _refuse_stray_cells(data: bytes, title: str) -> None:
    """Look at the extent of a sheet of an .xlsx file, before calamine allocates all of it."""
    xml = _sheet_xml(data, title)
    stated = re.search(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"', xml[:4096])
    if stated and _column(stated[1]) * int(stated[2]) <= LARGEST_SPARSE:
        return
    filled = re.findall(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*><(?!/)', xml)
    if not filled:
        return
    lowest, widest = filled[-1], max(filled, key=lambda cell: (len(cell[0]), cell[0]))
    if _column(widest[0]) * int(lowest[1]) > max(LARGEST_SPARSE, SPARSE * len(filled)):
        cells = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (widest, lowest)))
        raise ValueError(
            f"sheet {title!r} reaches to {cells}, and is nearly all empty: delete the stray cells "
            "far from the table, save it as CSV, or choose another with --sheet"
        )


def _sheet_xml(data: bytes, title: str) -> bytes:
    """Empty for a workbook of another kind."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        own = next(sheet.attrib for sheet in sheets if sheet.get("name") == title)
        key = next(value for name, value in own.items() if name.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        return archive.read(str(PurePosixPath("/xl", target))[1:])
    except zipfile.BadZipFile, KeyError, StopIteration, ElementTree.ParseError:
        return b""


def _column(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**k for k, letter in enumerate(reversed(letters)))


ERRORS = CalamineError, zipfile.BadZipFile  # of a file that is no workbook after all
