"""A few nodes that stand for all the test points.

A Gauss rule of d + 1 nodes averages the square of a polynomial of degree d exactly. So its values
at the nodes, times the roots of their weights, are orthonormal coordinates for it.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from jaxpoly._solver.least_squares import least_squares
from jaxpoly._solver.orthonormal import orthonormal_values
from jaxpoly._solver.points import Series, prepare


class Nodes(NamedTuple):
    """The two outermost come first. Any that there is no use for come last, with no weight."""

    t: np.ndarray
    root_weights: np.ndarray

    def cardinals(self, t: np.ndarray) -> np.ndarray:
        """Takes coordinates to values at t: Lagrange's polynomials, as `(nodes, t)`."""
        used = np.count_nonzero(self.root_weights)
        nodes = self.t[:used]
        gaps = (np.concatenate([nodes, t]) - nodes[:, None]) * (4 / (np.ptp(nodes) or 1))
        products = np.ones_like(gaps)  # of all the gaps but a node's own
        np.cumprod(gaps[:-1], 0, out=products[1:])
        products[:-1] *= np.cumprod(gaps[:0:-1], 0)[::-1]
        found = np.zeros((len(self.t), len(t)))
        found[:used] = (
            products[:, used:] / (products.diagonal() * self.root_weights[:used])[:, None]
        )
        return found


@functools.cache
def uniform(size: int) -> Nodes:
    """For the average over [−1, 1]."""
    t, weights = legendre.leggauss(size)
    return Nodes(np.roll(t, 1), np.roll(np.sqrt(weights / 2), 1))


def of_points(t: np.ndarray, size: int) -> Nodes:
    """For the average over some points. If they are few, they serve as their own nodes."""
    places, counts = np.unique(t, return_counts=True)
    roots = np.sqrt(counts / len(t))
    if len(places) > size:  # the eigenproblem of Golub and Welsch (1969), Math. Comp. 23
        places, vectors = np.linalg.eigh(_jacobi_matrix(t, size))
        roots = np.abs(vectors[0])
    places, roots = np.roll([places, roots], 1, axis=1)
    return Nodes(np.resize(places, size), np.pad(roots, (0, size - len(roots))))


@np.errstate(all="ignore")
def _jacobi_matrix(t: np.ndarray, size: int) -> np.ndarray:
    """Multiplying by t, among the orthonormal polynomials that the points determine."""
    points = prepare(Series(t, t, complete=True))
    design, factors, determined, _ = least_squares(tuple(range(size)), points)
    q = orthonormal_values(design, factors, points)[: np.cumprod(determined).sum()]
    return np.array([q @ (row * t) for row in q])
