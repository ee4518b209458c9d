"""A basis in several variables: products of each variable's own Newton polynomials.

For exponents α, the product is Ω_α(u) = Πⱼ ω_{αⱼ}(uⱼ). It is a multiple of the monomial x^α, plus
monomials that divide it. So the products span the same polynomials as the monomials, for any set of
exponents that includes the divisors of its members. Such a set is called a lower set.

N. Dyn and M. S. Floater (2014), Multivariate polynomial interpolation on lower sets, J. Approx.
Theory 177.
"""

import dataclasses
import functools
import operator
from collections.abc import Iterable, Sequence

import jax
import numpy as np

from jaxpoly._runtime import checks
from jaxpoly._runtime.loops import Arrays, Stack
from jaxpoly._solver.newton import NewtonBasis
from jaxpoly._types import Array

type Term = tuple[int, ...]  # an exponent for each variable
type Terms = tuple[Term, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ProductBasis:
    """The products Ω_α. Its methods are those of a `NewtonBasis`, with a tuple for u."""

    factors: tuple[NewtonBasis, ...]  # one for each variable
    exponents: Terms = dataclasses.field(metadata={"static": True})  # a lower set, in order

    def values(self, u: Arrays, factor: Array) -> Stack:
        """factor · Ω_α(u), as `(products, points)`. Each is an earlier one times (u − node)."""
        steps = [
            (own - basis.nodes[:-1, None]) * basis.gains[:-1, None]
            for own, basis in zip(u, self.factors, strict=True)
        ]
        values = [factor]
        for earlier, variable, power in _recurrence(self.exponents):
            values.append(values[earlier] * steps[variable][power])
        return tuple(values)

    def evaluate(self, coef: Array, u: Arrays) -> Array:
        """Σ_α coef[α] · Ω_α(u). Each `coef[α]` broadcasts against u."""
        products = self.values(u, 1 + 0 * sum(u[1:], u[0]))  # so that a NaN in any variable shows
        return functools.reduce(operator.add, map(operator.mul, coef, products, strict=True))

    def shifted(self, by: Arrays) -> ProductBasis:
        """The same polynomials, as functions of u − `by`."""
        factors = map(NewtonBasis.shifted, self.factors, by, strict=True)
        return ProductBasis(tuple(factors), self.exponents)


def in_order(terms: Iterable[Term]) -> Terms:
    """As in scikit-learn's `PolynomialFeatures`: 1, a, b, a², ab, b²."""
    return tuple(sorted(sorted(terms, reverse=True), key=sum))


def lowered(term: Term, variable: int) -> Term:
    """The exponents of a monomial, divided by one of its variables."""
    return (*term[:variable], term[variable] - 1, *term[variable + 1 :])


@functools.lru_cache
def lower_set(terms: Terms) -> Terms:
    """These terms and all that divide them, in order."""
    found, newest = set(terms), set(terms)
    while newest:
        newest = {lowered(term, j) for term in newest for j, k in enumerate(term) if k} - found
        found |= newest
        if len(found) > checks.MAX_TERMS:
            raise ValueError(
                f"the terms are limited to {checks.MAX_TERMS:,}, counting every monomial that "
                "divides a chosen one: choose fewer, or lower ones"
            )
    return in_order(found)


def kronecker(tables: Sequence[Array], rows: Terms, columns: Terms) -> Array:
    """Part of the Kronecker product of a matrix for each variable: Πⱼ tables[j][αⱼ, βⱼ] at [α, β].

    If each table changes the basis of one variable, this changes the basis of their products.
    """
    parts = zip(tables, np.transpose(rows), np.transpose(columns), strict=True)
    return functools.reduce(operator.mul, (table[row][:, column] for table, row, column in parts))


@functools.lru_cache
def _recurrence(exponents: Terms) -> list[tuple[int, int, int]]:
    """For each product after the first: an earlier one, the variable it lacks, and its power."""
    place, steps = {term: index for index, term in enumerate(exponents)}, []
    for term in exponents[1:]:
        variable = term.index(max(term))
        steps.append((place[lowered(term, variable)], variable, term[variable] - 1))
    return steps
