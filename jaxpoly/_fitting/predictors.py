"""The caller's x: its names if it has any, and its dates or durations as numbers."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._fitting.terms import check_names, listed
from jaxpoly._runtime import checks, dates, labels
from jaxpoly._runtime.arrays import Unwrapped, as_numbers, is_instance, rules, unwrapped
from jaxpoly._runtime.ops import namespace
from jaxpoly._types import PerVariable

# An array, or else a mapping or a table with a column for each variable.
type X = ArrayLike | Mapping[str, ArrayLike]

TABLES = ("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table")


class Variable(NamedTuple):
    """What a fit remembers of one x."""

    name: str | None = None  # None for a plain array
    epoch: np.datetime64 | None = None  # if it was dates, the day from which it counts days
    durations: bool = False  # whether it was durations, and so counts days

    @property
    def label(self) -> str:
        """What messages call it."""
        return "x" if self.name is None else f"x[{self.name!r}]"

    @property
    def meaning(self) -> str:
        """What an equation calls it, such as "t in days since 2020-01-01"."""
        if self.epoch is None and not self.durations:
            return self.name or "x"
        days = "days" if self.epoch is None else f"days since {self.epoch}"
        return days if self.name is None else f"{self.name} in {days}"


def is_table(x: object) -> bool:
    return any(is_instance(x, *kind) for kind in TABLES)


def named_columns(x: Any, y: object) -> dict[str, object] | None:
    """The variables of a mapping, or of a table beside one series of y. An array has none."""
    if is_table(x):
        shape = np.shape(y) if hasattr(y, "shape") else unwrapped("y", y).values.shape
        is_a_batch = len(shape) != 1 or (shape[0] != len(x) and shape[0] == x.shape[1])
        if is_a_batch:
            return None
    elif not isinstance(x, Mapping):
        return None
    keys = _keys(x)
    if not keys:
        raise ValueError("x has no variables: give it one array for each, as in {'p': p, 'T': T}")
    checks.check_size("the number of variables", len(keys), checks.MAX_TERMS)
    return {name: x[key] for name, key in keys.items()}


def read_x(name: str | None, x: object, takes_dates: bool) -> tuple[Variable, Unwrapped]:
    """One variable of the data, as numbers."""
    variable = Variable(name)
    given = dates.unwrapped_x(variable.label, x)
    if takes_dates and given.values.dtype.kind == "M":
        variable = Variable(name, epoch=dates.epoch_of(np.asarray(given.values), variable.label))
    elif takes_dates and given.values.dtype.kind == "m":
        variable = Variable(name, durations=True)
    else:
        return variable, as_numbers(variable.label, given)
    return variable, as_x(given.values, variable)


def as_x(x: object, variable: Variable, name: str | None = None) -> Unwrapped:
    """New values of one variable. One of times takes days, or its own kind; dates also as text."""
    name = name or variable.label
    given = dates.unwrapped_x(name, x)
    times, kind, epoch = given.values, given.values.dtype.kind, variable.epoch
    if kind == "m" and variable.durations:
        return Unwrapped(dates.in_days(name, np.asarray(times)))
    if kind in "MU" and epoch is not None:
        stamps = dates.from_iso(np.asarray(times)) if kind == "U" else np.asarray(times)
        return Unwrapped(dates.days_since(epoch, stamps))
    if kind in "Mm":
        made_on = "durations" if variable.durations else "numbers" if epoch is None else "dates"
        raise ValueError(
            f"{name} is {'dates' if kind == 'M' else 'durations'}, but the fit was made on "
            f"{made_on}: give the same kind"
        )
    return as_numbers(name, given)


def new_x(x: object, variables: tuple[Variable, ...]) -> PerVariable:
    """Where to evaluate a fit, as an `Unwrapped` for each variable."""
    columns = by_name("x", x, variables)
    return as_x(columns[0], variables[0]) if len(columns) == 1 else in_one_shape(columns, variables)


def in_one_shape(columns: list, variables: tuple[Variable, ...]) -> tuple[Unwrapped, ...]:
    """New values of some variables, broadcast against each other."""
    columns = _by_dimensions(columns)
    labelled = {v.label: column for v, column in zip(variables, columns, strict=True)}
    labels.check_indexes(-1, labelled)
    given = tuple(map(as_x, columns, variables, strict=True))
    shapes = {name: own.values.shape for name, own in zip(labelled, given, strict=True)}
    shape = checks.batch_shape("the variables", **shapes)
    checks.check_size("the size of the result", int(np.prod(shape, dtype=float)))

    def broadcast(array: Any) -> Any:
        with rules(namespace(array)):
            return namespace(array).broadcast_to(array, shape)

    return jax.tree.map(broadcast, given)


def by_name(what: str, x: Any, variables: tuple[Variable, ...]) -> list:
    """The value of each variable in turn. A table may have other columns, and one needs no name."""
    names = [variable.name for variable in variables if variable.name is not None]
    is_named = bool(names) and (isinstance(x, Mapping) or is_table(x))
    if not is_named and len(names) > 1:
        example = ", ".join(f"{name!r}: ..." for name in names[:3])
        raise ValueError(f"the fit is in {listed(names)}, so give {what} by name: {{{example}}}")
    if not is_named:
        return [x]
    keys = _keys(x)
    may_have_others = is_table(x) or is_instance(x, "xarray", "Dataset")
    if is_instance(x, "xarray", "Dataset"):
        keys |= _keys(x.coords)
    if not (may_have_others and set(names) <= set(keys)):
        check_names(what, keys, names, needs_all=True)
    return [x[keys[name]] for name in names]


def _keys(x: Any) -> dict[str, object]:
    """Each key of a mapping or a table, under its text."""
    if is_instance(x, "pyarrow", "Table"):
        keys = x.column_names
    else:
        keys = list(x if isinstance(x, Mapping) else x.columns)
    names = list(map(str, keys))
    if len(set(names)) < len(names):
        repeated = dict.fromkeys(name for name in names if names.count(name) > 1)
        raise ValueError(f"x has more than one variable called {listed(list(repeated))}")
    return dict(zip(names, keys, strict=True))


def _by_dimensions(columns: list) -> list:
    """xarray's arrays broadcast by the names of their dimensions, and not by position."""
    named = {j: a for j, a in enumerate(columns) if is_instance(a, "xarray", "DataArray")}
    if len(named) > 1:
        xarray = sys.modules["xarray"]
        arrays = xarray.broadcast(*xarray.align(*named.values(), join="exact"))
        named = dict(zip(named, arrays, strict=True))
    return [named.get(j, column) for j, column in enumerate(columns)]
