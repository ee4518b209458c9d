"""The design matrix: well-conditioned polynomials that span the powers of x to be fitted."""

import functools
import math
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.loops import Stack, for_each, stack
from jaxpoly._runtime.ops import join, namespace, roll, shared, smallest, take, vecmat
from jaxpoly._solver import qr
from jaxpoly._solver.arithmetic import epsilon, identity, safe_sqrt
from jaxpoly._solver.elimination import eliminate
from jaxpoly._solver.newton import Leja, NewtonBasis, leja_basis
from jaxpoly._solver.points import Points
from jaxpoly._types import Array, abs

DISTINCT_EXPONENT = 0.8  # of epsilon, which makes 3e-13 in float64; see `_has_own_node`


class Design(NamedTuple):
    """The problem of fitting `target` by a sum of `columns`, each of which is a polynomial."""

    basis: NewtonBasis
    columns: Stack  # (terms, points): each polynomial's values, times the precision
    in_newton: Array  # (terms, degree + 1): its coefficients in the Newton basis
    in_powers: Array  # (terms, degree + 1): its coefficients in powers of x
    determined: Array  # (terms,): whether the data, or the ridge, can tell it from those before
    offset: Array  # a typical y, which is taken out first
    target: Array  # (points,): (y − offset) · precision


class Orthonormal(NamedTuple):
    """The qₖ scaled to length 1, and the fit's coefficients z in those.

    Here each polynomial is a column, so that `in_powers @ z` is the fit in powers of x.
    """

    in_newton: Array  # (degree + 1, terms): their coefficients in the Newton basis
    in_powers: Array  # (degree + 1, terms): their coefficients in powers of x
    z: Array  # (terms,)


def design_matrix(powers: tuple[int, ...], points: Points) -> Design:
    """`powers` are in rising order. Unless they skip some, column k has degree `powers[k]`."""
    degree, lowest, ridge = max(powers, default=0), min(powers, default=0), points.ridge
    if len(powers) == degree + 1 - lowest and (ridge is None or len(ridge) == 1):
        leja = leja_basis(points.u, points.precision, degree, points.origin, ridge, lowest)
        basis, columns, in_powers = leja.basis, leja.values[lowest:], leja.in_powers[lowest:]
        in_newton = shared(identity(degree + 1)[lowest:], points.origin)
        determined = _has_own_node(leja, lowest)
        if ridge is not None:
            determined = determined | (ridge > 0)
    else:  # some powers are skipped, or each has its own ridge
        leja = leja_basis(points.u, points.precision, degree, points.origin, None, lowest)
        distinct = join([leja.nonzero[:lowest], _has_own_node(leja, lowest)])
        basis, in_newton, in_powers, determined = eliminate(powers, leja, distinct, points)
        values = stack(leja.values)
        columns = for_each(lambda coef: vecmat(coef, values), in_newton)

    # Taking out the y of the most precise point keeps every digit of a small signal on a large y.
    offset = take(points.y, leja.pivots[0]) * float(0 in powers)
    if ridge is not None:  # one that outweighs a point may shrink the fit to far less than y
        offset *= ridge[0] <= 1
    target = (points.y - offset) * points.precision
    return Design(basis, columns, in_newton, in_powers, determined, offset, target)


def factorise(design: Design, ridge: Array | None) -> qr.QR:
    """The QR factorisation of a design, to which a ridge adds a row for each coefficient.

    Row j adds ridge[j] · coef[j]² to the loss. Its target is 0, except that row 0's is −offset,
    since the offset will be added to the constant.
    """
    if ridge is None:
        return qr.factorise(design.columns, design.target)
    size = design.in_powers.shape[1]
    constant = shared(identity(size)[0], design.offset)
    ones = shared(np.ones(len(design.target)), design.offset)
    return qr.factorise(
        for_each(lambda *parts: join(parts), design.columns, design.in_powers),
        y=join([design.target, -design.offset * constant]),
        weights=join([ones, namespace(ridge).broadcast_to(ridge, (size, *ridge.shape[1:]))]),
    )


def orthonormal(design: Design, factors: qr.QR) -> Orthonormal:
    """The polynomials whose values are the columns of Q, scaled to length 1."""
    in_newton, in_powers = (
        qr.orthogonalise(factors.r, coef).swapaxes(0, 1) * qr.inverse_lengths(factors)
        for coef in (design.in_newton, design.in_powers)
    )
    return Orthonormal(in_newton, in_powers, factors.z * safe_sqrt(factors.squared_norms))


def has_free_constant(powers: tuple[int, ...], points: Points) -> Array | bool:
    """Whether adding a number to y does no more than add it to the fit."""
    return 0 in powers and (points.ridge is None or points.ridge[0] == 0)


def _has_own_node(leja: Leja, lowest: int) -> Array:
    """For each ωₖ from `lowest` on, whether its node is a new x.

    It is not if it repeats an earlier node but for rounding, as among 0.3, 1 and 0.1 + 0.2. That
    shows as a distance far smaller than any between the earlier nodes.
    """
    nodes = leja.basis.nodes[lowest:]
    # Adding this leaves only the entries [j, k] with j < k in a minimum over j.
    only_earlier = shared(_infinite_lower_triangle(len(nodes)), nodes[0])
    to_nearest = smallest(abs(nodes[:, None] - nodes) + only_earlier)  # infinite for k = 0
    closest_so_far = roll(namespace(nodes).minimum.accumulate(to_nearest), 1)
    distinct = to_nearest > epsilon(nodes) ** DISTINCT_EXPONENT * closest_so_far
    return leja.nonzero[lowest:] & (distinct | (closest_so_far == math.inf))


@functools.cache
def _infinite_lower_triangle(size: int) -> np.ndarray:
    return np.tril(np.full((size, size), math.inf))
