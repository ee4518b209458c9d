"""The design matrix: well-conditioned polynomials that span the powers of x to be fitted."""

from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.loops import Stack, for_each
from jaxpoly._runtime.ops import join, namespace, shared, take
from jaxpoly._solver import qr
from jaxpoly._solver.arithmetic import identity
from jaxpoly._solver.elimination import eliminate
from jaxpoly._solver.failures import distinct_nodes
from jaxpoly._solver.newton import NewtonBasis, leja_basis
from jaxpoly._solver.points import Points
from jaxpoly._types import Array


class Design(NamedTuple):
    """The problem of fitting `target` by a sum of `columns`, each of which is a polynomial."""

    basis: NewtonBasis
    columns: Stack  # (terms, points): each polynomial's values, times the precision
    in_newton: Array  # (terms, degree + 1): its coefficients in the Newton basis
    in_powers: Array  # (terms, degree + 1): its coefficients in powers of x
    determined: Array  # (terms,), or (1,) for all: whether there are enough distinct x for it
    offset: Array  # the y of the point with the least sigma, which is taken out first
    target: Array  # (points,): (y − offset) · precision


def design_matrix(powers: tuple[int, ...], points: Points) -> Design:
    """For consecutive `powers` and at most one ridge, the columns are the Newton polynomials."""
    degree, lowest, ridge = max(powers, default=0), min(powers, default=0), points.ridge
    if len(powers) == degree + 1 - lowest and (ridge is None or len(ridge) == 1):
        leja = leja_basis(points.u, points.precision, degree, points.origin, ridge, lowest)
        columns, in_powers = leja.values[lowest:], leja.in_powers[lowest:]
        in_newton = shared(identity(degree + 1)[lowest:], points.origin)
        determined = distinct_nodes(leja, lowest)
        if ridge is not None:
            determined = determined | (ridge > 0)
    else:  # some powers are skipped, or each has its own ridge
        leja, columns, in_newton, in_powers, determined = eliminate(powers, points)

    # Taking out the y of the most precise point keeps every digit of a small signal on a large y.
    offset = take(points.y, leja.pivots[0]) * float(0 in powers)
    if ridge is not None:
        # A strong ridge shrinks the fit to far less than y, so adding y back would lose its digits.
        offset *= ridge[0] <= 1
    target = (points.y - offset) * points.precision
    return Design(leja.basis, columns, in_newton, in_powers, determined, offset, target)


def factorise_with_ridge(design: Design, ridge: Array | None) -> qr.QR:
    """The QR factorisation of a design. A ridge, if any, adds a row for each coefficient.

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
