"""Shorten the design matrix of one long NumPy series to a few rows with the same inner products.

The rows come from the Gram matrix, which adds up a tile of points at a time on threads.
That would square the condition number, so the columns are first made nearly orthonormal, by solving
a sample of the points. This is preconditioned Cholesky QR: J. E. Garrison and I. C. F. Ipsen
(2024), A randomized preconditioned Cholesky-QR algorithm, arXiv:2406.11751.
"""

import functools

import numpy as np

from jaxpoly._runtime.batch import map_points
from jaxpoly._runtime.loops import stack
from jaxpoly._solver.arithmetic import epsilon, spread_out
from jaxpoly._solver.design import Design, design_matrix, factorise_with_ridge
from jaxpoly._solver.newton import basis_values, leja_basis
from jaxpoly._solver.orthonormal import orthonormal
from jaxpoly._solver.points import Points
from jaxpoly._types import Array

BLOCK = 128  # points in one matrix product. On more, BLAS starts threads that slow ours down.
SAMPLED = 128  # one point in this many


def short_design(powers: tuple[int, ...], points: Points) -> Design:
    """A design of `terms + 1` rows, whose columns are the sample's orthonormal polynomials."""
    sample = _sample(powers, points)
    design = design_matrix(powers, sample)
    q = orthonormal(design, factorise_with_ridge(design, sample.ridge))
    height = max(points.y.max() - design.offset, design.offset - points.y.min()) or 1.0

    def gram_matrix(u: Array, y: Array, precision: Array) -> Array:
        """Of the columns, and of what the sample's fit leaves of y, in units of `height`."""
        u, y, precision = map(_in_blocks, (u, y, precision))
        rows = np.empty((len(u), len(q.z) + 1, BLOCK))
        np.matmul(
            q.in_newton.T, np.stack(basis_values(design.basis, u, precision), 1), rows[:, :-1]
        )
        rows[:, -1] = ((y - design.offset) * precision - q.z @ rows[:, :-1]) / height
        return (rows @ rows.mT).sum(0)[..., None]

    root = _cholesky(map_points(gram_matrix, points.u, points.y, points.precision).sum(-1))
    return design._replace(
        columns=root[:-1],
        in_newton=q.in_newton.T,
        in_powers=q.in_powers.T,
        target=root[-1] * height + q.z @ root[:-1],
    )


def _in_blocks(values: Array) -> np.ndarray:
    """As `(blocks, BLOCK)`. The last is filled with zeros, which are gaps."""
    missing = -len(values) % BLOCK
    return np.reshape(np.pad(values, (0, missing)) if missing else values, (-1, BLOCK))


def _sample(powers: tuple[int, ...], points: Points) -> Points:
    """One point in `SAMPLED`, with that weight, and each tile's Leja nodes, with their own.

    The nodes bring in every isolated or very precise point, which the others would miss.
    """
    arrays = points.u, points.y, points.precision
    nodes = map_points(functools.partial(_nodes, powers, points.origin), *arrays)
    index = spread_out(len(points.u) // SAMPLED, len(points.u))[1:]  # not the first, often isolated
    u, y, precision = (array[index] for array in arrays)
    u, y, precision = np.hstack([nodes, [u, y, precision * SAMPLED**0.5]])
    greatest = precision.max() or 1.0
    ridge = None if points.ridge is None else points.ridge / greatest**2
    return points._replace(u=u, y=y, precision=precision / greatest, present=None, ridge=ridge)


def _nodes(powers: tuple[int, ...], origin: Array, u: Array, y: Array, precision: Array) -> Array:
    degree, lowest = max(powers, default=0), min(powers, default=0)
    index = stack(leja_basis(u, precision, degree, origin, lowest=lowest).pivots)
    return np.array([u[index], y[index], precision[index]])


def _cholesky(gram: np.ndarray) -> np.ndarray:
    """The lower triangular L with L Lᵀ = gram, to rounding. Under a ridge, gram may be singular."""
    lengths = np.sqrt(gram.diagonal())
    cosines = np.nan_to_num(gram / lengths / lengths[:, None])
    shift = 2 * max(-np.linalg.eigvalsh(cosines)[0], 0) + 4 * len(gram) * epsilon(gram)
    return lengths[:, None] * np.linalg.cholesky(cosines + shift * np.eye(len(gram)))
