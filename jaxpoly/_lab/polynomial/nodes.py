"""A few nodes that stand for all the x at which fits are tested.

A fit of degree d and its square are polynomials of degree 2d at most. So their values at 2d + 1
nodes give them everywhere, by interpolation, and give their averages exactly. The nodes are the
first test points in Leja's order, which keeps the interpolation stable.
"""

import functools
from typing import NamedTuple

import numpy as np

from jaxpoly._lab.polynomial.projection import PIECE
from jaxpoly._lab.quadrature import Rule
from jaxpoly._runtime.threads import slices
from jaxpoly._solver.newton import NewtonBasis, leja_basis


class Nodes(NamedTuple):
    """If there are fewer test points than nodes, the spare nodes come last and have no weight."""

    rule: Rule
    basis: NewtonBasis  # with a polynomial for each node that is not spare
    to_newton: np.ndarray  # takes values at the nodes to coefficients in that basis

    def interpolate(self, values: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Polynomials at x, from their `(..., nodes)` values."""
        coef, found = values @ self.to_newton, np.empty((*values.shape[:-1], len(x)))
        for piece in slices(len(x), PIECE):
            found[..., piece] = coef @ _values(self.basis, x[piece])
        return found


@functools.lru_cache(maxsize=8)
def nodes_for(rule: Rule, degree: int) -> Nodes:
    """Nodes whose weights average any polynomial up to twice this degree as the rule does."""
    size = 2 * degree + 1
    with np.errstate(all="ignore"):
        leja = leja_basis(rule.x, np.ones(len(rule.x)), size - 1, np.zeros(()))
    used = np.count_nonzero(leja.nonzero)
    basis = NewtonBasis(leja.basis.nodes[:used], leja.basis.gains[:used])
    to_newton = np.zeros((size, used))
    to_newton[:used] = np.linalg.inv(_values(basis, np.asarray(basis.nodes)))
    # A node's weight is the rule's average of its Lagrange polynomial.
    averages = [values @ rule.weights for values in leja.values[:used]]
    return Nodes(Rule(np.resize(basis.nodes, size), to_newton @ averages), basis, to_newton)


def _values(basis: NewtonBasis, x: np.ndarray) -> np.ndarray:
    return np.array(basis.values(x, np.ones(len(x))))
