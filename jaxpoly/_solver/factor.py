"""Solve one series, and read off its coefficients."""

import math
from typing import NamedTuple

import numpy as np

from jaxpoly._solver.arnoldi import POWERS, VALUES, Metric, after_recurrence, arnoldi
from jaxpoly._solver.orthogonal import Solution, Space, by_recurrence
from jaxpoly._solver.points import Frame, Points, framed, typical_y, weights_of, zeroed
from jaxpoly._types import Array, Namespace


class Model(NamedTuple):
    """The powers of x from `lowest` to `degree`, less those that are `skipped`."""

    degree: int
    lowest: int = 0
    skipped: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """How many orthogonal polynomials it takes."""
        return self.degree + 1 - self.lowest

    @property
    def powers(self) -> tuple[int, ...]:
        return tuple(k for k in range(self.lowest, self.degree + 1) if k not in self.skipped)

    @property
    def unknowns(self) -> int:
        return self.size - len(self.skipped)

    @property
    def has_constant(self) -> bool:
        return not self.lowest and 0 not in self.skipped


class Factored(NamedTuple):
    """A solved series, with what it takes to draw conclusions from it."""

    frame: Frame
    offset: Array | float  # the fit is this, plus the solution
    y: Array  # less the offset
    penalty: Array | None  # the ridge, in the units of the weights
    solution: Solution
    ok: Array


class Coefficients(NamedTuple):
    ok: Array
    coef: Array


def coefficients(xp: Namespace, model: Model, passes: int, points: Points) -> Coefficients:
    """What `solve` returns."""
    solved = factor(xp, model, passes, points, with_values=False)
    return Coefficients(solved.ok, representable(xp, model, solved, in_powers(xp, solved)))


class LinearMap(NamedTuple):
    """coef = y @ matrix."""

    ok: Array
    matrix: Array  # NaN unless the dtype can hold the coefficients of any y whose square it can
    weight: Array


def linear_map(xp: Namespace, model: Model, passes: int, points: Points) -> LinearMap:
    """What `coefficients` does to any y on one concrete design."""
    solved = factor(xp, model, passes, points)
    weight, solution = weights_of(xp, points), solved.solution
    powers = xp.stack(solution.basis[POWERS]) * xp.stack(solution.inverse_norms)[:, None]
    matrix = (at_the_points(xp, solved) * weight).T @ powers
    matrix *= np.isin(range(model.degree + 1), model.powers)
    limit = xp.smallest_normal(matrix) ** 0.25
    in_range = limit < solved.frame.gain**model.degree < 1 / limit
    return LinearMap(solved.ok, matrix if solved.ok and in_range else math.nan * matrix, weight)


def factor(
    xp: Namespace,
    model: Model,
    passes: int,
    points: Points,
    *,
    typical: Array | None = None,
    also_at: Array | None = None,
    with_values: bool = True,
    with_powers: bool = True,
) -> Factored:
    """Solve by Forsythe's recurrence, or by Arnoldi's with some `passes`.

    The basis is written at the points, in powers of x, and at the t in `also_at`.
    """
    series = points.series
    frame, t = framed(xp, points)
    penalty = None if series.ridge is None else series.ridge * points.unit**2
    offset, y = lowered(xp, model, points, typical)
    start = _lowest_power(xp, model, frame, series.x, series.x_low)
    start = zeroed(xp, points.present, start)

    others: list[Space] = []
    if with_powers or passes or penalty is not None:
        first = xp.one_hot(model.lowest, model.degree + 1, frame.gain)
        first = first * reach(xp, frame) ** -model.lowest if model.lowest else first
        others.append(frame.powers(first))
    if also_at is not None:
        x = frame.centre + (frame.centre_low + also_at / frame.gain)
        others.append(Space(_lowest_power(xp, model, frame, x, None), also_at))

    if passes or penalty is not None:
        skipped = np.isin(range(model.degree + 1), model.skipped) if model.skipped else None
        prior = 0.0 if penalty is None else -offset * first
        metric = Metric(points.weight, penalty, prior, model.lowest, xp.indexable(skipped))
        if passes:
            solution = arnoldi(xp, [Space(start, t), *others], y, metric, model.size, passes)
        else:
            solution = after_recurrence(xp, t, start, others, y, metric, model.size, with_values)
    else:
        solution = by_recurrence(xp, t, start, y, points.weight, model.size, others, with_values)
    ok = solution.ok & points.valid & (xp.abs(solution.amounts[-1]) < math.inf)
    return Factored(frame, offset, y, penalty, solution, ok)


def lowered(
    xp: Namespace, model: Model, points: Points, typical: Array | None = None
) -> tuple[Array | float, Array]:
    """A typical y, if the model's constant is free to make up for it, and y less that."""
    series, y = points.series, points.series.y
    offset: Array | float = 0.0
    if model.has_constant:
        offset = typical_y(xp, points) if typical is None else typical
        offset = offset if series.ridge is None else xp.where(series.ridge[0] == 0, offset, 0.0)
        y = xp.stored(zeroed(xp, points.present, y - offset))
    return offset, y if series.y_low is None else xp.opaque(y) + series.y_low


def in_powers(xp: Namespace, solved: Factored) -> Array:
    """The fit's coefficients."""
    coef = xp.combine(solved.solution.amounts, solved.solution.basis[POWERS])
    return xp.add_to_first(coef, solved.offset)


def at_the_points(xp: Namespace, solved: Factored) -> Array:
    """Each qₖ at each point, as `(size, n)`."""
    return xp.stack(solved.solution.basis[VALUES])


def representable(xp: Namespace, model: Model, solved: Factored, coef: Array) -> Array:
    """The coefficients, with NaN where the fit failed or where the dtype cannot hold one."""
    amounts, gain = solved.solution.amounts, solved.frame.gain
    tiny = xp.smallest_normal(coef)
    faint = tiny / xp.epsilon(coef)  # a typical size at which underflow is more than rounding
    height, top = xp.total_size(amounts), gain**model.degree
    in_range = solved.ok & (top > tiny) & (top * height > faint)
    if not model.skipped and xp.surely(in_range) and xp.surely_finite(coef, coef):
        return coef
    scales = xp.powers_of(xp.constant(gain), model.degree + 1)
    underflows = (scales < tiny) | ((xp.abs(coef) < tiny) & (scales * height < faint))
    held = xp.isfinite(coef) & ~(underflows & (height > 0) & (scales < 1))
    coef = xp.where(held, coef, math.nan)
    if model.unknowns <= model.degree:
        coef = xp.where(along(np.isin(range(model.degree + 1), model.powers), gain), coef, 0.0)
    return xp.where(solved.ok, coef, math.nan)


def reach(xp: Namespace, frame: Frame) -> Array:
    """The greatest |x|, or 1 if that is 0."""
    farthest = xp.maximum(-frame.least, frame.greatest)
    return xp.where(farthest > 0, farthest, 1.0)


def along(values: Array, lanes: Array) -> Array:
    """An array that is the same in every lane, with an axis for the lanes if there is one."""
    return values[..., None] if lanes.ndim else values


def _lowest_power(xp: Namespace, model: Model, frame: Frame, x: Array, low: Array | None) -> Array:
    if not model.lowest:
        return xp.ones_like(x)
    return ((x if low is None else x + low) / reach(xp, frame)) ** model.lowest
