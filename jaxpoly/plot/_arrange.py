"""Sort the rows of some results into panels, and place them along an axis."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxpoly._lab import table
from jaxpoly._lab.result import Decomposition
from jaxpoly._lab.settings import level
from jaxpoly._lab.table import Row

MOST_PANELS = 12
AXES = {"degree": "degree", "model": "label", "points": "points", "ridge": "ridge"}
AXES |= {"noise": "noise_sd"}

type Results = Decomposition | Iterable[Decomposition]


class Arrangement(NamedTuple):
    title: str
    bias_name: str
    along: str  # the key of a row that runs along the x axis
    places: dict[object, float]  # of each of its values
    ticks: list[str] | None  # the names of those places, unless they are numbers
    panels: dict[str, list[Row]]  # by title, each in order along the axis

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.panels.values() for row in rows]


def arrange(results: Results, along: str | None) -> Arrangement:
    listed = list(results) if isinstance(results, Iterable) else [results]
    if not listed or not all(isinstance(result, Decomposition) for result in listed):
        raise ValueError("this plot takes a Decomposition, a sweep, or a list of Decompositions")
    for other in listed[1:]:
        if difference := _difference(listed[0], other):
            raise ValueError(
                f"these results differ in their {difference}, so one plot cannot join them: only "
                "the degrees or models, points, ridge and noise may vary"
            )
    rows = [*result.rows() for result in listed]
    keys = table.varied(rows)
    if len({tuple(row[key] for key in keys) for row in rows}) < len(rows):
        raise ValueError("two of these rows have the same settings: plot each experiment apart")
    if along is None:
        key = max(keys, key=lambda key: len({row[key] for row in rows}))
    elif (key := AXES.get(along, along)) not in rows[0] or key not in table.NAMES:
        choices = ", ".join(name for name, known in AXES.items() if known in rows[0])
        raise ValueError(f"along must be one of {choices}, not {along!r}")

    places, ticks = _places(list(dict.fromkeys(row[key] for row in rows)))
    others = [other for other in keys if other != key]
    panels: dict[str, list[Row]] = {}
    for row in rows:
        panels.setdefault(table.name(row, others), []).append(row)
    if len(panels) > MOST_PANELS:
        raise ValueError(f"a figure is limited to {MOST_PANELS} panels, and this has {len(panels)}")
    for group in panels.values():
        group.sort(key=lambda row: places[row[key]])
    settings = listed[0].settings
    return Arrangement(
        settings.heading(keys), table.bias_name(settings), key, places, ticks, panels
    )


def _places(values: list) -> tuple[dict[object, float], list[str] | None]:
    """Labels that are all numbers go where those numbers are, and any others one step apart."""
    with contextlib.suppress(ValueError):
        numbers = [float(value) for value in values]
        if np.isfinite(numbers).all() and len(set(numbers)) == len(numbers):
            return dict(zip(values, numbers, strict=True)), None
    return {value: k for k, value in enumerate(values)}, list(map(level, values))


def _difference(one: Decomposition, other: Decomposition) -> str | None:
    """What makes two results unlike. Functions may share a name, so their values are compared."""
    first, second = one.settings, other.settings
    if bool(first.degrees) != bool(second.degrees):
        return "kind of model"
    comparable = first.design_text == "given" and first.points == second.points
    moved = comparable and np.any(first.design != second.design)
    if first.design_text != second.design_text or moved:
        return "design"
    for name in "domain", "test_x", "intercept":
        if not np.array_equal(getattr(first, name), getattr(second, name)):
            return name
    if not np.array_equal(one.x, other.x) or not np.allclose(one.truth, other.truth, 1e-9, 0):
        return "test data" if first.from_data else "target"
    return None
