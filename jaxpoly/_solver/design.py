"""The design matrix: well-conditioned polynomials that span the powers of x to be fitted."""

import math
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.loops import Stack, for_each, stack
from jaxpoly._runtime.ops import join, shared, smallest, take, vecmat
from jaxpoly._solver import qr
from jaxpoly._solver.arithmetic import count, epsilon, identity, safe_sqrt, triangle
from jaxpoly._solver.chosen_powers import with_powers
from jaxpoly._solver.newton import Leja, NewtonBasis, leja_basis
from jaxpoly._solver.points import Points
from jaxpoly._types import Array, abs

DISTINCT = 0.8  # epsilon to this power is the least relative distance between two distinct x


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
    """The polynomials that are orthonormal on the data, each in a column, and the fit in them."""

    in_newton: Array  # (degree + 1, terms): their coefficients in the Newton basis
    in_powers: Array  # (degree + 1, terms): their coefficients in powers of x
    z: Array  # (terms,)


def design_matrix(powers: tuple[int, ...], points: Points) -> Design:
    """`powers` are in rising order. Unless they skip some, column k has degree `powers[k]`."""
    degree, lowest, ridge = max(powers, default=0), min(powers, default=0), points.ridge
    leja = leja_basis(points.u, points.precision, degree, points.origin, ridge, lowest)
    determined = _has_own_node(leja, lowest)
    determined = determined if ridge is None else determined | (ridge > 0).any(0)
    if len(powers) == degree + 1 - lowest:
        columns, in_powers = leja.values[lowest:], leja.in_powers[lowest:]
        in_newton = shared(identity(degree + 1)[lowest:], points.origin)
    else:
        in_newton, in_powers, sound = with_powers(powers, leja, points)
        values = stack(leja.values)
        columns = for_each(lambda coef: vecmat(coef, values), in_newton)
        determined = (sound & (count(determined) >= len(powers)))[None]

    # Taking out the y of the most precise point keeps every digit of a small signal on a large y.
    # Under a heavy ridge the fit is far smaller than y, and it would cost digits instead.
    offset = take(points.y, leja.pivots[0]) * float(0 in powers)
    offset = offset if ridge is None else offset * (ridge[0] <= 1)
    target = (points.y - offset) * points.precision
    return Design(leja.basis, columns, in_newton, in_powers, determined, offset, target)


def factorise(design: Design, ridge: Array | None) -> qr.QR:
    """The QR factorisation of a design, to which a ridge adds a row for each coefficient.

    Such a row has the ridge as its weight. It asks for the coefficient to be 0, once the offset is
    back in the constant.
    """
    if ridge is None:
        return qr.factorise(design.columns, design.target)
    constant = shared(identity(design.in_powers.shape[1])[0], design.offset)
    ones = shared(np.ones(len(design.target)), design.offset)
    return qr.factorise(
        for_each(lambda *parts: join(parts), design.columns, design.in_powers),
        y=join([design.target, -design.offset * constant]),
        weights=join([ones, ridge + 0 * constant]),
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

    It is not if it repeats an earlier node but for rounding, as 0.1 + 0.2 repeats 0.3. That shows
    as a distance far smaller than any between the earlier nodes.
    """
    nodes = leja.basis.nodes[lowest:]
    not_earlier = shared(triangle(len(nodes), 0, math.inf), nodes[0])
    distance = smallest(abs(nodes[:, None] - nodes) + not_earlier, axis=1)
    least_before = smallest(distance + not_earlier, axis=1)
    distinct = (distance > epsilon(nodes) ** DISTINCT * least_before) | (least_before == math.inf)
    return leja.nonzero[lowest:] & distinct
