"""Well-conditioned columns for the fits that the Newton polynomials do not suit as they stand.

- A list of powers may skip some, as 1, x and x³ do. The Newton polynomials have them all.
- A ridge may differ from one coefficient to the next, as when it leaves the constant free. Nodes at
  x = 0 then no longer stand for it, and on calendar years the columns become nearly parallel.

Gaussian elimination mends both. It works on coefficients in the Newton basis of the data, because
there nearly parallel polynomials differ by numbers that are small, but accurate.

A polynomial is held as one row: its coefficients in that basis, and then those in powers of x.
Beside it goes a running error bound: the same sums with no signs, which show what has cancelled.
"""

from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.loops import Arrays, Stack, for_each, scan, stack
from jaxpoly._runtime.ops import join, largest, namespace, peak, roll, shared, take, vecmat, where
from jaxpoly._solver.arithmetic import count, epsilon, masked, reciprocal
from jaxpoly._solver.failures import distinct_nodes
from jaxpoly._solver.newton import Leja, NewtonBasis, leja_basis
from jaxpoly._solver.points import Points
from jaxpoly._solver.products import Terms, kronecker, lower_set
from jaxpoly._types import Array, abs

# If more than this many powers are left out for each that is kept, elimination starts from the
# powers, and otherwise from the Newton polynomials. Neither start suits every list:
#
#     digits kept                          from the powers   from the Newton polynomials
#     1, x, x²⁰                            15                9
#     1, x², x⁴, …, x¹², an isolated x     0                 15
SPARSE = 2
CANCELLED = 0.8  # a sum below epsilon to this power, times the size of its terms, is rounding


class Polynomials(NamedTuple):
    """One for each power to be fitted. The other fields are those of a `Design`."""

    leja: Leja  # the basis in which they are written
    columns: Stack
    in_newton: Array
    in_powers: Array
    determined: Array


def eliminate(powers: tuple[int, ...], points: Points) -> Polynomials:
    """Polynomials that span `powers`. The first is 1, if 0 is among them."""
    degree, lowest = max(powers, default=0), min(powers, default=0)
    leja = leja_basis(points.u, points.precision, degree, points.origin, lowest=lowest)
    distinct = join([leja.nonzero[:lowest], distinct_nodes(leja, lowest)])
    left_out = [k for k in range(lowest, degree) if k not in powers]
    if not powers:  # the zero polynomial
        rows, determined = join([0 * leja.in_powers] * 2, axis=1), points.valid[None]
    elif len(left_out) > SPARSE * len(powers):
        terms, basis = tuple((k,) for k in range(degree + 1)), leja.basis
        rows, determined = from_monomials(
            terms, np.array(powers), (basis,), (points.origin,), distinct, points.ridge
        )
    else:
        rows = join([shared(np.eye(degree + 1), points.origin), leja.in_powers], axis=1)[lowest:]
        determined = distinct[lowest:]
        if points.ridge is not None:
            # Once the points have run out, the ridge acts as data at x = 0.
            nodes = where(leja.nonzero, leja.basis.nodes, -points.origin)
            leja = leja._replace(basis=NewtonBasis(nodes, leja.basis.gains))
            weights = _weights(distinct, points.ridge**0.5 + 0 * distinct)
            rows, bounds = _under_ridge(rows, leja.basis, points.origin, weights)
            rows, determined = _lu(rows, bounds, weights)
        if left_out:
            rows, found = _without(left_out, rows)
            determined = (found & (count(determined) >= len(powers)))[None]

    in_newton, in_powers, values = rows[:, : degree + 1], rows[:, degree + 1 :], stack(leja.values)
    columns = for_each(lambda coef: vecmat(coef, values), in_newton)
    return Polynomials(leja, columns, in_newton, in_powers, determined)


def from_monomials(
    terms: Terms,
    fitted: np.ndarray,
    bases: tuple[NewtonBasis, ...],
    origins: Arrays,
    distinct: Array,
    ridge: Array | None,
) -> Arrays:
    """Rows that span some monomials, in one variable or several, and whether each was found.

    Args:
        terms: the exponents of the monomials that have a coefficient.
        fitted: the indices of those among them to span.
        bases, origins: for each variable.
        distinct: for each Newton polynomial or product, whether it is more than 0 at the data.
    """
    products, constant = lower_set(terms), ((0,) * len(bases),)
    own = [_powers(*pair, ridge is not None) for pair in zip(bases, origins, strict=True)]
    newton_tables, errors, unit_tables = zip(*own, strict=True)
    in_powers, units = (
        shared(np.eye(len(terms)), origins[0]),
        kronecker(unit_tables, constant, terms)[0],
    )
    rows, bounds = (
        join([kronecker(tables, terms, products), in_powers], axis=1)[fitted]
        for tables in (newton_tables, errors)
    )
    weights = _weights(distinct, 0 * in_powers[0] if ridge is None else ridge**0.5 * units)
    rows, found = _lu(rows, bounds, weights)
    in_newton, in_powers = rows[:, : len(products)], rows[:, len(products) :]
    return join([in_newton, masked(in_powers * units, in_powers != 0, 0.0)], axis=1), found


def _powers(basis: NewtonBasis, origin: Array, has_ridge: bool) -> Arrays:
    """The polynomials (x / reach)ᵏ, where reach is the largest |x|, so that they stay in range.

    Returns their coefficients in the Newton basis, the bounds of those, and the row of reach⁻ᵏ.
    """
    size, reach = len(basis.nodes), largest(abs(origin + basis.nodes))
    reach = namespace(reach).maximum(reach, 1) if has_ridge else reach + (reach == 0)

    def step(state: Arrays, _: int) -> tuple[Arrays, Arrays]:
        return _times_x(state, (origin + basis.nodes) / reach, basis.gains * reach), state

    one = shared(np.tile(np.eye(1, size)[0], 2), origin)
    rows, bounds = (stack(a)[:, :size] for a in scan(step, (one, one), size)[1])
    return rows, bounds, reach ** -shared(np.arange(size)[None], origin)


def _weights(distinct: Array, root_ridge: Array) -> Array:
    """The weight in the loss of each entry of a row: 1 for data, and √ridge for a penalty."""
    return join([distinct.astype(root_ridge.dtype), root_ridge])


def _under_ridge(omegas: Array, basis: NewtonBasis, origin: Array, weights: Array) -> Arrays:
    """Polynomials xʲ · ωₘ of rising degree, and their bounds, from the rows of the ωₘ.

    Where the ridge outweighs the data, the next polynomial has j + 1, and otherwise m + 1.
    """
    xp, size = namespace(omegas), len(basis.nodes)
    nodes, gains = (origin + basis.nodes)[:, None], basis.gains[:, None]

    def step(state: Arrays, _: int) -> tuple[Arrays, Arrays]:
        """Here polynomials are columns, and column i is xʲ · ωₘ₊ᵢ. The bounds go beside them."""
        current = state[0][:, 0]
        pivot, height = peak(abs(current) * weights)
        state = tuple(columns / (height + (height == 0)) for columns in state)
        following = (
            xp.where((pivot >= size) | (height == 0), higher, xp.roll(columns, -1, 1))
            for higher, columns in zip(_times_x(state, nodes, gains), state, strict=True)
        )
        return tuple(following), tuple(columns[:, 0] for columns in state)

    columns = omegas.swapaxes(0, 1)
    return tuple(map(stack, scan(step, (columns, abs(columns)), len(omegas))[1]))


def _times_x(row_and_bound: Arrays, nodes: Array, gains: Array) -> Arrays:
    """x times a polynomial, by x · ωₖ = nodes[k] · ωₖ + ωₖ₊₁ / gains[k]."""

    def product(row: Array, nodes: Array) -> Array:
        in_newton, in_powers = row[: len(nodes)], row[len(nodes) :]
        return join([nodes * in_newton + roll(in_newton / gains, 1), roll(in_powers, 1)])

    row, bound = row_and_bound
    return product(row, nodes), product(bound, abs(nodes))


def _lu(rows: Array, bounds: Array, weights: Array) -> Arrays:
    """Take each row out of the later ones, pivoting on its largest weighted entry.

    Returns the rows, scaled to make that entry 1, and whether each was more than rounding.
    """
    index = shared(np.arange(len(weights)), weights[0])

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        rows, bounds = state
        pivot, height = peak(abs(rows[k]) * weights)
        found = height > epsilon(height) ** CANCELLED * largest(bounds[k] * weights)
        row, bound = (a[k] / masked(height, found, 1.0) for a in state)
        is_pivot = (index == pivot) & found
        column = vecmat(is_pivot.astype(rows.dtype), rows.swapaxes(0, 1))
        factors = (column * reciprocal(take(row, pivot), found))[:, None]
        rows, bounds = rows - factors * row, bounds + abs(factors * bound)
        return (rows * ~is_pivot, bounds * ~is_pivot), (row, found)

    return tuple(map(stack, scan(step, (rows, bounds), len(rows))[1]))


def _without(left_out: list[int], rows: Array) -> Arrays:
    """For each power to leave out, pivot on the row that has most of it, and then drop that row.

    Returns the other rows, and whether every pivot was found.
    """
    xp, size, number = namespace(rows), rows.shape[1] // 2, rows[0, 0]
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
    return xp.take_along_axis(rows, kept[:, None], 0), xp.all(stack(found), 0)
