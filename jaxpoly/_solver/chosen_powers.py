"""Well-conditioned polynomials that have only some of the powers, such as 1, x and x³.

The Newton polynomials have every power up to their degree, and the powers themselves are nearly
parallel. Gaussian elimination can start from either, and each of its steps may cost digits.

It usually starts from the Newton polynomials. For 1, x², x⁴, …, x¹² with an isolated x, that keeps
15 digits, where starting from the powers keeps none. If most powers are left out it starts from the
powers. For 1, x and x²⁰ that keeps 15 digits, where the Newton polynomials keep 9.
"""

from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.loops import Arrays, scan, stack
from jaxpoly._runtime.ops import (
    anywhere,
    join,
    largest,
    namespace,
    peak,
    roll,
    shared,
    take,
    vecmat,
)
from jaxpoly._solver.arithmetic import epsilon, masked, reciprocal
from jaxpoly._solver.newton import Leja
from jaxpoly._solver.points import Points
from jaxpoly._types import Array, abs

SPARSE = 2  # powers are sparse if more than this many are left out for each that is kept
CANCELLED = 0.8  # a sum below epsilon to this power, times the size of its terms, is rounding


class Polynomials(NamedTuple):
    """Each has a row of `degree + 1` coefficients, in both forms."""

    in_newton: Array
    in_powers: Array
    full_rank: Array  # whether the elimination found all its pivots


def with_powers(powers: tuple[int, ...], leja: Leja, points: Points) -> Polynomials:
    """As many independent polynomials as there are `powers`. The first is 1, if 0 is among them."""
    if not powers:  # the zero polynomial
        return Polynomials(0 * leja.in_powers, 0 * leja.in_powers, points.valid)
    left_out = [k for k in range(powers[0], powers[-1]) if k not in powers]
    if len(left_out) > SPARSE * len(powers):
        return _from_powers(powers, leja, points)
    return _from_newton(powers[0], left_out, leja)


def _from_newton(lowest: int, left_out: list[int], leja: Leja) -> Polynomials:
    """For each power to leave out, pivot on the ωₖ that has most of it, and then drop that one."""
    xp, size, number = namespace(leja.in_powers), len(leja.in_powers), leja.basis.nodes[0]
    rows = join([shared(np.eye(size), number), leja.in_powers], axis=1)[lowest:]
    row_index, column_index = (shared(np.arange(n), number) for n in rows.shape[:2])
    columns = size + xp.asarray(left_out[::-1])

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        (rows,), column = state, columns[k]
        pivot, _ = peak(abs(rows[:, column]))
        is_pivot, entry = row_index == pivot, take(rows[:, column], pivot)
        factors = rows[:, column] * reciprocal(entry, entry != 0)
        rows = rows - factors[:, None] * vecmat(is_pivot.astype(rows.dtype), rows)
        return (rows * (~is_pivot[:, None] & (column_index != column)),), (is_pivot, entry != 0)

    (rows,), (dropped, found) = scan(step, (rows,), len(left_out))
    kept = xp.argsort(stack(dropped).any(0), axis=0, stable=True)[: len(rows) - len(left_out)]
    rows = xp.take_along_axis(rows, kept[:, None], 0)
    return Polynomials(rows[:, :size], rows[:, size:], ~anywhere(~stack(found)))


def _from_powers(powers: tuple[int, ...], leja: Leja, points: Points) -> Polynomials:
    """Write each power in the Newton basis, and take it out of the higher ones at its pivot.

    Nearly parallel powers differ in Newton coefficients that are small, but accurate.
    """
    size, origin = len(leja.in_powers), points.origin
    reach = largest(abs(origin + leja.basis.nodes))  # the largest |x|, so that powers stay in range
    reach = reach + (reach == 0)
    own_power = shared(np.eye(size)[list(powers)], origin)
    # `bounds` are the same sums as `rows` with no signs, and so show how much has cancelled.
    rows, bounds = (a[np.array(powers)] for a in _powers_in_newton(leja, origin, reach))
    nonzero = leja.nonzero  # the other ωₖ are 0 at every point
    index = shared(np.arange(size), origin)

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        rows, bounds, in_powers = state
        pivot, _ = peak(abs(rows[k]) * nonzero)
        is_pivot, entry = index == pivot, take(rows[k] * nonzero, pivot)
        found = abs(entry) > epsilon(entry) ** CANCELLED * largest(bounds[k] * nonzero)
        row, bound, coef = (a[k] * reciprocal(entry, found) for a in state)
        factors = vecmat(is_pivot.astype(row.dtype), rows.swapaxes(0, 1))[:, None]
        rows, bounds = (
            (rows - factors * row) * ~is_pivot,
            (bounds + abs(factors * bound)) * ~is_pivot,
        )
        return (rows, bounds, in_powers - factors * coef), (row, coef, found)

    in_newton, in_powers, found = map(stack, scan(step, (rows, bounds, own_power), len(powers))[1])
    in_powers = masked(in_powers * reach**-index, in_powers != 0, 0.0)
    return Polynomials(in_newton, in_powers, ~anywhere(~stack(found)))


def _powers_in_newton(leja: Leja, origin: Array, reach: Array) -> Arrays:
    """The Newton coefficients of (x / reach)ᵏ for every k, and the same sums with no signs.

    They follow from x · ωₖ = xₖ · ωₖ + ωₖ₊₁ / gains[k], where xₖ is node k.
    """
    diagonal, below = (origin + leja.basis.nodes) / reach, 1 / (leja.basis.gains * reach)

    def times_x_over_reach(state: Arrays, _: int) -> tuple[Arrays, Arrays]:
        coef, bound = state
        coef = diagonal * coef + roll(below * coef, 1)
        return (coef, abs(diagonal) * bound + roll(below * bound, 1)), state

    one = shared(np.eye(1, len(diagonal))[0], origin)
    return tuple(map(stack, scan(times_x_over_reach, (one, one), len(diagonal))[1]))
