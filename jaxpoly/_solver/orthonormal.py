"""The polynomials that are orthonormal on the data, from which errors and leverages follow."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.batch import map_points
from jaxpoly._runtime.loops import stack
from jaxpoly._solver.arithmetic import epsilon, reciprocal, safe_sqrt
from jaxpoly._solver.design import Basis, Design
from jaxpoly._solver.points import Points, is_long
from jaxpoly._solver.qr import QR, ZERO_EXPONENT, orthogonalise
from jaxpoly._types import Array, PerVariable, Tree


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
        q = stack(factors.q)[:, : len(points.y)] * inverse_lengths(factors)[:, None]
        return function(q, *more)
    in_newton = orthonormal(design, factors).in_newton

    def on_tile(u: PerVariable, precision: Array, *more: Array) -> Tree:
        return function(values_at(design.basis, in_newton, u, precision), *more)

    return map_points(on_tile, points.u, points.precision, *more, terms=len(in_newton))


def values_at(basis: Basis, in_newton: Array, u: PerVariable, factor: Array) -> np.ndarray:
    """factor · qₖ(u) for one NumPy series, as `(terms, points)`. It is one matrix product."""
    return np.dot(in_newton.T, stack(basis.values(u, factor)))
