"""What a cell can hold: nothing, a mark for a missing value, a value, or words."""

import enum
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from jaxpoly._tables import arrow
from jaxpoly._tables.arrow import Strings
from jaxpoly._tables.options import Options

SPREADSHEET_ERRORS = ("#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
MISSING_MARKS = (
    *("", "?", ":", "–", "—", "…"),
    *("na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "none"),
    *(sign * count for sign in "-.*" for count in range(1, 17)),  # stars fill a Fortran field
    *SPREADSHEET_ERRORS,
)

# Arrow and Python both run these expressions, so they keep to the syntax that the two share.
CURRENCY = "(?:[A-Z]{0,2}[$]|[€£¥₹₩₽])"
BLANK = "[ \u00a0\u202f\u2009]"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?:\d\d)?\d\d"
_DAY_FORMS = (
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}",  # 2024-03-31, 31.03.24
    r"\d{4}[-/m]\d\d?|\d\d?[-/]\d{4}",  # 2024-03, 2024M03, 3/2024
    r"\d{4}[- ]?q[1-4]|q[1-4][- ]\d{4}",  # 2024 Q1
    rf"\d\d?\.?[-/ ]?{_MONTH}[-/, ]*{_YEAR}",  # 31 March 2024
    rf"{_MONTH}[-/ ](?:\d\d?(?:, |[-/ ]))?{_YEAR}",  # March 31, 2024, or Mar-24
    rf"\d{{4}}[-/ ]{_MONTH}(?:[-/ ]\d\d?)?",  # 2024-Mar-31
)
DAY = f"(?:{'|'.join(_DAY_FORMS)})"
CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,:]\d+)?(?: ?[a-z]{1,5})?(?: ?(?:[a-z]{3})?[-+]\d\d?:?\d*)?"
BEFORE_CLOCK = "(?:t|,? +|[-_:])"
DATE = f"{WEEKDAY}{DAY}(?:{BEFORE_CLOCK}{CLOCK}(?: [a-z]+)?)?"


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark. The other mark, or a space, may set off thousands."""
    thousands = f"(?:[{'.,'.replace(decimal, '')}'’]|{BLANK})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    digits = rf"(?:{whole}(?:\.\d*)?|\.\d+)" if decimal == "." else rf"{whole}(?:,\d+)?"
    sign, before = "[-+−–]?", f"(?:{CURRENCY}{BLANK}*)?"
    after = f"(?:{BLANK}*(?:%|{CURRENCY}))?"
    signed = rf"(?:{sign}{before}|{before}{sign}){digits}(?:[eEdD]{sign}\d+)?{after}"
    in_accounts = rf"(?:\({before}|{before}\(){digits}{after}\)"  # brackets for a minus
    return f"(?:{signed}|{in_accounts})"


class Kind(enum.IntEnum):
    EMPTY = 0
    MISSING = 1
    VALUE = 2  # a number, a date or a time of day
    WORDS = 3


class Column(NamedTuple):
    """The tidy cells of one column, with what a message about one of them needs."""

    name: str
    lines: np.ndarray
    cells: Strings

    def take(self, which: np.ndarray) -> Column:
        return Column(self.name, self.lines[which], arrow.take(self.cells, which))

    def cell(self, index: int | np.integer) -> str:
        return self.cells[int(index)].as_py()

    def locate(self, index: int | np.integer) -> str:
        return f"line {self.lines[index]}: {self.cell(index)[:40]!r} in column {self.name!r}"


def unquote(cells: Strings) -> Strings:
    """Without padding or the quotes around them."""
    return pc.utf8_trim(cells, ' \t\n"\u00a0')


def tidy(cells: Strings) -> Strings:
    """As `unquote`, and without a comment after them."""
    cells = unquote(cells)
    return pc.replace_substring_regex(cells, r"\s+#.*", "") if arrow.occurs(cells, "#") else cells


def stripped(cells: Strings, characters: str) -> Strings:
    """Without these at either end, inside any quotes.

    Words keep their letters, so that a flag `e` leaves "Average" whole. So does a mark: #DIV/0!.
    """

    def without(flags: str) -> Strings:
        listed = "".join(rf"\x{{{ord(flag):x}}}" for flag in flags)
        pattern = rf'^(\s*"?)[{listed}\s]+|[{listed}\s]+("?\s*)$'
        return pc.replace_substring_regex(cells, pattern, r"\1\2")

    bare = without(characters)
    is_word = pc.match_substring_regex(bare, r"^\D*\pL\D*$|^[^\d\pL]*\pL{2}")
    is_mark = pc.is_in(pc.ascii_lower(unquote(cells)), arrow.strings(MISSING_MARKS))
    return pc.if_else(is_mark, cells, pc.if_else(is_word, without(signs_among(characters)), bare))


def signs_among(characters: str) -> str:
    return "".join(character for character in characters if not character.isalpha())


def is_missing(cells: Strings, marks: Sequence[str]) -> np.ndarray:
    known = pc.ascii_lower(arrow.strings([*MISSING_MARKS, *marks]))
    return arrow.to_numpy(pc.is_in(pc.ascii_lower(cells), known))


def kinds(cells: Strings, options: Options) -> np.ndarray:
    """The `Kind` of each tidy cell."""
    values = [number_pattern("."), number_pattern(","), f"(?i:{DATE}|{CLOCK})"]
    if options.dates and "%" in options.dates:
        values.append(_format_pattern(options.dates))
    tests = {
        Kind.EMPTY: arrow.to_numpy(pc.binary_length(cells)) == 0,
        Kind.VALUE: arrow.matches(cells, "|".join(values)),
        Kind.MISSING: is_missing(cells, options.missing),
    }
    return np.select(list(tests.values()), list(tests), Kind.WORDS).astype(np.int8)


def _format_pattern(date_format: str) -> str:
    """Roughly what a format for strptime takes: letters for a name, and digits for the rest."""
    return re.sub("%.", r"\\d+", re.sub("%[aAbBpzZ]", r"\\S+", re.escape(date_format)))
