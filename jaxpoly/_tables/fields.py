"""The columns of a table as a person counts and names them."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from jaxpoly._tables import arrow
from jaxpoly._tables.cells import Column
from jaxpoly._tables.header import Labels
from jaxpoly._tables.rows import Rows
from jaxpoly._tables.shape import Shape

MOST_NAMES_LISTED = 80


class Field(NamedTuple):
    """A column. It may take several cells, as a date and its time do."""

    name: str
    positions: list[int]
    is_named: bool
    labels: list[str]  # all that stands above it

    def read(self, rows: Rows) -> Column:
        cells, *more = map(rows.column, self.positions)
        if more:
            joined = pc.binary_join_element_wise(cells, *more, arrow.strings([" "])[0])
            cells = pc.utf8_trim_whitespace(joined)
        return Column(self.name, rows.lines, cells)


class Wanted(NamedTuple):
    """The columns in each role: by name as the user gave them, or as the `Field`s found."""

    x: Sequence[Any] = ()
    y: Any = None
    sigma: Any = None
    by: Any = None

    def given(self) -> list:
        return [column for column in (*self.x, *self[1:]) if column is not None]

    def map(self, function: Callable) -> Wanted:
        others = (None if column is None else function(column) for column in self[1:])
        return Wanted([function(column) for column in self.x], *others)


def list_fields(shape: Shape, names: Labels | None, block: list[Labels]) -> list[Field]:
    groups: list[list[int]] = []
    for position in range(max(shape.width, len(names.cells) if names else 0)):
        if position in shape.clock_parts:
            groups[-1].append(position)
        else:
            groups.append([position])
    fields = []
    for number, positions in enumerate(groups, 1):
        name = " ".join(names.at(positions)) if names else ""
        labels = [*row.at(positions) for row in block]
        fields.append(Field(name or f"column {number}", positions, bool(name), labels))
    return fields


def search(fields: list[Field], wanted: str) -> list[Field]:
    """The columns of that name, as exactly as any has it; or of that number; or with that label."""
    for same in str.strip, _folded, without_unit:
        if found := [field for field in fields if same(field.name) == same(wanted)]:
            return found
    number = _folded(wanted).removeprefix("column ")
    if number.isdecimal() and 0 < int(number) <= len(fields):
        return [fields[int(number) - 1]]
    for same in str.strip, _folded, without_unit:
        if found := [field for field in fields if same(wanted) in map(same, field.labels)]:
            return found
    if "+" in wanted:  # such as Date+Time
        parts = [search(fields, part) for part in wanted.split("+")]
        if all(len(part) == 1 for part in parts):
            name = " ".join(field.name for (field,) in parts)
            return [Field(name, [k for (field,) in parts for k in field.positions], True, [])]
    return []


def choose_fields(fields: list[Field], shape: Shape, first_rows: Rows, wanted: Wanted) -> Wanted:
    """The column for each role. If x or y is not named, only as many others may be left."""
    choices = [field for field in fields if field.is_named]
    if len(choices) < 2:
        choices = [field for field in fields if np.isin(field.positions, shape.filled).any()]
    listing = _listing(choices)
    if len(choices) < 2:
        raise ValueError(
            f"a fit needs two columns, and the file has one: {listing}. "
            "If it has more, give its --separator"
        )
    found = wanted.map(lambda name: _find(fields, name, first_rows, listing))
    spare = [field for field in choices if field not in found.given()]
    unnamed = (not found.x) + (found.y is None)
    if unnamed and len(spare) != unnamed:
        raise ValueError(f"choose the columns with --x and --y, from: {listing}")
    found = found._replace(x=found.x or [spare.pop(0)], y=found.y or spare.pop(0))
    for k, field in enumerate(found.x):
        if field.name in [other.name for other in found.x[:k]]:
            raise ValueError(f"--x names {field.name!r} twice: each variable needs its own name")
    return found


def _find(fields: list[Field], wanted: str, first_rows: Rows, listing: str) -> Field:
    found = search(fields, wanted)
    if not found:
        cure = "If the names are on another line, give --header LINE"
        if not any(field.is_named for field in fields):
            cure = (
                f"No line was found with one name for each of the {len(fields)}: give the "
                "column's number to --x or --y, or if there is such a line, --header LINE"
            )
        if not listing.isascii():
            cure += ". If they look garbled, give --encoding, or save the file as UTF-8"
        raise ValueError(f"there is no column {wanted!r}. The columns are: {listing}. {cure}")
    # A wide table may repeat its first column at the far side.
    cells = found[0].read(first_rows).cells
    if not all(field.read(first_rows).cells.equals(cells) for field in found[1:]):
        numbers = " or ".join(str(fields.index(field) + 1) for field in found)
        raise ValueError(f"{len(found)} columns are called {wanted!r}: give the number {numbers}")
    return found[0]


def _listing(fields: list[Field]) -> str:
    text = ", ".join(field.name for field in fields[:MOST_NAMES_LISTED])
    if len(fields) > MOST_NAMES_LISTED:
        text += f" and {len(fields) - MOST_NAMES_LISTED} more"
    return text


def _folded(name: str) -> str:
    """In one letter case and spelling, and without a comment mark in front."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return folded.lstrip("#% ") or folded


def without_unit(name: str) -> str:
    return re.split(r" ?[(\[]| / |, ", _folded(name))[0] or name
