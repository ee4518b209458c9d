"""The first rows of a file, by what each cell holds, and the separator that they show."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from jaxpoly._tables import arrow
from jaxpoly._tables.arrow import Strings
from jaxpoly._tables.cells import Kind, kinds, tidy
from jaxpoly._tables.options import Options
from jaxpoly._tables.rows import SPACES, Lines, Rows, split_cells

SAMPLE_ROWS = 1000  # more than any preamble
SAMPLE_BYTES = 2**19  # so that a very wide table costs no more than a narrow one
FEWEST_SAMPLE_ROWS = 20
MAX_COLUMNS = 2**15  # twice what a spreadsheet holds
RARE_IN_CELLS = ";\t|"  # unlike commas and spaces


class Sample(NamedTuple):
    lines: Lines
    separator: str
    rows: Rows
    cells: Strings  # tidy, row after row
    kinds: np.ndarray  # (rows, columns), and `Kind.EMPTY` beyond the end of a row

    @property
    def values(self) -> np.ndarray:
        return self.kinds == Kind.VALUE

    @property
    def words(self) -> np.ndarray:
        return self.kinds == Kind.WORDS

    @property
    def filled_widths(self) -> np.ndarray:
        """Each row's width, less the empty cells at its end."""
        return ((self.kinds != Kind.EMPTY) * np.arange(1, self.kinds.shape[1] + 1)).max(axis=1)

    def as_grid(self, of_cells: np.ndarray) -> np.ndarray:
        """A figure for each of `cells`, laid out as `kinds` is."""
        return _as_grid(of_cells, self.rows.widths)

    def text(self, index: int) -> str:
        return self.lines.text[int(index)].as_py()


def first_lines(lines: Lines, among: np.ndarray) -> Lines:
    """Those of the lines in a mask that decide the layout."""
    first = lines.take(np.flatnonzero(among)[:SAMPLE_ROWS])
    size = np.cumsum(arrow.to_numpy(pc.binary_length(first.text)))
    return first.take((size <= SAMPLE_BYTES) | (np.arange(len(size)) < FEWEST_SAMPLE_ROWS))


def take_sample(lines: Lines, separator: str, options: Options) -> Sample:
    rows = split_cells(lines, separator, options.strip)
    if (rows.widths > MAX_COLUMNS).any():
        line = rows.lines[rows.widths.argmax()]
        raise ValueError(f"line {line} has more cells than the limit of {MAX_COLUMNS:,}")
    positions = np.arange(rows.widths.max(initial=1))
    indices = (rows.starts[:, None] + positions)[positions < rows.widths[:, None]]
    cells = tidy(arrow.take(rows.cells, indices))
    return Sample(lines, separator, rows, cells, _as_grid(kinds(cells, options), rows.widths))


def _as_grid(of_cells: np.ndarray, widths: np.ndarray) -> np.ndarray:
    present = np.arange(widths.max(initial=1)) < widths[:, None]
    grid = np.zeros(present.shape, of_cells.dtype)
    grid[present] = of_cells
    return grid


def choose_separator(lines: Lines, options: Options) -> str:
    """The separator that splits the lines into rows of values."""
    marks = [mark for mark in RARE_IN_CELLS + "," if arrow.occurs(lines.text, mark)]
    samples = [take_sample(lines, mark, options) for mark in [*marks, SPACES]]
    candidates = [_support(sample, 2) for sample in samples]
    if not any(candidate.rows for candidate in candidates):
        candidates = [_support(sample, 1) for sample in samples]
    # Commas and spaces also split decimals, dates and titles, so the most rows do not settle it.
    most = max(candidate.rows for candidate in candidates)
    contenders = [candidate for candidate in candidates if 2 * candidate.rows >= most]
    return max(contenders, key=lambda c: (c.separator in RARE_IN_CELLS, c.characters)).separator


class _Support(NamedTuple):
    separator: str
    rows: int  # of the commonest width, among those with enough values
    characters: int  # in the values of those rows, less those in their words


def _support(sample: Sample, fewest_values: int) -> _Support:
    widths = sample.rows.widths
    usable = (sample.values.sum(axis=1) >= fewest_values) & (widths > 1)
    if sample.separator == SPACES:  # not a date in words, with its row's other cells attached
        attached = sample.as_grid(arrow.matches(sample.cells, r"[^ ]*[,;|][-\d][^ ]*"))
        usable &= ~(attached & sample.words).any(axis=1)
    usable &= widths == np.bincount(widths[usable], minlength=1).argmax()
    lengths = sample.as_grid(arrow.to_numpy(pc.binary_length(sample.cells)))
    characters = (lengths * sample.values - lengths * sample.words)[usable].sum()
    return _Support(sample.separator, int(usable.sum()), characters)
