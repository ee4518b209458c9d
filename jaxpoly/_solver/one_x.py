"""`solve` for a NumPy batch whose series share one x and have no gaps.

A fit is linear in y, so the solver runs once, and the rest is a matrix product. That is five times
as fast as the general route, with nothing to compile.
"""

import jax
import numpy as np

from jaxpoly._runtime.batch import as_rows, map_series
from jaxpoly._runtime.ops import matvec
from jaxpoly._solver.failures import EXTREME
from jaxpoly._solver.least_squares import least_squares
from jaxpoly._solver.orthonormal import orthonormal, orthonormal_values
from jaxpoly._solver.points import Series, has_free_constant, is_complete, prepare
from jaxpoly._solver.variables import are_fitted
from jaxpoly._types import Array, Powers


@np.errstate(all="ignore")
def solve_on_one_x(powers: Powers, whole: Series, batch: tuple[int, ...]) -> Array | None:
    """The coefficients, or None if the batch needs the general route."""
    if 0 in batch:
        return None
    rows = jax.tree.map(lambda array: as_rows(array, array.ndim - 1, batch), whole)
    if any(len(array) > 1 for array in jax.tree.leaves((rows.x, rows.sigma))):
        return None
    first = jax.tree.map(lambda array: array[0], rows)
    if not is_complete(first.x, first.y, first.sigma):
        return None
    points = prepare(first)
    design, factors, _, ok = least_squares(powers, points)
    q = orthonormal_values(design, factors, points)
    in_powers = orthonormal(design, factors).in_powers
    sizes = np.abs(in_powers[are_fitted(powers)]).max(1)
    if not (powers and ok and np.all((sizes > 1 / EXTREME) & (sizes < EXTREME))):
        return None

    # The qₖ are orthonormal only to rounding, so their Gram matrix is inverted, not taken for I.
    gram = q @ q.T + (0 if points.ridge is None else in_powers.T * points.ridge @ in_powers)
    matrix = in_powers @ np.linalg.inv(gram) @ q * points.precision
    anchor = int(points.precision.argmax()) if has_free_constant(powers, points) else None
    coef = map_series(np, _product, (anchor,), (matrix[None], rows.y), batch)
    return coef if np.isfinite(coef).all() else None  # a gap shows as NaN


def _product(anchor: int | None, matrix: Array, y: Array) -> Array:
    """matrix @ y. The y of the `anchor` point is taken out first, as `design_matrix` does."""
    offset = 0 if anchor is None else y[anchor]
    coef = np.asarray(matvec(matrix, y - offset))
    coef[0] += offset
    return coef
