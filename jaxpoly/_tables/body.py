"""Which rows below the header are data. Every other row is accounted for, or refused."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._tables import arrow
from jaxpoly._tables.arrow import Strings
from jaxpoly._tables.cells import Kind, kinds
from jaxpoly._tables.layout import Layout
from jaxpoly._tables.options import Options
from jaxpoly._tables.rows import SPACES, Rows, split_cells
from jaxpoly._tables.shape import RULE
from jaxpoly._tables.text import Text
from jaxpoly._tables.widths import check_widths

LONGEST_FOOTER = 1000  # lines; more than that is not a note but another table
_TOTAL = r"(?i)(?:(?:sub-?|grand )?totals?|sum|mean|summe|gesamt|insgesamt):?"
# These may be a row's own name, so they count only at the foot of the table.
_SUMMARY = (
    r"(?i)(?:(?:grand )?totals?|sum|mean|average|all|overall)\b.*|.* totals?:?"
    r"|(?:count|min|max|minimum|maximum|avg|mittelwert|median|variance"
    r"|st(?:an)?d?(?:ard)?\.? ?(?:dev|deviation|err|error)|std)[.:]?"
)
_INITIALS = r"(?i)(?:s\.?d|s\.?e|sem|cv|n)[.:]?"  # alone, SD is more likely South Dakota
_SENTENCE = r".*:.*|(?:\S+ ){3}.*"  # in place of a label
EXACT_SUM = 1e-12
ROUNDED_SUM = 0.005  # a published total is rounded, and so are its parts
# In a series that doubles, each value is nearly the sum of those before it, and twice the last.
LEAST_TOTAL_TO_PART = 2.2
FEWEST_PARTS = 3  # 1 + 2 = 3 is no evidence


class Account(NamedTuple):
    """What became of each line below the header, unless it is blank."""

    used: np.ndarray
    skipped: np.ndarray  # for a missing value
    footer: np.ndarray
    totals: np.ndarray  # above the footer
    comments: np.ndarray
    left_out: np.ndarray  # on request, or as a repeat of the header or a note under it


def find_body(
    text: Text, layout: Layout, positions: list[int], options: Options
) -> tuple[Rows, Account]:
    """The rows of data, whether or not their cells at `positions` turn out to be missing."""
    lines, all_rows = text.lines.numbers, split_cells(text.lines, text.separator)
    labels_end = max((labels.line for labels in layout.block), default=0)
    _check_comments(all_rows.take(text.is_comment & (lines > labels_end)), layout, options)
    rows = all_rows.take(text.is_content & (lines >= layout.first_line))

    end = _footer_start(rows, layout, positions, options)
    rows, footer = rows.take(slice(end)), rows.lines[end:]
    leading = [rows.column(position) for position in range(layout.shape.numeric[0] + 1)]
    is_repeat = _repeated_headers(rows, leading[-1], layout)
    is_total = _labelled(leading, _is_total) & ~is_repeat & options.finds_totals
    repeats, totals = rows.lines[is_repeat], rows.lines[is_total]
    rows = rows.take(~is_repeat & ~is_total)
    check_widths(rows, text.lines, layout, options)

    # Above a table that has no header, all is title.
    below_header = lines > (labels_end if layout.names else layout.first_line)
    notes = text.lines.take(text.is_content & below_header & (lines < layout.first_line))
    note_lines = notes.numbers[~arrow.matches(notes.text, RULE)]
    return rows, Account(
        used=rows.lines,
        skipped=rows.lines[:0],
        footer=footer,
        totals=totals,
        comments=lines[text.is_comment & below_header],
        left_out=np.sort(np.concatenate([repeats, note_lines, lines[text.is_unwanted]])),
    )


def _footer_start(rows: Rows, layout: Layout, positions: list[int], options: Options) -> int:
    """The index from which all rows are notes or summaries."""
    tail = rows.take(slice(-LONGEST_FOOTER, None))
    key = min(*positions, layout.shape.numeric[0])
    chosen = np.array([kinds(tail.column(k), options) for k in positions])
    key_cells = tail.column(key)
    key_kinds = kinds(key_cells, options)

    # A number among the words, as in "ca. 3", makes them a slip in a row of data.
    may_be_slip = arrow.matches(key_cells, r"(?:.*[^\pL\d])?\d.*") & (chosen == Kind.VALUE).any(0)
    is_note = (key_kinds == Kind.WORDS) & ~may_be_slip
    if layout.sample.separator == SPACES:  # a sentence that starts with a year, or holds one
        is_note |= (tail.widths != layout.width) & (chosen == Kind.WORDS).any(axis=0)
    no_value = (key_kinds != Kind.VALUE) & (chosen != Kind.VALUE).all(axis=0)
    is_prose = (tail.widths < layout.width) | arrow.matches(tail.column(0), _SENTENCE)
    is_note |= no_value & (chosen == Kind.EMPTY).all(axis=0) & is_prose
    is_note |= no_value & (chosen == Kind.WORDS).any(axis=0)
    if options.finds_totals:
        leading = [tail.column(position) for position in range(layout.shape.numeric[0] + 1)]
        is_note |= _labelled(leading, _is_summary)
    # An empty row goes with its neighbours: it is a note only if one stands above it.
    last_data = np.flatnonzero(~is_note & ~no_value).max(initial=-1)
    if last_data < 0:  # the chosen columns hold words throughout, and will be refused for it
        return len(rows.lines)
    notes = np.flatnonzero(is_note)
    first_note = notes[notes > last_data].min(initial=len(is_note))
    return len(rows.lines) - len(is_note) + int(first_note)


def _repeated_headers(rows: Rows, key_cells: Strings, layout: Layout) -> np.ndarray:
    """The rows that say again what stands above the data, as at the top of each page."""
    found = np.zeros(len(rows.lines), bool)
    for labels in layout.block:
        for label in labels.at(layout.shape.numeric[:1]):
            for index in np.flatnonzero(arrow.equals(key_cells, label)):
                found[index] |= (
                    " ".join(rows.row(int(index))).split() == " ".join(labels.cells).split()
                )
    return found


def _is_total(cells: Strings) -> np.ndarray:
    """Such as "Total", or "East Total" below "East"."""
    found = ~arrow.ends_in_digit(cells)
    worded, words = np.flatnonzero(found), arrow.take(cells, found)
    found[worded] = arrow.matches(words, _TOTAL)
    for index in worded[arrow.matches(words, "(?i).+ total") & (worded > 0)]:
        found[index] |= cells[index].as_py().rpartition(" ")[0] == cells[index - 1].as_py()
    return found


def _is_summary(cells: Strings) -> np.ndarray:
    found = _is_total(cells) | arrow.matches(cells, _SUMMARY)
    for index in np.flatnonzero(arrow.matches(cells, _INITIALS)):
        found[index] = index > 0 and found[index - 1]
    return found


def _labelled(columns: list[Strings], is_label: Callable[[Strings], np.ndarray]) -> np.ndarray:
    """The rows with such a label in any column, unless that is how the column labels all rows."""
    found = np.zeros(len(columns[0]), bool)
    for cells in columns:
        matching = is_label(cells)
        if not matching[:2].all():
            found |= matching
    return found


def unlabelled_total(x: np.ndarray, y: np.ndarray, layout: Layout) -> int | None:
    """The row that holds the sums of all the others, under a name that does not say so."""
    has_names = layout.shape.numeric[0] > 0
    if len(y) <= FEWEST_PARTS:
        return None
    for index in {int(np.fmax(np.abs(values), 0).argmax()) for values in (x, y)}:
        sums = [_as_sum(values, index) for values in (x, y)]
        clear = [found.is_close and found.stands_out for found in sums]
        if all(clear) or (has_names and (any(clear) or all(found.is_exact for found in sums))):
            return index
    return None


class _Sum(NamedTuple):
    is_exact: bool
    is_close: bool
    stands_out: bool


def _as_sum(values: np.ndarray, index: int) -> _Sum:
    """How well one value passes for the sum of the others."""
    total, parts = values[index], np.delete(values, index)
    sizes = np.abs(parts)
    if np.count_nonzero(sizes > 0) < FEWEST_PARTS:
        return _Sum(False, False, False)
    with np.errstate(all="ignore"):
        error = abs(np.nansum(parts) / total - 1)
        stands_out = abs(total) > LEAST_TOTAL_TO_PART * np.nanmax(sizes)
    return _Sum(error < EXACT_SUM, error < ROUNDED_SUM, stands_out)


def _check_comments(comments: Rows, layout: Layout, options: Options) -> None:
    """Refuse a comment that is as likely a row whose label starts with the mark, such as `#1`."""
    shape = layout.shape
    if options.comments is not None or shape.numeric[0] == 0:
        return
    like_data = (comments.widths >= shape.width) & ~arrow.matches(comments.column(0), r"\W+")
    for position in shape.numeric:
        like_data &= kinds(comments.column(position), options) != Kind.WORDS
    if like_data.any():
        index = int(like_data.argmax())
        mark = re.sub(r"(?s)[^#%/].*", "", comments.row(index)[0])
        raise ValueError(
            f"line {comments.lines[index]} starts with {mark!r}, but may be a row of data: "
            f"give --comments none to fit such rows, or --comments {mark!r} to leave them out"
        )
