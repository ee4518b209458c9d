"""A fit is linear in y, so series on one x need the solver once, and then one product."""

import math

import numpy as np

from jaxpoly._runtime import numpy_ops, pieces, routes
from jaxpoly._runtime.rows import from_rows, some_rows
from jaxpoly._runtime.threads import in_threads
from jaxpoly._solver.factor import Coefficients, coefficients, linear_map

# The product takes no typical y out first. So it is trusted where two of a series' y differ by
# more than this share of one, which leaves the differences 12 digits.
LEAST_CHANGE = 2.0**-13


def solve(problem: routes.Problem) -> Coefficients:
    """For a NumPy batch that shares its design. Series that the product fails go the usual way."""
    model, rows, count = problem.model, routes.rows_of(problem), math.prod(problem.batch)
    design = from_rows(numpy_ops, rows._replace(y=np.zeros(rows.x.shape)), ())
    _, matrix, weight = routes.run(linear_map, routes.Problem(numpy_ops, model, design, ()))
    y = np.broadcast_to(rows.y, (count, len(matrix)))
    one, other = np.argsort(-weight, kind="stable")[[0, len(weight) // 2]]
    result = Coefficients(np.empty(count, bool), np.empty((count, model.degree + 1)))

    def product(piece: slice) -> None:
        part, coef = y[piece], np.asarray(result.coef[piece])
        with np.errstate(all="ignore"):
            np.matmul(part, matrix, out=coef)
            # A gap anywhere makes every coefficient NaN, and an overflow starts at the highest.
            change = np.abs(part[:, other] / part[:, one] - 1)
            result.ok[piece] = (change > LEAST_CHANGE) & np.isfinite(coef[:, -1])

    in_threads(product, pieces.slices(count, max(numpy_ops.LONGEST_PRODUCT // matrix.size, 1)))
    if len(failed := np.flatnonzero(~result.ok)):
        ladder = routes.attempts(problem)
        again = routes.settle(coefficients, model, ladder, some_rows(rows, failed), len(failed))
        result = routes.patched(result, count, failed, again)
    return from_rows(numpy_ops, result, problem.batch)
