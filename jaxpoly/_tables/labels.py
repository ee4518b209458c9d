"""A column that says which group each row belongs to."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxpoly._tables import arrow
from jaxpoly._tables.cells import Column

# Only these are numbers, so that a code such as 007 or 1E5 stays as it was typed.
WHOLE, DECIMAL = r"0|-?[1-9]\d{0,17}", r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?"


class Grouping(NamedTuple):
    name: str  # of the column
    labels: np.ndarray  # (groups,), sorted: numbers if all are, and otherwise text
    texts: list[str]  # the same, as they stand in the file
    lines: np.ndarray  # of every row, whether or not it is used
    codes: np.ndarray  # the index of each such row's label, or −1 if it has none


def read_labels(column: Column, missing: Sequence[str]) -> Grouping:
    """Only an empty cell or one of the user's marks is missing: NA and None are likely names."""
    found, codes = arrow.distinct(column.cells)
    is_label = ~np.isin(found, list({"", *missing} - {"any", "none"}))
    texts = labels = np.array(found, str)[is_label]
    for pattern, kind in (DECIMAL, float), (WHOLE, int):
        are_numbers = all(re.fullmatch(pattern, text, re.ASCII) for text in texts)
        if are_numbers and len(set(texts.astype(kind))) == len(texts):
            labels = texts.astype(kind)
    order, ranks = np.argsort(labels), np.full(len(found), -1)
    ranks[is_label] = np.argsort(order)
    return Grouping(column.name, labels[order], texts[order].tolist(), column.lines, ranks[codes])
