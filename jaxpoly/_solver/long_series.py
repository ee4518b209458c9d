"""Shorten the design matrix of one long NumPy series, by a tall-skinny QR factorisation.

The series is cut into blocks, which form a batch, so the work fits the cache and uses every core.
J. Demmel, L. Grigori, M. Hoemmen and J. Langou (2012), Communication-optimal parallel and
sequential QR and LU factorizations, SIAM J. Sci. Comput. 34(1).
"""

from collections.abc import Callable

import jax
import numpy as np

from jaxpoly._runtime.batch import as_rows, map_series
from jaxpoly._runtime.ops import join, largest, shared
from jaxpoly._solver import qr
from jaxpoly._solver.arithmetic import finfo, reciprocal
from jaxpoly._solver.design import Design, design_matrix
from jaxpoly._solver.newton import NewtonBasis, basis_values, leja_basis
from jaxpoly._solver.points import Points
from jaxpoly._types import Array, abs

LONGEST_WHOLE = 2**15  # points; more would leave the cache
BLOCK = 4096  # points


def is_long(points: Points) -> bool:
    return isinstance(points.u, np.ndarray) and points.u.ndim == 1 and len(points.u) > LONGEST_WHOLE


def short_design(powers: tuple[int, ...], points: Points) -> Design:
    """A design with a few rows for each block, and the same inner products as the whole one."""
    degree, lowest = max(powers, default=0), min(powers, default=0)
    u, y, precision = points.u, points.y, points.precision

    # Tournament pivoting: each block names its own Leja nodes, and the basis is chosen among those.
    pivots = _for_each_block(_pivots, (degree, lowest), (points.origin,), (u, precision))
    index = np.unique(pivots + BLOCK * np.arange(len(pivots))[:, None])
    nominees = points._replace(u=u[index], y=y[index], precision=precision[index], present=None)
    design = design_matrix(powers, nominees)

    common = design.basis, design.offset
    triangles = _for_each_block(_triangle, (degree,), common, (u, y, precision))
    columns = np.concatenate(triangles).T
    return design._replace(columns=design.in_newton @ columns[:-1], target=columns[-1])


def _for_each_block(function: Callable, static: tuple, common: tuple, arrays: tuple) -> np.ndarray:
    """`function(*static, *common, *blocks)`. The last block may be shorter than the others."""
    count, degree = (len(arrays[0]) - 1) // BLOCK, static[0]
    blocks = (as_rows(a[: count * BLOCK].reshape(count, BLOCK), 1, (count,)) for a in arrays)
    rows = *jax.tree.map(lambda array: array[None], common), *blocks
    full = map_series(np, function, static, rows, (count,), terms=degree + 1)
    last = function(*static, *common, *(array[count * BLOCK :] for array in arrays))
    return np.concatenate([full, last[None]])


def _pivots(degree: int, lowest: int, origin: Array, u: Array, precision: Array) -> Array:
    return leja_basis(u, precision, degree, origin, lowest=lowest).pivots


def _triangle(
    degree: int, basis: NewtonBasis, offset: Array, u: Array, y: Array, precision: Array
) -> Array:
    """The triangular factor of one block's Newton polynomials and y, as `(degree + 2,) * 2`."""
    target = (y - offset) * precision
    height = largest(abs(target))  # divided out, so that squares cannot overflow
    target = target * reciprocal(height, height > finfo(y.dtype).tiny)
    found = qr.factorise(join([basis_values(basis, u, precision), target[None]]))
    triangle = (shared(np.eye(degree + 2), height) + found.r) * found.squared_norms[:, None] ** 0.5
    return join([triangle[:, :-1], triangle[:, -1:] * height], 1)
