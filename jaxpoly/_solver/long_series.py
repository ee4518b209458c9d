"""Shorten the design matrix of one long NumPy series to a few rows with the same inner products.

The rows come from the Gram matrix, which adds up a tile of points at a time on threads.
That would square the condition number, so the columns are first made nearly orthonormal, by solving
a sample of the points. This is preconditioned Cholesky QR: J. E. Garrison and I. C. F. Ipsen
(2024), A randomized preconditioned Cholesky-QR algorithm, arXiv:2406.11751.
"""

import functools

import jax
import numpy as np

from jaxpoly._runtime.batch import MANY_TERMS, map_points
from jaxpoly._runtime.loops import stack
from jaxpoly._solver.arithmetic import epsilon, spread_out
from jaxpoly._solver.design import Design, design_matrix, factorise_with_ridge
from jaxpoly._solver.newton import leja_basis
from jaxpoly._solver.orthonormal import orthonormal
from jaxpoly._solver.points import Points
from jaxpoly._solver.products import lower_set
from jaxpoly._solver.variables import as_tuple, is_several, per_variable
from jaxpoly._types import Array, PerVariable, Powers, Tree

BLOCK = 128  # points in one matrix product. On more, BLAS starts threads that slow ours down.
SAMPLED = 128  # one point in this many,
SAMPLED_PER_TERM = 8  # but at least this many for each term
WORST_CONDITION = 1e4  # of the Gram matrix, which leaves 12 digits


def short_design(powers: Powers, points: Points) -> Design:
    """A design of `terms + 1` rows, whose columns are the sample's orthonormal polynomials.

    In several variables the sample can miss the few points that tell two terms apart. The result
    is then the full design matrix.
    """
    sample = _sample(powers, points)
    design = design_matrix(powers, sample)
    factors = factorise_with_ridge(design, sample.ridge)
    q = orthonormal(design, factors)
    height = max(points.y.max() - design.offset, design.offset - points.y.min()) or 1.0
    is_surface, size = is_several(points.u), len(q.in_newton)
    if is_surface and np.any(design.determined & (factors.squared_norms == 0)):
        return design_matrix(powers, points)

    def gram_matrix(u: PerVariable, y: Array, precision: Array) -> Array:
        """Of the columns, and of what the sample's fit leaves of y, in units of `height`."""
        block = BLOCK if size <= MANY_TERMS else len(y)  # many terms are worth BLAS's threads
        values = design.basis.values(u, precision)
        values, y, precision = jax.tree.map(lambda a: _in_blocks(a, block), (values, y, precision))
        rows = np.empty((len(y), len(q.z) + 1, block))
        np.matmul(q.in_newton.T, np.stack(values, 1), rows[:, :-1])
        rows[:, -1] = ((y - design.offset) * precision - q.z @ rows[:, :-1]) / height
        return (rows @ rows.mT).sum(0)[..., None]

    gram = map_points(gram_matrix, points.u, points.y, points.precision, terms=size).sum(-1)
    if is_surface and not _is_well_conditioned(gram[:-1, :-1], q.in_powers, points.ridge):
        return design_matrix(powers, points)
    root = _cholesky(gram)
    return design._replace(
        columns=root[:-1],
        in_newton=q.in_newton.T,
        in_powers=q.in_powers.T,
        target=root[-1] * height + q.z @ root[:-1],
    )


def _in_blocks(values: Array, block: int) -> np.ndarray:
    """As `(blocks, block)`. The last is filled with zeros, which are gaps."""
    missing = -len(values) % block
    return np.reshape(np.pad(values, (0, missing)) if missing else values, (-1, block))


def _sample(powers: Powers, points: Points) -> Points:
    """One point in `SAMPLED`, with that weight, and each tile's Leja nodes, with their own.

    The nodes bring in every isolated or very precise point, which the others would miss.
    """
    arrays, length = (points.u, points.y, points.precision), len(points.y)
    nodes = map_points(functools.partial(_nodes, powers, points.origin), *arrays)
    count = max(length // SAMPLED, SAMPLED_PER_TERM * len(powers))
    index = spread_out(count, length)[1:]  # not the first, which is often isolated
    u, y, precision = jax.tree.map(lambda array: array[index], arrays)
    others = u, y, precision * (length / count) ** 0.5
    u, y, precision = jax.tree.map(lambda *parts: np.concatenate(parts), nodes, others)
    greatest = precision.max() or 1.0
    ridge = None if points.ridge is None else points.ridge / greatest**2
    return points._replace(
        u=u, y=y, precision=precision / greatest, present=None, ridge=ridge, used=np.array(len(y))
    )


def _nodes(powers: Powers, origin: PerVariable, u: PerVariable, y: Array, precision: Array) -> Tree:
    """The u, y and precision of the points that are Leja nodes of any variable."""

    def pivots(u: Array, origin: Array, powers: Powers) -> Array:
        degree, lowest = max(powers, default=0), min(powers, default=0)
        return stack(leja_basis(u, precision, degree, origin, lowest=lowest).pivots)

    own_powers = tuple(zip(*lower_set(powers), strict=True)) if is_several(u) else powers
    index = np.concatenate(as_tuple(per_variable(pivots, u, origin, own_powers)))
    return jax.tree.map(lambda array: array[index], (u, y, precision))


def _is_well_conditioned(gram: np.ndarray, in_powers: Array, ridge: Array | None) -> bool:
    """With the ridge's own rows, and without any column of zeros."""
    if ridge is not None:
        gram = gram + in_powers.T * ridge @ in_powers
    (kept,) = np.nonzero(gram.diagonal())
    if not (len(kept) and np.isfinite(gram).all()):
        return False
    return np.linalg.cond(gram[kept][:, kept]) < WORST_CONDITION


def _cholesky(gram: np.ndarray) -> np.ndarray:
    """The lower triangular L with L Lᵀ = gram, to rounding. Under a ridge, gram may be singular."""
    lengths = np.sqrt(gram.diagonal())
    cosines = np.nan_to_num(gram / lengths / lengths[:, None])
    shift = 2 * max(-np.linalg.eigvalsh(cosines)[0], 0) + 4 * len(gram) * epsilon(gram)
    return lengths[:, None] * np.linalg.cholesky(cosines + shift * np.eye(len(gram)))
