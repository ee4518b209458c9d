"""The polynomials that are orthonormal on the data, from which errors and leverages follow."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.batch import map_points
from jaxpoly._runtime.loops import Arrays, scan, stack
from jaxpoly._solver.arithmetic import epsilon, reciprocal, safe_sqrt
from jaxpoly._solver.design import Design
from jaxpoly._solver.newton import NewtonBasis, basis_values
from jaxpoly._solver.points import Points, is_long
from jaxpoly._solver.qr import QR, ZERO_EXPONENT
from jaxpoly._types import Array, Tree


class Orthonormal(NamedTuple):
    """The qₖ scaled to length 1, and the fit's coefficients z in those.

    Each polynomial is a column, where a `Design` has rows. So `in_powers @ z` is the fit's `coef`.
    """

    in_newton: Array  # (degree + 1, terms): their coefficients in the Newton basis
    in_powers: Array  # (degree + 1, terms): their coefficients in powers of x
    z: Array  # (terms,)


def orthonormal(design: Design, factors: QR) -> Orthonormal:
    """The polynomials whose values are the columns of Q, scaled to length 1."""
    in_newton, in_powers = (
        orthogonalise(factors.r, coef).swapaxes(0, 1) * inverse_lengths(factors)
        for coef in (design.in_newton, design.in_powers)
    )
    return Orthonormal(in_newton, in_powers, factors.z * safe_sqrt(factors.squared_norms))


def orthogonalise(r: Array, columns: Array) -> Array:
    """Do to any `(terms, n)` columns what took A to Q, which is to multiply them by (I + r)⁻¹."""

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        (columns,) = state
        return (columns - r[k][:, None] * columns[k],), ()

    (columns,), _ = scan(step, (columns,), len(r) - 1)
    return columns


def inverse_lengths(factors: QR) -> Array:
    """1 / ‖qₖ‖, or 0 for a column that depends on those before it."""
    squares = factors.squared_norms
    return safe_sqrt(reciprocal(squares, squares > epsilon(squares) ** ZERO_EXPONENT))


def orthonormal_values(design: Design, factors: QR, points: Points) -> Array:
    """The orthonormal polynomials at the points, times the precision, as `(terms, points)`."""
    return map_orthonormal(lambda q: q, design, factors, points)


def map_orthonormal(
    function: Callable, design: Design, factors: QR, points: Points, *more: Array
) -> Tree:
    """`function(orthonormal_values, *more)`. A long series goes through it a tile at a time."""
    if not is_long(points):
        q = stack(factors.q)[:, : len(points.u)] * inverse_lengths(factors)[:, None]
        return function(q, *more)
    in_newton = orthonormal(design, factors).in_newton

    def on_tile(u: Array, precision: Array, *more: Array) -> Tree:
        return function(values_at(design.basis, in_newton, u, precision), *more)

    return map_points(on_tile, points.u, points.precision, *more)


def values_at(basis: NewtonBasis, in_newton: Array, u: Array, factor: Array) -> np.ndarray:
    """factor · qₖ(u) for one NumPy series, as `(terms, points)`. It is one matrix product."""
    return np.dot(in_newton.T, stack(basis_values(basis, u, factor)))
