"""A fit is linear in y, so series on one x need the solver once, and then one product."""

import math

import numpy as np

from jaxpoly._runtime import numpy_ops, pieces, routes
from jaxpoly._runtime.rows import from_rows, some_rows
from jaxpoly._solver.factor import Coefficients, coefficients, linear_map


def solve(problem: routes.Problem) -> Coefficients:
    """For a NumPy batch that shares its design. Series with gaps go the usual way."""
    model, rows, count = problem.model, routes.rows_of(problem), math.prod(problem.batch)
    design = rows._replace(y=np.zeros_like(rows.x))
    lone = routes.Problem(
        numpy_ops, model, type(rows)(*(a if a is None else a[0] for a in design)), ()
    )
    _, matrix, anchor, free = routes.run(linear_map, lone)

    def product(y: np.ndarray) -> Coefficients:
        with np.errstate(all="ignore"):
            coef = (y - y[:, anchor, None] if free else y) @ matrix
            coef[:, 0] += y[:, anchor] * free
            return Coefficients(np.isfinite(coef @ np.ones(coef.shape[1])), coef)

    y = np.broadcast_to(rows.y, (count, len(matrix)))
    result = pieces.in_pieces(product, y, count, max(pieces.NUMPY_PIECE // len(matrix), 1))
    if len(failed := np.flatnonzero(~result.ok)):
        ladder = [attempt for attempt in routes.attempts(problem) if attempt.look_at_y]
        again = routes.settle(coefficients, model, ladder, some_rows(rows, failed), len(failed))
        result = routes.patched(result, count, failed, again)
    return from_rows(numpy_ops, result, problem.batch)
