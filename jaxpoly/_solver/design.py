"""The design matrix: well-conditioned polynomials that span the powers of x to be fitted."""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from jaxpoly._runtime.loops import Stack, for_each, stack
from jaxpoly._runtime.ops import join, namespace, shared, take, vecmat
from jaxpoly._solver import qr
from jaxpoly._solver.arithmetic import identity
from jaxpoly._solver.elimination import eliminate, from_monomials
from jaxpoly._solver.failures import column_rounding, distinct_nodes
from jaxpoly._solver.newton import leja_basis
from jaxpoly._solver.points import Points
from jaxpoly._solver.products import ProductBasis, Terms, kronecker, lower_set
from jaxpoly._solver.variables import has_constant, is_several
from jaxpoly._types import Array, Powers

type Basis = Any  # a `NewtonBasis` in one variable, and a `ProductBasis` in several


class Design(NamedTuple):
    """The problem of fitting `target` by a sum of `columns`, each of which is a polynomial.

    In several variables, `in_newton` has an entry for each product, and `in_powers` for each term.
    """

    basis: Basis
    columns: Stack  # (terms, points): each polynomial's values, times the precision
    in_newton: Array  # (terms, degree + 1): its coefficients in the Newton basis
    in_powers: Array  # (terms, degree + 1): its coefficients in powers of x
    determined: Array  # (terms,), or (1,) for all: whether there are enough distinct x for it
    offset: Array  # the y of the point with the least sigma, which is taken out first
    target: Array  # (points,): (y − offset) · precision
    rounding: Array | None = None  # the squared norm of a column's errors, if any can be collinear


def design_matrix(powers: Powers, points: Points) -> Design:
    """For consecutive `powers` and at most one ridge, the columns are the Newton polynomials."""
    if is_several(points.u):
        return _product_design(powers, points)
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
    offset, target = _take_out_offset(powers, points, leja.pivots[0])
    return Design(leja.basis, columns, in_newton, in_powers, determined, offset, target)


def _product_design(terms: Terms, points: Points) -> Design:
    """For a lower set of terms and no ridge, the columns are products of Newton polynomials."""
    products, constant = lower_set(terms), ((0,) * len(points.u),)
    lejas = [
        leja_basis(u, points.precision, max(exponents), origin)
        for u, origin, *exponents in zip(points.u, points.origin, *terms, strict=True)
    ]
    basis = ProductBasis(tuple(leja.basis for leja in lejas), products)
    values = basis.values(points.u, points.precision)
    distinct = kronecker([distinct_nodes(leja, 0)[None] for leja in lejas], constant, products)[0]
    if terms == products and points.ridge is None:
        columns, determined = for_each(operator.mul, values, distinct), distinct
        in_newton = shared(identity(len(terms)), points.unit)
        in_powers = kronecker([leja.in_powers for leja in lejas], terms, terms)
    else:
        rows, determined = from_monomials(
            terms, np.arange(len(terms)), basis.factors, points.origin, distinct, points.ridge
        )
        in_newton, in_powers = rows[:, : len(products)], rows[:, len(products) :]
        columns = for_each(functools.partial(vecmat, matrix=stack(values)), in_newton)
    offset, target = _take_out_offset(terms, points, lejas[0].pivots[0])
    rounding = column_rounding(basis, points)
    return Design(basis, columns, in_newton, in_powers, determined, offset, target, rounding)


def _take_out_offset(powers: Powers, points: Points, most_precise: Array) -> tuple[Array, Array]:
    """Taking out the y of one point keeps every digit of a small signal on a large y."""
    offset = take(points.y, most_precise) * float(has_constant(powers))
    if points.ridge is not None:
        # A strong ridge shrinks the fit to far less than y, so adding y back would lose its digits.
        offset *= points.ridge[0] <= 1
    return offset, (points.y - offset) * points.precision


def factorise_with_ridge(design: Design, ridge: Array | None) -> qr.QR:
    """The QR factorisation of a design. A ridge, if any, adds a row for each coefficient.

    Row j adds ridge[j] · coef[j]² to the loss. Its target is 0, except that row 0's is −offset,
    since the offset will be added to the constant.
    """
    columns, target, weights = design.columns, design.target, None
    if ridge is not None:
        size = design.in_powers.shape[1]
        constant = shared(identity(size)[0], design.offset)
        ones = shared(np.ones(len(target)), design.offset)
        columns = for_each(lambda *parts: join(parts), columns, design.in_powers)
        target = join([target, -design.offset * constant])
        weights = join([ones, namespace(ridge).broadcast_to(ridge, (size, *ridge.shape[1:]))])
    factors = qr.factorise(columns, target, weights, design.rounding)
    return factors if design.rounding is None else qr.without_dependent(factors, design.rounding)
