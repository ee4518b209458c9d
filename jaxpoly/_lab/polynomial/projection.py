"""One least-squares fit on the host, as Σₖ z[k] · qₖ for orthonormal polynomials qₖ."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime.threads import slices
from jaxpoly._solver.orthonormal import values_at
from jaxpoly._solver.points import Series
from jaxpoly._solver.summary import Summary, summarise

PIECE = 2**12  # x at a time, so that a million of them take little memory


class Projection(NamedTuple):
    """The first terms are the fit of a lower degree."""

    fit: Summary

    @property
    def z(self) -> np.ndarray:
        return np.asarray(self.fit.z)

    def basis_at(self, x: np.ndarray) -> np.ndarray:
        """The qₖ, as `(terms, x)`."""
        return values_at(self.fit.basis, self.fit.in_newton, x - self.fit.origin, np.ones(len(x)))

    def in_pieces(self, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Each piece of a long x, and the qₖ there."""
        return ((piece, self.basis_at(x[piece])) for piece in slices(len(x), PIECE))


def project(series: Series, degree: int, intercept: bool, name: str) -> Projection:
    """`name` is what a message calls the x."""
    lowest = 0 if intercept else 1
    with np.errstate(all="ignore"):
        fit = summarise(tuple(range(lowest, max(degree, lowest) + 1)), False, False, series)
    if not fit.ok and degree >= lowest:
        raise ValueError(f"{name} are too close together for degree {degree}")
    return Projection(fit)
