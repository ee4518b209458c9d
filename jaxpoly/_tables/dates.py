"""A column of dates, as days since the first of them."""

import contextlib
import functools
import re
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

import numpy as np
from dateutil import parser

from jaxpoly._tables.cells import DATE

_COMPACT = re.compile(r"[12]\d{3}[01]\d[0-3]\d")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)[-/.](\d+)")
_FIRST_OF_MONTH = datetime(2000, 1, 1)
_DAY = timedelta(days=1)


class Calendar(NamedTuple):
    """How a column's dates were read."""

    origin: datetime
    order: str | None  # "dmy" or "mdy", for dates that end in the year

    @property
    def unit(self) -> str:
        return f"days since {self.origin.date()}" + " UTC" * bool(self.origin.tzinfo)

    def days(self, text: str) -> float:
        """One more date, such as one to predict at."""
        moment = _moment(text, self.order or _order([text], [], None))
        return (moment.replace(tzinfo=moment.tzinfo or self.origin.tzinfo) - self.origin) / _DAY


def is_date(cell: str) -> bool:
    return bool(DATE.fullmatch(cell) or _COMPACT.fullmatch(cell))


def as_days(
    cells: list[str], lines: Sequence[int], order: str | None
) -> tuple[np.ndarray, Calendar] | None:
    """Tidy cells as days, or None if they are not dates."""
    if all(map(_COMPACT.fullmatch, cells)):
        with contextlib.suppress(ValueError):
            return _since_first(list(map(datetime.fromisoformat, cells)), None)
    if not any(map(DATE.fullmatch, cells[:100])):
        return None
    order, moments = _order(cells, lines, order), []
    for cell, line in zip(cells, lines, strict=True):
        try:
            moments.append(_moment(cell, order))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        if bool(moments[-1].tzinfo) != bool(moments[0].tzinfo):
            raise ValueError(f"line {line}: some times have a time zone and others have none")
    return _since_first(moments, order)


def _since_first(moments: list[datetime], order: str | None) -> tuple[np.ndarray, Calendar]:
    first = min(moments)
    first = first.astimezone(UTC) if first.tzinfo else first
    origin = first.replace(hour=0, minute=0, second=0, microsecond=0)
    return np.array([(moment - origin) / _DAY for moment in moments]), Calendar(origin, order)


def _order(cells: list[str], lines: Sequence[int], given: str | None) -> str | None:
    """Whether the day or the month comes first, which one number over 12 settles."""
    doubt = None
    for index, found in enumerate(map(_YEAR_LAST.match, [] if given else cells)):
        if not found:
            continue
        where = (
            f"line {lines[index]}: " if lines else ""
        ) + f"the date {cells[index]!r} is ambiguous"
        if len(found[4]) < 4:
            raise ValueError(f"{where}, with a short year: give --dates dmy or --dates mdy")
        if int(found[3]) > 12:
            return "mdy"
        if int(found[1]) > 12 or found[2] == ".":
            return "dmy"
        doubt = (
            doubt
            or f"{where}, as the day or the month may come first: give --dates dmy or --dates mdy"
        )
    if doubt:
        raise ValueError(doubt)
    return given


def _moment(cell: str, order: str | None) -> datetime:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(cell)
    with contextlib.suppress(ValueError, OverflowError):
        if parts := DATE.fullmatch(cell):
            day = _day(parts["day"], order)
            return datetime.combine(day, _time(parts["time"])) if parts["time"] else day
    raise ValueError(f"{cell[:40]!r} is not a valid date" + f" in {order} order" * bool(order))


@functools.lru_cache(maxsize=2**16)
def _day(text: str, order: str | None) -> datetime:
    if not (found := _YEAR_LAST.fullmatch(text)):
        return _parsed(text)
    # dateutil would quietly swap a day and a month that do not fit the order.
    day, month = (found[1], found[3]) if order == "dmy" else (found[3], found[1])
    return datetime.strptime(
        f"{day} {month} {found[4]}", "%d %m %Y" if found[4][2:] else "%d %m %y"
    )


@functools.lru_cache(maxsize=2**17)
def _time(text: str) -> time:
    with contextlib.suppress(ValueError):
        return time.fromisoformat(text)
    return _parsed(text).timetz()


def _parsed(text: str) -> datetime:
    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError("a time zone's name does not fix its offset")
        return offset

    return parser.parse(text, default=_FIRST_OF_MONTH, tzinfos=zone)
