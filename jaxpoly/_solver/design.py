"""The design matrix: well-conditioned polynomials that span the powers of x to be fitted."""

import math
from typing import NamedTuple

from jaxpoly._runtime.ops import matmul, shared, smallest, take
from jaxpoly._solver.arithmetic import count, epsilon, identity, triangle
from jaxpoly._solver.chosen_powers import with_powers
from jaxpoly._solver.newton import Leja, NewtonBasis, leja_basis
from jaxpoly._solver.points import Points
from jaxpoly._types import Array, abs

DISTINCT = 0.8  # epsilon to this power is the least relative distance between two distinct x


class Design(NamedTuple):
    """The problem of fitting `target` by a sum of `columns`, each of which is a polynomial."""

    basis: NewtonBasis
    columns: Array  # (terms, points): each polynomial's values, times the precision
    in_newton: Array  # (terms, degree + 1): its coefficients in the Newton basis
    in_powers: Array  # (terms, degree + 1): its coefficients in powers of x
    determined: Array  # (terms,): whether the data, or the ridge, can tell it from those before
    offset: Array  # a typical y, which is taken out first
    target: Array  # (points,): (y − offset) · precision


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
        columns = matmul(in_newton, leja.values)
        determined = (sound & (count(determined) >= len(powers)))[None]

    # Taking out the y of the most precise point keeps every digit of a small signal on a large y.
    # Under a heavy ridge the fit is far smaller than y, and it would cost digits instead.
    offset = take(points.y, leja.pivots[0]) * float(0 in powers)
    offset = offset if ridge is None else offset * (ridge[0] <= 1)
    target = (points.y - offset) * points.precision
    return Design(leja.basis, columns, in_newton, in_powers, determined, offset, target)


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
