"""Which line names the columns, and which name belongs to which."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxpoly._tables import arrow
from jaxpoly._tables.cells import Kind
from jaxpoly._tables.rows import SPACES
from jaxpoly._tables.sample import Sample
from jaxpoly._tables.shape import RULE, Shape, full_rows

_SYMBOL = (
    r"(?:[pnuµμmcdhkMG]?(?:[msgAVWNJTKCFHLlhS]|Hz|Pa|Ω|[Oo]hms?|mol|bar|eV|rad|min|sec|pp[mbt]|dB)"
    r"|(?i:(?:second|minute|hour|day|year|volt|amp|ampere|meter|metre|gram|count|newton|watt)s"
    r"|volt|deg(?:rees?)?[ _]?\w*|celsius|kelvin|percent|utc|hrs?|yr|rpm|psi|ft|units?|a\.?u\.?))"
    r"[²³^\d-]*"
)
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_UNIT_FORMS = (
    _BRACKETED.pattern,
    r"%|[°º] ?\w?|\S{1,5}/\S{1,5}",
    r"\d+[a-z]",  # a field's format, such as 14n
    r"(?i:[ymdhs]{2,4}(?:[-/:. ][ymdhs]{2,4})+)",  # yyyy-mm-dd
    rf"(?:1/|10\S* )?{_SYMBOL}(?:[/·*. ]{_SYMBOL})*",
)
_UNIT = re.compile("|".join(_UNIT_FORMS))
_DETAIL = "[:=]$|^[^(]*: "  # as in "Operator: Kim"
LEAST_SHARE_OF_UNITS = 1 / 3  # of a row's cells, since no list knows every unit
LONGEST_ABBREVIATION = 3  # beside a unit, something this short is taken for another


class Labels(NamedTuple):
    """A line of text, laid against the columns."""

    line: int
    cells: list[str]  # by position, and empty where it says nothing

    def at(self, positions: Iterable[int]) -> list[str]:
        return [self.cells[k] for k in positions if k < len(self.cells) and self.cells[k]]

    def count(self, positions: Iterable[int]) -> int:
        """How many different things it calls these columns."""
        return len(set(self.at(positions)))

    def are_units(self) -> bool:
        cells = [cell for cell in self.cells if cell]
        units = [bool(_UNIT.fullmatch(cell)) for cell in cells]
        alike = np.logical_or(units, [len(cell) <= LONGEST_ABBREVIATION for cell in cells])
        variables = [len(cell) == 1 and cell.isalpha() for cell in cells] & ~np.array(units, bool)
        return any(units) and float(alike.mean()) >= LEAST_SHARE_OF_UNITS and not variables.any()


def labels_above(text: Sample, end: int, data: Sample, shape: Shape) -> list[Labels]:
    """The unbroken block of labels that ends before row `end` of `text`, from the bottom up."""
    block: list[Labels] = []
    is_rule = arrow.matches(text.lines.text, RULE)
    expected_line = None
    for index in reversed(range(end)):
        line = text.lines.numbers[index]
        if block and line + text.text(index).count("\n") != expected_line:
            break
        expected_line = line
        if is_rule[index]:
            continue
        labels = lay_against(text, index, data, shape)
        if labels is None and not block and all(map(_UNIT.fullmatch, text.rows.row(index))):
            labels = Labels(line, [""])  # units for some columns only
        mostly_values = text.values[index].sum() >= text.words[index].sum()
        # Numbers can name channels, which a row of units below them gives away.
        if mostly_values and not (block and block[-1].are_units() and shape.width > 2):
            break
        if labels is None or re.search(_DETAIL, labels.cells[0]) or "=" in labels.cells:
            break
        block.append(labels)
    return block


def choose_names(block: list[Labels], shape: Shape) -> Labels | None:
    """The row of names in a block. Below it may come units, and above it titles and groups."""
    if not block:
        return None
    names = block[0]
    for above in block[1:]:
        named = above.count(shape.numeric)
        names_most = 2 * named > len(shape.numeric)
        if named > names.count(shape.numeric) or (names.are_units() and names_most):
            names = above
    all_units = all(_BRACKETED.fullmatch(cell) for cell in names.cells if cell)
    # One cell in the first column is a title. Anywhere else it is a name beside an index.
    is_title = not any(names.cells[1:]) and shape.width > 1
    return None if all_units or is_title or not names.count(shape.numeric) else names


def lay_against(
    text: Sample, index: int, data: Sample, shape: Shape, is_header: bool = False
) -> Labels | None:
    """A row of `text` as one label for each column, if there is only one way to lay it.

    A row that `is_header`, as the user has said, cannot be a title that happens to fit.
    """
    line, cells = int(text.lines.numbers[index]), text.rows.row(index)
    ways = [cells]
    if text.separator == SPACES:
        ways = _spaced_names(text.text(index), is_header)
    elif len(cells) >= shape.width:
        return Labels(line, [" ".join(cell.split()) for cell in cells])
    for names in ways:
        if len(names) == shape.width - len(shape.clock_parts):
            for position in shape.clock_parts:
                names = [*names[:position], "", *names[position:]]
        if len(names) == shape.width:
            return Labels(line, names)
    for names in ways:
        if len(names) == shape.width - 1 and _has_row_names(text.text(index), data, shape):
            return Labels(line, ["", *names])
        if _starts_at_first_column(names, data, shape, is_header):
            return Labels(line, names)
    return None


def _spaced_names(line: str, is_header: bool) -> list[list[str]]:
    """The ways to split a line into names, which may hold spaces if wider gaps part them."""
    line = line.strip()
    if is_header:
        line = re.sub(r"^\w+:\s+", "", line)  # as in "Columns: x y"
    words = re.findall(r'"[^"]*"|\S+', line)
    with_units = re.findall(r'"[^"]*"|\S+(?: [(\[][^)\]]*[)\]])?', line)
    by_gaps = re.split(r"\s*\t\s*|\s{2,}|, ", line)
    ways = [words if all(map(_BRACKETED.fullmatch, words)) else with_units, by_gaps]
    return [[name.strip('", ') for name in names] for names in ways if len(names) > 1]


def _has_row_names(header: str, data: Sample, shape: Shape) -> bool:
    """Whether it is the first column that lacks a name, as R writes a table, and not the last."""
    first_cell = re.match(r" *\S+", data.text(shape.anchor))
    if data.separator == SPACES and first_cell and header[: first_cell.end()].isspace():
        return True  # nothing stands above it
    rows = data.rows.take(full_rows(data, shape))
    names = rows.column(0).to_pylist()
    if not names or len(set(names)) < len(names) or shape.width < 3:
        return False
    is_quoted = [cell.startswith('"') for cell in rows.raw(0).to_pylist()]
    if is_quoted[0] and not all(is_quoted):
        return True
    if data.kinds[shape.anchor, shape.width - 1] == Kind.WORDS:
        return False  # which may as well be a remark
    counts_rows = names == [str(count) for count in range(1, len(names) + 1)]
    return not may_be_decimal_commas(data) and (counts_rows or data.words[shape.anchor, 0])


def _starts_at_first_column(names: list[str], data: Sample, shape: Shape, is_header: bool) -> bool:
    """Whether names too few or too many for the columns can only belong to the first of them."""
    first = data.rows.take(full_rows(data, shape)).column(0)
    may_be_row_names = arrow.matches(first, r"\d+").all() and len(first.unique()) == len(first)
    if (may_be_row_names and len(names) == shape.width - 1) or not data.values[shape.anchor, 0]:
        return False
    if data.separator == SPACES:  # words at the end of a row may be one cell, several or none
        return shape.numeric[-1] < len(names) <= shape.widest
    return is_header and not may_be_decimal_commas(data)


def may_be_decimal_commas(data: Sample) -> bool:
    """Between commas, 1,2,5 may be the number 1 and the number 2,5."""
    return data.separator == "," and not arrow.matches(data.cells, r"-?\d*\.\d+").any()
