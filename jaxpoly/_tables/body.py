"""Which rows below the header are data. Every other row is accounted for, or refused."""

import contextlib
import re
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
from jaxpoly._tables.totals import labelled_summaries
from jaxpoly._tables.widths import check_widths

LONGEST_FOOTER = 1000  # lines; more than that is not a note but another table
_SENTENCE = r".*:.*|(?:\S+ ){3}.*"  # in place of a label
_FLAGGED = r"[^\pL\d]{0,2}\d[\d.,]* ?\D{0,2}"  # a number, such as 2023* or 9.9 p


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
    lines, all_rows = text.lines.numbers, split_cells(text.lines, text.separator, options.strip)
    labels_end = max((labels.line for labels in layout.block), default=0)
    _check_comments(all_rows.take(text.is_comment & (lines > labels_end)), layout, options)
    rows = all_rows.take(text.is_content & (lines >= layout.first_line))

    is_repeat = _repeated_headers(rows, rows.column(layout.shape.numeric[0]), layout)
    is_total = np.zeros(len(rows.lines), bool)
    if options.finds_totals:
        with_skipped = all_rows.take((text.is_content | text.is_unwanted) & (lines > labels_end))
        is_total = _summaries(rows, with_skipped, positions[:2], layout, options) & ~is_repeat
    in_body = np.arange(len(rows.lines)) < _footer_start(rows, is_total, layout, positions, options)
    footer = rows.lines[~in_body]
    repeats, totals = rows.lines[in_body & is_repeat], rows.lines[in_body & is_total]
    rows = rows.take(in_body & ~is_repeat & ~is_total)
    check_widths(rows, text.lines, layout, options)

    # Above a table that has no header, all is title.
    below_header = lines > (labels_end if layout.names else layout.first_line)
    notes = text.lines.take(text.is_content & below_header & (lines < layout.first_line))
    note_lines = np.union1d(notes.numbers[~arrow.matches(notes.text, RULE)], _odd_labels(layout))
    return rows, Account(
        used=rows.lines,
        skipped=rows.lines[:0],
        footer=footer,
        totals=totals,
        comments=lines[text.is_comment & below_header],
        left_out=np.sort(np.concatenate([repeats, note_lines, lines[text.is_unwanted]])),
    )


def _summaries(
    rows: Rows, with_skipped: Rows, positions: list[int], layout: Layout, options: Options
) -> np.ndarray:
    """A total may well count rows that the user has left out, so both ways are tried."""
    try:
        return labelled_summaries(rows, positions, layout, options)
    except ValueError:
        with contextlib.suppress(ValueError):
            if options.skip:
                found = labelled_summaries(with_skipped, positions, layout, options)
                return np.isin(rows.lines, with_skipped.lines[found])
        raise


def _odd_labels(layout: Layout) -> np.ndarray:
    """The full rows of words under the names that are not units, and so may be rows of gaps."""
    numeric, names = layout.shape.numeric, layout.names
    under = [labels for labels in layout.block if names and labels.line > names.line]
    full = [labels for labels in under if len(labels.at(numeric)) == len(numeric)]
    return np.array([labels.line for labels in full if not labels.are_units()], int)


def _footer_start(
    rows: Rows, is_total: np.ndarray, layout: Layout, positions: list[int], options: Options
) -> int:
    """The index from which all rows are notes or summaries."""
    tail = rows.take(slice(-LONGEST_FOOTER, None))
    key = min(*positions, layout.shape.numeric[0])
    chosen = np.array([kinds(tail.column(k), options) for k in positions])
    key_cells = tail.column(key)
    key_kinds = kinds(key_cells, options)

    # A number among the words, as in "ca. 3", makes them a slip in a row of data.
    may_be_slip = arrow.matches(key_cells, r"(?:.*[^\pL\d])?\d.*") & (chosen == Kind.VALUE).any(0)
    is_flagged = np.all([arrow.matches(tail.column(k), _FLAGGED) for k in positions], axis=0)
    is_note = (key_kinds == Kind.WORDS) & ~may_be_slip
    if layout.sample.separator == SPACES:  # a sentence that starts with a year, or holds one
        is_note |= (tail.widths != layout.width) & (chosen == Kind.WORDS).any(axis=0)
    no_value = (key_kinds != Kind.VALUE) & (chosen != Kind.VALUE).all(axis=0)
    is_prose = (tail.widths < layout.width) | arrow.matches(tail.column(0), _SENTENCE)
    is_note |= no_value & (chosen == Kind.EMPTY).all(axis=0) & is_prose
    is_note |= no_value & (chosen == Kind.WORDS).any(axis=0)
    is_note = (is_note & ~is_flagged) | is_total[-LONGEST_FOOTER:]
    # An empty row goes with its neighbours: it is a note only if one stands above it.
    last_data = np.flatnonzero(~is_note & (is_flagged | ~no_value)).max(initial=-1)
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
                words = " ".join(rows.row(int(index))).split()
                found[index] |= words == " ".join(labels.cells).split()
    return found


def _check_comments(comments: Rows, layout: Layout, options: Options) -> None:
    """Refuse a comment that is as likely a row whose label starts with the mark, such as `#1`."""
    shape = layout.shape
    if options.comments is not None or shape.numeric[0] == 0:
        return
    like_data = (comments.widths >= shape.width) & ~arrow.matches(comments.column(0), r"\W+")
    found = np.array([kinds(comments.column(position), options) for position in shape.numeric])
    like_data &= (found != Kind.WORDS).all(axis=0) & (found == Kind.VALUE).any(axis=0)
    if like_data.any():
        index = int(like_data.argmax())
        mark = re.sub(r"(?s)[^#%/].*", "", comments.row(index)[0])
        raise ValueError(
            f"line {comments.lines[index]} starts with {mark!r}, but may be a row of data: "
            f"give --comments none to fit such rows, or --comments {mark!r} to leave them out"
        )
