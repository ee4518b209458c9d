"""What `solve`, `fit` and `cross_validate` accept, checked and ready for the solver."""

import dataclasses
import math
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._fitting import groups as grouping
from jaxpoly._fitting import refusals
from jaxpoly._fitting.predictors import Variable, named_columns, read_x
from jaxpoly._fitting.terms import powers_for, terms_for
from jaxpoly._runtime import checks, labels
from jaxpoly._runtime.arrays import (
    as_array,
    cast,
    high_and_low,
    is_concrete,
    is_plain,
    on_host,
    rules,
    working_type,
)
from jaxpoly._runtime.batch import as_rows, map_series
from jaxpoly._solver.points import Series, is_complete
from jaxpoly._solver.products import in_order, lower_set
from jaxpoly._solver.variables import as_tuple, coefficient_count
from jaxpoly._types import Array, Powers, Tree

MOST_AXES = 64  # as in NumPy


class Problem(NamedTuple):
    """Checked arguments. The arrays of `series` have their points along the last axis."""

    xp: ModuleType  # `numpy` or `jax.numpy`
    powers: Powers  # in order of degree, for the solver
    chosen: Powers  # the same in the caller's order
    series: Series
    batch: tuple[int, ...]  # the broadcast shape of the leading axes
    variables: tuple[Variable, ...]
    groups: grouping.Groups | None

    def run(self, function: Callable, *static: Hashable, compiles: bool = True) -> Tree:
        """`function(powers, *static, series)` for every series.

        `compiles` is false for a function that sorts or iterates, which NumPy does better.
        """
        rows, batch = self.series, self.batch
        if self.xp is np and is_complete(rows.x, rows.y, rows.sigma):
            rows = Series(rows.x, rows.y, rows.sigma, rows.ridge, rows.x_low, complete=True)
        if batch:
            rows = jax.tree.map(lambda array: as_rows(array, array.ndim - 1, batch), rows)
        terms = coefficient_count(self.powers) if compiles else None
        return map_series(self.xp, function, (self.powers, *static), (rows,), batch, terms)

    def for_groups(self, function: Callable[[Problem], Tree]) -> Tree:
        """`function(problem)`. Any groups become the first axis of its batch."""
        if self.groups is None:
            return function(self)
        parts, sets = [], self.groups.by_size()
        with rules(self.xp):
            for which in sets:
                series = grouping.as_batch(self.series, self.groups, which, len(self.batch))
                batch = len(which), *self.batch
                parts.append(function(self._replace(series=series, batch=batch, groups=None)))
            return grouping.joined(parts, sets)

    def as_chosen(self, array: Array, axis: int = -1) -> Array:
        """An array with an entry for each coefficient, in the caller's order of the terms."""
        if self.chosen == self.powers:
            return array
        with rules(self.xp):
            return array.take(np.array(list(map(self.powers.index, self.chosen))), axis)

    def has_failed(self, ok: Array) -> bool:
        """Whether this is one concrete series, and not `ok`. Batches and tracers carry NaN."""
        return ok is not np.True_ and not ok.ndim and is_concrete(ok) and not on_host(ok)

    def require(self, ok: Array, points_needed: int | None = None) -> None:
        """Say why the series has failed, if it has."""
        if self.has_failed(ok):
            raise ValueError(refusals.why(self.powers, self.variables, self.series, points_needed))
        if self.batch and len(self.variables) > 1 and is_concrete(ok) and not on_host(ok).any():
            refusals.refuse_a_grid(self.variables, self.series)


def problem_of(
    x: object,
    y: object,
    degree: object,
    *,
    sigma: object = None,
    ridge: object = 0.0,
    intercept: object = True,
    interactions: object = True,
    axis: int | str = -1,
    by: object = None,
    takes_dates: bool = True,
) -> Problem:
    """Check and convert the arguments."""
    columns = None if type(x) is np.ndarray else named_columns(x, y)
    flags = checks.flag("intercept", intercept), checks.flag("interactions", interactions)
    powers, chosen = _terms(columns, degree, *flags)
    size = coefficient_count(powers)
    penalty = checks.ridges(ridge, size)
    if penalty is not None and len(penalty) > 1 and chosen != powers:
        penalty = penalty[np.array(list(map(chosen.index, powers)))]

    variables: tuple[Variable, ...]
    batch: tuple[int, ...]
    has_options = sigma is not None or penalty is not None or by is not None or axis != -1
    if is_plain(x) and is_plain(y) and not has_options and x.ndim == 1 and x.shape == y.shape:
        xp, series, variables, batch = np, Series(x, y), (Variable(),), ()  # a quarter quicker
    else:
        xp, series, variables = _converted(
            columns or {None: x}, y, sigma, by, penalty, axis, takes_dates
        )
        batch = _batch_shape(variables, series, is_plain_x=columns is None and axis == -1)
    points = series.y.shape[-1]
    if not points:
        raise ValueError("there are no points to fit: x and y are empty")
    groups = None if by is None else grouping.find_groups(by, points)
    width = len(lower_set(powers)) if len(variables) > 1 else size
    if batch or groups:
        count = len(groups.labels) if groups else 1
        checks.check_size("the batch's size", math.prod(batch) * max(points, count * width**2))
    checks.check_size("points × coefficients", points * width, checks.MAX_SERIES_SIZE)
    return Problem(xp, powers, chosen, series, batch, variables, groups)


def _terms(
    columns: dict | None, degree: object, intercept: bool, interactions: bool
) -> tuple[Powers, Powers]:
    """In the solver's order, and in the caller's. One variable is the same with a name or none."""
    if columns is None:
        return (powers_for(degree, intercept),) * 2
    terms = terms_for(list(columns), degree, intercept, interactions)
    if len(columns) == 1:
        return (tuple(sorted(power for (power,) in terms)),) * 2
    return in_order(terms), terms


def _converted(
    columns: dict,
    y: object,
    sigma: object,
    by: object,
    ridge: Array | None,
    axis: int | str,
    takes_dates: bool,
) -> tuple[ModuleType, Series, tuple[Variable, ...]]:
    """The namespace, the arrays in its dtype, and what kind each variable is."""
    if not isinstance(axis, str):
        axis = checks.whole_number("axis", axis, -MOST_AXES, MOST_AXES)
    xs = {Variable(name).label: column for name, column in columns.items()}
    axis, named = labels.aligned(axis, **xs, y=y, sigma=sigma, by=by)
    read = [read_x(name, named[Variable(name).label], takes_dates) for name in columns]
    variables, given = zip(*read, strict=True)
    values = as_array("y", named["y"])
    sigmas = None if sigma is None else as_array("sigma", named["sigma"])
    arrays = [*(own.values for own in given), values, *([] if sigmas is None else [sigmas])]
    xp, dtype = working_type(*arrays, ridge)
    if not -max(a.ndim for a in arrays) <= axis < max(1, *(a.ndim for a in arrays)) and axis != -1:
        raise ValueError(f"axis={axis} is out of range for y of shape {values.shape}")

    def arranged(array: Array) -> Array:
        """With the points last, and in the working dtype."""
        if array.ndim > 1 and axis != -1:
            if not -array.ndim <= axis < array.ndim:
                raise ValueError(f"axis={axis} is out of range for the shape {array.shape}")
            order = list(range(array.ndim))
            array = array.transpose(*order[:axis], *order[axis:][1:], axis)
        checks.check_size("the batch's size", array.size)
        return cast(array, dtype)

    with rules(xp):
        pairs = jax.tree.map(arranged, [high_and_low(own, dtype) for own in given])
        high, low = pairs[0] if len(pairs) == 1 else zip(*pairs, strict=True)
        series = Series(
            high, arranged(values), None, ridge if ridge is None else cast(ridge, dtype), low
        )
        if sigmas is not None:
            is_one_number = not sigmas.ndim and series.y.ndim
            sigmas = sigmas.repeat(series.y.shape[-1]) if is_one_number else sigmas
            series = dataclasses.replace(series, sigma=checks.deviations(xp, arranged(sigmas)))
    return xp, series, variables


def _batch_shape(
    variables: tuple[Variable, ...], series: Series, is_plain_x: bool
) -> tuple[int, ...]:
    xs = {v.label: x for v, x in zip(variables, as_tuple(series.x), strict=True)}
    if is_plain_x:
        refusals.refuse_unnamed_variables(series.x.shape, series.y.shape)
    batch = checks.series_shape(xs | {"y": series.y}, series.sigma)
    for name, x in xs.items():
        if x.shape[-1] == 1 and x.ndim > 1 and math.prod(batch) > 1:
            raise ValueError(
                f"{name} of shape {x.shape} makes series of one point each: flatten x and y"
            )
    return batch
