"""Where the data start in a file, and what its columns are called."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from jaxpoly._tables.fields import Field, list_fields, search, without_unit
from jaxpoly._tables.header import (
    Labels,
    choose_names,
    labels_above,
    lay_against,
    may_be_decimal_commas,
)
from jaxpoly._tables.options import Options
from jaxpoly._tables.rows import SPACES, Lines, Rows, comment_pattern
from jaxpoly._tables.sample import SAMPLE_ROWS, Sample, first_lines, take_sample
from jaxpoly._tables.shape import Shape, find_shape, full_rows
from jaxpoly._tables.text import Text

YEARS = range(1700, 2201)  # that may head the columns of a wide table
FEWEST_STEPS = 2  # equal steps along a row, for its numbers to look like headings


class Layout(NamedTuple):
    sample: Sample
    shape: Shape
    first: int  # the first row of data in the sample
    names: Labels | None
    block: list[Labels]  # the names, with any units and groups

    @property
    def first_line(self) -> int:
        return int(self.sample.lines.numbers[self.first])

    @property
    def first_rows(self) -> Rows:
        return self.sample.rows.take(full_rows(self.sample, self.shape))

    @property
    def is_fully_named(self) -> bool:
        """Whether each column of values has a name. If not, the names may be only a title."""
        numeric = self.shape.numeric
        return self.names is not None and len(self.names.at(numeric)) == len(numeric)

    @property
    def width(self) -> int:
        return max(self.shape.width, len(self.names.cells) if self.names else 0)

    @property
    def fields(self) -> list[Field]:
        return list_fields(self.shape, self.names, self.block)


def find_layout(text: Text, wanted: Sequence[str], options: Options) -> Layout:
    """Work out the layout from the first rows. A line that holds the `wanted` names helps."""
    if isinstance(options.header, int):
        return _with_header(text, options.header, options)
    sample = take_sample(first_lines(text.lines, text.is_content), text.separator, options)
    shape = find_shape(sample, has_header=options.header != "none")
    top = shape.anchor
    while top and shape.is_data[top - 1]:
        top -= 1
    # Without a header above them, rows with no value at all are more likely titles than gaps.
    first = top + int(sample.values[top:, shape.numeric].any(axis=1).argmax())
    layout = Layout(sample, shape, first, None, [])
    if options.header == "none":
        return layout

    block = labels_above(sample, top, sample, shape)
    if names := choose_names(block, shape):
        layout = Layout(sample, shape, top, names, block)
    else:
        above = text.is_comment & (text.lines.numbers < layout.first_line)
        comments = _as_labels(text, above, options)
        block += labels_above(comments, len(comments.lines.numbers), sample, shape)
        layout = layout._replace(names=choose_names(block, shape), block=block)

    under_years = _are_years(sample, shape, first) and not _are_years(sample, shape, first + 1)
    if under_years and not layout.is_fully_named:
        return _with_header(text, sample.lines.numbers[first], options)
    unknown = [name for name in wanted if not search(layout.fields, name)]
    if unknown and (line := _line_of_names(text, layout, unknown, options)):
        return _with_header(text, line, options)
    _check_top(layout, first)
    return layout


def _with_header(text: Text, line: int, options: Options) -> Layout:
    is_header = (text.is_content | text.is_comment) & (text.lines.numbers == line)
    if not is_header.any():
        raise ValueError(f"--header: line {line} is empty, or is not in the file")
    below = first_lines(text.lines, text.is_content & (text.lines.numbers > line))
    sample = take_sample(below, text.separator, options)
    shape = find_shape(sample, has_header=True)
    first = int(shape.is_data.argmax())
    names = lay_against(_as_labels(text, is_header, options), 0, sample, shape, is_header=True)
    block = labels_above(sample, first, sample, shape) + ([names] if names else [])
    return Layout(sample, shape, first, names, block)


def _as_labels(text: Text, among: np.ndarray, options: Options) -> Sample:
    """Lines without their comment marks, unless a mark is all of the first name, as in `#,time`."""
    lines = text.lines.take(np.flatnonzero(among)[-SAMPLE_ROWS:])
    separator = "" if text.separator == SPACES else re.escape(text.separator)
    pattern = rf"^{comment_pattern(options.comments)} *([^{separator}#%/ ])"
    bare = Lines(lines.numbers, pc.replace_substring_regex(lines.text, pattern, r"\1"))
    return take_sample(bare, text.separator, options)


def _line_of_names(text: Text, layout: Layout, names: list[str], options: Options) -> int | None:
    """The nearest line above the data that holds all these names, or else the first below."""
    sample, numbers = layout.sample, text.lines.numbers
    start = sample.lines.numbers[layout.shape.anchor]
    may_be_names = np.isin(numbers, sample.lines.numbers[~layout.shape.is_data])
    may_be_names |= (text.is_content | text.is_comment) & (numbers < layout.first_line)
    if not layout.is_fully_named:
        may_be_names |= numbers == layout.first_line
    rows = _as_labels(text, may_be_names, options).rows
    wanted = set(map(without_unit, names))
    lines = [
        int(line)
        for index, line in enumerate(rows.lines)
        if wanted <= set(map(without_unit, rows.row(index)))
    ]
    return max((line for line in lines if line <= start), default=min(lines, default=None))


def _check_top(layout: Layout, first: int) -> None:
    """Refuse a table whose top can be read in another way. `first` is its first row with values."""
    sample, shape = layout.sample, layout.shape
    line, key = sample.lines.numbers[first], shape.numeric[0]
    is_heading = sample.words[first, key] and sample.words[shape.is_data, key].sum() == 1
    if is_heading and layout.is_fully_named:
        # A slip, such as "about 3", is left to the reader of numbers.
        is_heading = not re.search(r"(?i)\d|^[-+]?inf", sample.rows.row(first)[key])
    if not (layout.is_fully_named or sample.values[first, 0]):
        is_heading |= _step_evenly(sample, shape, first) > _step_evenly(sample, shape, first + 1)
    if is_heading:
        shown = sample.text(first).strip()
        raise ValueError(
            f"line {line}: {shown[:40]!r} may be names or data. Give --header {line} if the line "
            f"holds the names, --header none if no line does, or --skip {line} to leave it out"
        )
    if layout.names or not first:
        return
    above, width = sample.rows.widths[first - 1], sample.rows.widths[shape.anchor]
    if 1 < above < width and may_be_decimal_commas(sample):
        raise ValueError(
            f"line {line} has {width} cells, but the line above it has {above}: put quotes around "
            "a cell with a decimal comma, or give --header none and the columns' numbers"
        )
    like_data = sample.values[:first, shape.numeric].all(axis=1)
    like_data &= sample.filled_widths[:first] <= shape.widest
    like_data &= sample.values[:first, 0] | ~sample.values[first, 0]
    if like_data.any():
        raise ValueError(
            f"line {sample.lines.numbers[like_data.argmax()]} looks like data, but text parts it "
            f"from the rows at line {line}: give --header LINE, or --header none to start there"
        )


def _whole_numbers(sample: Sample, shape: Shape, index: int) -> list[int]:
    """The values of a row, if all are whole numbers."""
    if index >= len(sample.lines.numbers):
        return []
    cells = sample.rows.row(index)
    values = [cells[k] for k in shape.numeric if sample.values[index, k]]
    return [int(cell) for cell in values] if all(map(str.isdecimal, values)) else []


def _are_years(sample: Sample, shape: Shape, index: int) -> bool:
    numbers = _whole_numbers(sample, shape, index)
    in_order = len(numbers) > 1 and numbers in (sorted(set(numbers)), sorted(set(numbers))[::-1])
    return in_order and all(number in YEARS for number in numbers) and sample.words[index].any()


def _step_evenly(sample: Sample, shape: Shape, index: int) -> bool:
    """As wavelengths do along the top of a table, or the 0 and 1 that pandas calls its columns."""
    numbers = _whole_numbers(sample, shape, index)
    steps = [after - before for before, after in zip(numbers, numbers[1:], strict=False)]
    if numbers == [0, 1] and not sample.words[index, 0]:
        return True
    return len(steps) >= FEWEST_STEPS and len(set(steps)) == 1 and steps[0] > 0
