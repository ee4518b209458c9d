"""A file's lines, sorted by what they are for, and the separator between their cells."""

from typing import NamedTuple

import numpy as np

from jaxpoly._tables.options import Options
from jaxpoly._tables.rows import Lines, blanks_and_comments, join_quoted, split_lines
from jaxpoly._tables.sample import choose_separator, first_lines
from jaxpoly._tables.source import Source


class Text(NamedTuple):
    """A line is blank if it is in none of the masks."""

    lines: Lines
    separator: str
    is_content: np.ndarray
    is_comment: np.ndarray
    is_unwanted: np.ndarray  # by the user


def sort_lines(source: Source, options: Options) -> Text:
    lines = split_lines(source.text)
    is_blank, is_comment = blanks_and_comments(lines, options.comments)
    is_unwanted = np.zeros_like(is_blank)
    for span in options.skip or ():
        is_unwanted[span.start - 1 : span.stop - 1] = True
    is_unwanted &= ~is_blank
    is_comment &= ~is_unwanted
    is_content = ~(is_blank | is_comment | is_unwanted)

    # Above a header that the user points to, there may be anything.
    top = options.header if isinstance(options.header, int) else 0
    in_table = is_content & (lines.numbers >= top)
    separator = source.separator or options.separator
    separator = separator or choose_separator(first_lines(lines, in_table), options)
    joined = join_quoted(source.text, lines, separator, ignored=~in_table)
    kept = slice(None) if joined is lines else joined.numbers - 1
    return Text(joined, separator, is_content[kept], is_comment[kept], is_unwanted[kept])
