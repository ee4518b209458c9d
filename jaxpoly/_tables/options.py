"""What a person can say about a file, where the file itself leaves doubt."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

MOST_LINES_LISTED = 20
DATE_ORDERS = ("dmy", "mdy", "ymd")


class Options(NamedTuple):
    """Each field is an option of the command. None leaves it to the file."""

    header: int | Literal["none"] | None = None  # the line of the names
    missing: Sequence[str] = ()  # further marks of a gap; "any" text; "none" of the all-nines
    comments: Sequence[str] | None = None  # what a comment starts with
    skip: Sequence[range] | None = None  # lines to leave out; an empty range means no others
    separator: str | None = None  # a space stands for any run of blanks
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy", "mdy", "ymd", "none", or a format for strptime
    encoding: str | None = None
    sheet: str | None = None
    strip: str = ""  # characters to take off both ends of every cell

    @property
    def finds_totals(self) -> bool:
        """Unless the user has asked to leave out no line but those that they name."""
        return self.skip is None or (len(self.skip) > 0 and all(self.skip))


def other_cures(lines: np.ndarray) -> str:
    """What to do about lines that are not rows of the table."""
    listed = lines if len(lines) <= MOST_LINES_LISTED else lines[:1]
    return (
        f"leave it out with --skip {' '.join(map(str, listed))}. If the table ends there, "
        f"give --skip {lines[0]}-, and if it starts further down, --header LINE"
    )
