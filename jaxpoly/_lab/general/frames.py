"""The DataFrames of pandas and of polars, without importing either."""

from typing import Any

import numpy as np

from jaxpoly._runtime.arrays import is_instance

type Frame = Any


def is_frame(value: object) -> bool:
    return is_instance(value, "pandas", "DataFrame") or is_instance(value, "polars", "DataFrame")


def columns_of(frame: Frame) -> list:
    if is_instance(frame, "pandas", "DataFrame"):
        return [column for _, column in frame.items()]
    return frame.get_columns()


def take_rows(frame: Frame, rows: np.ndarray) -> Frame:
    """A new frame, whose rows count from 0 so that repeated ones have labels of their own."""
    if is_instance(frame, "pandas", "DataFrame"):
        return frame.take(rows).reset_index(drop=True)
    return frame[rows]
