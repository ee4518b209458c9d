"""Real data for `bootstrap`: its complete rows, paired by their labels."""

from typing import Any, NamedTuple

import numpy as np

from jaxpoly._lab.experiment import MAX_FIXED_POINTS, MAX_HEIGHT, host_copy
from jaxpoly._lab.general.frames import Frame, columns_of, is_frame, take_rows
from jaxpoly._runtime.arrays import gaps_among, is_instance
from jaxpoly._runtime.checks import check_size

MAX_VALUES = 10**7  # rows × features; each core holds a resample of them


class Rows(NamedTuple):
    """Those that are complete."""

    x: np.ndarray  # (n,) or (n, features). A column that is not numbers is NaN here
    y: np.ndarray
    frame: Frame | None  # x as it was given, if that is a DataFrame
    names: list | None  # of the features
    incomplete: int  # how many other rows there were

    def describe(self, what: str) -> str:
        gaps = f" ({self.incomplete:,} more are incomplete)" if self.incomplete else ""
        return f"{len(self.y):,} {what}{gaps}"

    def require_numbers(self) -> None:
        if (is_text := np.isnan(self.x[0])).any():
            name = (self.names or [])[is_text.argmax()]
            raise ValueError(
                f"column {name!r} of x must hold real numbers: only a model with fit and predict "
                "can take other kinds"
            )


def complete_rows(x: Any, y: Any, prefix: str = "") -> Rows:
    """`prefix` is what messages put before x and y."""
    x = _paired(x, y, prefix)
    points, gaps = _features(f"{prefix}x", x)
    points, values = _flattened(points), _flattened(host_copy(f"{prefix}y", y))
    if values.ndim != 1 or points.ndim not in (1, 2) or len(points) != len(values):
        raise ValueError(
            f"{prefix}x must have shape (n,) or (n, features) and y (n,), but they have "
            f"{points.shape} and {values.shape}"
        )
    check_size(f"the number of {prefix}rows", len(values), MAX_FIXED_POINTS)
    check_size(f"{prefix}rows × features", points.size, MAX_VALUES)
    kept = np.flatnonzero(~np.isnan(values) & ~gaps.any(tuple(range(1, gaps.ndim))))
    if not points[kept].size:
        raise ValueError(f"{prefix}x and y have no complete row")
    if np.isinf(points[kept]).any() or np.abs(values[kept]).max() > MAX_HEIGHT:
        raise ValueError(f"{prefix}x must be finite, and y below 1e100: use NaN to leave a row out")
    frame = take_rows(x, kept) if is_frame(x) else None
    return Rows(points[kept], values[kept], frame, _names(x), len(values) - len(kept))


def held_out_rows(test: object, data: Rows) -> Rows:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise ValueError("test must be a pair (x, y)")
    rows = complete_rows(test[0], test[1], "test ")
    renamed = data.names is not None and rows.names is not None and data.names != rows.names
    if rows.x.shape[1:] != data.x.shape[1:] or renamed:
        raise ValueError("test x must have the features of x: the same columns, in the same order")
    if data.frame is not None and rows.frame is None:  # a model that learnt names needs them
        columns = dict(zip(data.frame.columns, rows.x.reshape(len(rows.x), -1).T, strict=True))
        return rows._replace(frame=type(data.frame)(columns))
    return rows


def _features(name: str, x: Any) -> tuple[np.ndarray, np.ndarray]:
    """x as numbers, and where it has gaps."""
    if not is_frame(x) or not x.shape[1]:
        return (points := host_copy(name, x)), np.isnan(points)
    points, gaps = np.full(x.shape, np.nan), np.empty(x.shape, bool)
    for k, column in enumerate(columns_of(x)):
        try:
            points[:, k] = host_copy(name, column)
            gaps[:, k] = np.isnan(points[:, k])
        except ValueError:  # text or dates
            gaps[:, k] = gaps_among(np.array(column.to_list(), object))
    return points, gaps


def _paired(x: Any, y: Any, prefix: str) -> Any:
    """x with its rows first. Labelled rows must be those of y."""
    if all(is_instance(a, "xarray", "DataArray") and a.ndim for a in (x, y)):
        if (rows := y.dims[0]) not in x.dims:
            raise ValueError(
                f"{prefix}y runs along the dimension {rows!r}, but x has {x.dims}: rename it, or "
                "pass .to_numpy() to pair the rows by position"
            )
        x = x.transpose(rows, ...)
        indexes = x.indexes.get(rows), y.indexes.get(rows)
    else:
        indexes = getattr(x, "index", None), getattr(y, "index", None)
    if all(hasattr(index, "equals") for index in indexes) and not indexes[0].equals(indexes[1]):
        raise ValueError(f"{prefix}x and y have different indexes: align them first")
    return x


def _names(x: Any) -> list | None:
    if is_instance(x, "xarray", "DataArray"):
        names = x.indexes.get(x.dims[-1]) if x.ndim == 2 else None
    else:
        names = x.columns if is_frame(x) else getattr(x, "column_names", None)  # Arrow's
    return None if names is None else list(names)


def _flattened(array: np.ndarray) -> np.ndarray:
    return array[:, 0] if array.shape[1:] == (1,) else array
