"""Times as x, in days. Dates count from the midnight before the earliest, in UTC."""

import datetime
import re
from typing import Any

import numpy as np

from jaxpoly._runtime.arrays import Unwrapped, gaps_among, is_instance, unwrapped
from jaxpoly._types import Array

DAY = np.timedelta64(1, "D")
NANOSECOND_YEARS = np.datetime64("1678-01-01"), np.datetime64("2262-01-01")  # all that int64 holds
# The ISO text that NumPy reads right. It takes 20200103 for a year, and warns of an offset.
NUMPY_ISO = re.compile(r"NaT|\d{4}(-[\d-]+([T ][\d:.]+)?)?")


def unwrapped_x(name: str, value: object) -> Unwrapped:
    """As `unwrapped`, with dates as `datetime64`, durations as `timedelta64`, and gaps as NaT."""
    if getattr(getattr(value, "dtype", None), "tz", None) is not None:  # pandas, with a time zone
        value = getattr(value, "dt", value).tz_convert(None)  # type: ignore[attr-defined]
    values, missing = unwrapped(name, value)
    if values.dtype.kind == "O":
        objects = np.asarray(values)
        gaps = gaps_among(objects)
        examples = {type(item): item for item in objects[~gaps]}.values()
        if {_kind_of_time(item) for item in examples} in ({"M"}, {"m"}):
            found = np.array([_in_numpy(item) for item in objects[~gaps]])
            values = np.full(objects.shape, np.array("NaT", found.dtype))
            values[~gaps] = found
    if values.dtype.kind in "Mm" and missing is not None:
        return Unwrapped(np.where(missing, np.array("NaT", values.dtype), values))
    return Unwrapped(values, missing)


def in_days(name: str, durations: np.ndarray) -> np.ndarray:
    if np.datetime_data(durations.dtype)[0] in ("Y", "M", "generic"):
        raise ValueError(
            f"{name} is {durations.dtype}, which has no fixed length in days: count it in its own "
            "unit of time, with .astype(float)"
        )
    return np.asarray(durations / DAY)


def from_iso(texts: np.ndarray) -> np.ndarray:
    def stamp(text: str) -> np.datetime64:
        if NUMPY_ISO.fullmatch(text):
            return np.datetime64(text)
        return _in_numpy(datetime.datetime.fromisoformat(text))

    return np.array([stamp(text.strip()) for text in texts.flat], "datetime64").reshape(texts.shape)


def epoch_of(dates: np.ndarray, name: str = "x") -> np.datetime64:
    """The day of the earliest."""
    known = dates[~np.isnat(dates)]
    if not known.size:
        raise ValueError(f"there are no points to fit: every date in {name} is missing")
    return known.min().astype("datetime64[D]")


def days_since(epoch: np.datetime64, dates: np.ndarray) -> np.ndarray:
    """Whole days are counted apart, since nanoseconds overflow in 292 years."""
    midnight = dates.astype("datetime64[D]")
    return np.asarray((midnight - epoch) / DAY + (dates - midnight) / DAY)


def dates_after(epoch: np.datetime64, days: Array) -> np.ndarray:
    """The inverse of `days_since`. What is not finite, or lies past all calendars, is NaT."""
    known = np.abs(days) < 1e8
    whole, part = np.divmod(np.where(known, days, 0), 1)
    midnight = epoch + whole.astype("timedelta64[D]")
    fits = np.all((NANOSECOND_YEARS[0] < midnight) & (midnight < NANOSECOND_YEARS[1]))
    tick = np.timedelta64(1, "ns" if fits else "us")
    dates = midnight + np.rint(part * (DAY / tick)).astype(np.int64) * tick
    return np.where(known, dates, np.array("NaT", dates.dtype))[()]


def _kind_of_time(item: object) -> str | None:
    """NumPy's letter for dates or for durations."""
    if isinstance(item, datetime.date | np.datetime64) or is_instance(item, "pandas", "Period"):
        return "M"
    return "m" if isinstance(item, datetime.timedelta | np.timedelta64) else None


def _in_numpy(item: Any) -> Any:
    """As `datetime64` or `timedelta64`. A period, such as a month, stands for its start."""
    if is_instance(item, "pandas", "Period"):
        item = item.start_time
    if hasattr(item, "to_numpy"):  # pandas, which has nanoseconds
        return item.to_numpy()
    if isinstance(item, datetime.datetime) and item.utcoffset() is not None:
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.timedelta64(item) if _kind_of_time(item) == "m" else np.datetime64(item)
