"""A column of cells as dates and times."""

import contextlib
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxpoly._tables import arrow
from jaxpoly._tables.arrow import Strings
from jaxpoly._tables.cells import BEFORE_CLOCK, DATE, DAY, WEEKDAY, Column
from jaxpoly._tables.options import DATE_ORDERS, other_cures

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
LEAP_YEAR = 1904  # of dates with no year, if one is 29 February; others are in 1900
LAST_SHORT_YEAR = 68  # POSIX reads 68 as 2068, and 69 as 1969
LAST_PLAIN_SHORT_YEAR = 39  # 15-Jan-24 is in this century, but 15-Jan-50 may be in either

_COMPACT = r"[12]\d{3}[01]\d[0-3]\d|(?:19|20)\d\d[01]\d[0-3]\d[0-2]\d(?:[0-5]\d){0,2}"
_YEAR_AND_MONTH = r"(?:18|19|20)\d\d(?:0[1-9]|1[0-2])"
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|(?:utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?)?)",
    re.IGNORECASE,
)


class Dates(NamedTuple):
    moments: np.ndarray  # datetime64, in microseconds
    in_utc: bool  # whether they came with time zones
    reading: str | None  # the order or the format that they were read in


class _Clock(NamedTuple):
    microseconds: int  # since midnight, in UTC if there is a zone
    has_zone: bool


def read_dates(column: Column, reading: str | None) -> Dates | None:
    """The cells as dates, or None if they are not dates. `reading` is as `Options.dates`."""
    if reading == "none":
        return None
    if reading and reading not in DATE_ORDERS:
        return _read_formatted(column, reading)
    if _all_match(column, _COMPACT):
        spelled_out = pc.replace_substring_regex(
            pc.utf8_rpad(column.cells, 14, "0"), r"(....)(..)(..)(..)(..)(..)", r"\1-\2-\3 \4:\5:\6"
        )
        return _read_iso(spelled_out, reading)
    if _all_match(column, _YEAR_AND_MONTH):
        if reading == "ymd":
            return _read_formatted(column, "%Y%m")
        raise ValueError(
            f"{column.locate(0)} is ambiguous, as it may be a year and a month: give --dates %Y%m "
            "if it is, or --dates none for plain numbers"
        )
    if not arrow.matches(column.cells[:2], f"(?i){DATE}").any():
        return None
    return _read_iso(column.cells, reading) or _read_parts(column, reading)


def check_resolution(column: Column, moments: np.ndarray) -> None:
    """Times are kept to the microsecond. Refuse finer ones where that would show."""
    if np.ptp(moments) < np.timedelta64(1, "s"):
        finer = arrow.matches(column.cells, r".*:\d\d[.,]\d{6}0*[1-9].*")
        if finer.any():
            raise ValueError(
                f"{column.locate(finer.argmax())} is finer than the microsecond to which times are "
                "kept, and all lie within a second: write x as a number, such as nanoseconds"
            )


def _all_match(column: Column, pattern: str) -> bool:
    return bool(
        re.fullmatch(pattern, column.cell(0)) and arrow.matches(column.cells, pattern).all()
    )


def _read_iso(cells: Strings, reading: str | None) -> Dates | None:
    for zone in None, "UTC":
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:1].cast(pa.timestamp("us", zone))  # a cast tries every cell before it fails
            ticks = cells.cast(pa.timestamp("us", zone)).cast(pa.int64())
            return Dates(arrow.to_numpy(ticks).view("datetime64[us]"), zone is not None, reading)
    return None


def _read_formatted(column: Column, date_format: str) -> Dates:
    # Python 3.15 refuses a day with no year, so it is given one that has every day.
    lacks_year = "%d" in date_format and not re.search("%[YyGcxDF]", date_format)
    year, code = (f"{LEAP_YEAR} ", "%Y ") if lacks_year else ("", "")

    def parse(text: str) -> datetime:
        moment = datetime.strptime(year + text, code + date_format)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment

    texts, which = arrow.distinct(column.cells)
    moments = _each(parse, texts, which, column, f" in the format {date_format!r}")
    if lacks_year and not any((moment.month, moment.day) == (2, 29) for moment in moments):
        moments = [moment.replace(year=moment.year - 4) for moment in moments]
    if "%y" in date_format:
        last = _last_year([moment.year % 100 for moment in moments])
        moments = [m.replace(year=m.year - 100) if m.year > last else m for m in moments]
    return Dates(np.array(moments, "datetime64[us]")[which], "%z" in date_format, date_format)


def _read_parts(column: Column, order: str | None) -> Dates:
    """Read days and times of day apart: even a long file has few different ones of either."""
    pattern = f"(?is)^(?:{WEEKDAY}(?P<day>{DAY})(?:{BEFORE_CLOCK}(?P<clock>.+))?|.*)$"
    parts = pc.extract_regex(column.cells, pattern)
    days, which_day = arrow.distinct(parts.field("day"))
    clocks, which_clock = arrow.distinct(parts.field("clock"))

    fields = [re.findall(r"q[1-4]|[a-z]{3,}|\d+", day.lower()) for day in days]
    order = order or _find_order(days, fields, which_day, column)
    in_order = f" in {order} order" if order else ""
    triples = _each(lambda day: _year_month_day(day, order), fields, which_day, column, in_order)
    last = _last_year([year for year, _, _ in triples if year < 100])

    def as_date(triple: tuple[int, int, int]) -> date:
        year, month, day = triple
        return date(year if year >= 100 else last - (last - year) % 100, month, day)

    midnights = np.array(_each(as_date, triples, which_day, column, in_order), "datetime64[us]")
    times = _each(_read_clock, clocks, which_clock, column, "")
    has_zone = np.array([time.has_zone for time in times])[which_clock]
    if has_zone.any() != has_zone.all():
        line = column.lines[(has_zone != has_zone[0]).argmax()]
        raise ValueError(f"line {line}: some times have a time zone and others have none")
    since_midnight = np.array([time.microseconds for time in times], "timedelta64[us]")
    return Dates(midnights[which_day] + since_midnight[which_clock], bool(has_zone[0]), order)


def _each[S, T](
    parse: Callable[[S], T], items: list[S], which: np.ndarray, column: Column, how: str
) -> list[T]:
    """Parse the different items of a column. `which` says which of them each row has."""
    parsed = []
    for index, item in enumerate(items):
        try:
            parsed.append(parse(item))
        except ValueError, OverflowError, re.error:
            row = (which == index).argmax()
            raise ValueError(
                f"{column.locate(row)} is not a valid date{how}: give its format, such as --dates "
                "'%d/%m/%Y %H:%M EST'. If it marks a gap, give it to --missing. "
                f"If the line is not data, {other_cures(column.lines[which == index])}"
            ) from None
    return parsed


def _find_order(
    days: list[str], fields: list[list[str]], which: np.ndarray, column: Column
) -> str | None:
    """Whether the day or the month comes first, which one number over 12 settles."""

    def ambiguous(index: int, cause: str) -> ValueError:
        return ValueError(f"{column.locate((which == index).argmax())} is ambiguous, {cause}")

    doubtful = None
    for index, parts in enumerate(fields):
        all_digits = all(map(str.isdecimal, parts))
        if parts and max(len(part) for part in parts if part.isdecimal()) < 3:
            if all_digits or len(parts) < 3 or int(parts[-1]) > LAST_PLAIN_SHORT_YEAR:
                raise ambiguous(index, "with a short year: give --dates dmy, mdy, ymd or a format")
        elif all_digits and len(parts) == 3 and len(parts[0]) < 3:
            if int(parts[1]) > 12:
                return "mdy"
            if int(parts[0]) > 12 or "." in days[index]:
                return "dmy"
            doubtful = index if doubtful is None else doubtful
    if doubtful is not None:
        cause = "as the day or the month may come first: give --dates dmy or --dates mdy"
        raise ambiguous(doubtful, cause)
    return None


def _year_month_day(parts: list[str], order: str | None) -> tuple[int, int, int]:
    """A date with no day, such as 2024-03 or 2024 Q1, is on its first."""
    numbers = [part for part in parts if part.isdecimal()]
    names = [part for part in parts if not part.isdecimal()]
    if not numbers:
        raise ValueError("not a date")
    year_first = len(numbers[0]) > 2 or (order == "ymd" and len(numbers[-1]) <= 2)
    year = int(numbers.pop(0 if year_first else -1))
    if names:
        is_quarter = names[0].startswith("q")
        month = 3 * int(names[0][1]) - 2 if is_quarter else MONTHS.index(names[0][:3]) + 1
    else:
        month = int(numbers.pop(-1 if order == "dmy" and not year_first else 0))
    return year, month, int(numbers[0]) if numbers else 1


def _last_year(short_years: list[int]) -> int:
    """The latest of some two-digit years, in full. They end where the longest gap starts."""
    years = np.unique(short_years or [0])
    last = int(years[np.diff(years, append=years[0] + 100).argmax()])
    return last + (2000 if last <= LAST_SHORT_YEAR else 1900)


def _read_clock(text: str) -> _Clock:
    if not text:
        return _Clock(0, False)
    found = _CLOCK.fullmatch(text)
    if not found or int(found["hour"]) > (12 if found["half"] else 24):
        raise ValueError("not a time of day")
    hour, minute = int(found["hour"]), int(found["minute"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    if found["sign"]:
        ahead = 60 * int(found["hours"]) + int(found["minutes"] or 0)
        minute -= ahead if found["sign"] == "+" else -ahead
    seconds = 3600 * hour + 60 * minute + float((found["second"] or "0").replace(",", "."))
    return _Clock(round(seconds * 1e6), bool(found["zone"]))


def read_date(text: str, reading: str | None) -> np.datetime64 | None:
    """One more date, written as a file's are or in ISO form. None if it is no date at all."""
    column = Column("", np.zeros(1, int), arrow.strings([text]))
    if re.fullmatch(DATE, text, re.IGNORECASE) and (iso := _read_iso(column.cells, reading)):
        return iso.moments[0]
    with contextlib.suppress(ValueError):
        dates = read_dates(column, reading)
        return dates.moments[0] if dates else None
    return None
