"""The exact leave-one-out error of every degree, from one factorisation, and the choice of one.

Without point i, the residual there is residual / (1 − leverage): D. M. Allen (1974), The
relationship between variable selection and data augmentation and a method for prediction,
Technometrics 16(1).
"""

import math
from typing import NamedTuple

from jaxpoly._solver.factor import Factored, Model, at_the_points, factor
from jaxpoly._solver.points import Points, zeroed
from jaxpoly._types import Array, Namespace

# A leverage within epsilon to this power of 1 is 1: that point alone sets a coefficient.
ALONE = 0.75

# Errors that are only rounding, in epsilons: of the solver, on y less its offset, and of y itself.
SOLVER_ROUNDING, DATA_ROUNDING = 64, 1


class Scores(NamedTuple):
    """An entry for each degree, up to `excess_se`. One that cannot be validated has inf."""

    ok: Array
    mse: Array
    mse_se: Array
    excess: Array  # over the least mse
    excess_se: Array  # from the differences point by point, in which the noise itself cancels
    best: Array  # the lowest degree that is exact, or whose excess is within its standard error
    exact: Array  # whether the error at that degree is only rounding
    count: Array


def scores(xp: Namespace, model: Model, passes: int, points: Points) -> Scores:
    """Leave each point out in turn, at each degree up to the model's."""
    solved = factor(xp, model, passes, points, with_powers=False)
    solution, eps = solved.solution, xp.epsilon(solved.y)
    count = xp.like(points.count, solved.y)
    # Errors are in units of the largest y, so that their fourth powers cannot overflow.
    root = 1.0 if points.weight is None else xp.sqrt(xp.constant(points.weight))
    height = xp.extremes(abs(solved.y) * root, None)[1]
    height = xp.where(height > 0, height, 1.0)

    errors, valid = _squared_errors(xp, model, points, solved, height)
    mse = xp.row_sums(errors) / xp.maximum(count, 1)

    def standard_error(deviations: Array) -> Array:
        deviations = zeroed(xp, points.present, deviations)
        return xp.safe_sqrt(xp.row_squares(deviations) / xp.maximum(count * (count - 1), 1))

    deviations = errors - mse[:, None]
    ranked = xp.where(valid, mse, math.inf)
    least = ranked.argmin(0)
    excess = mse - xp.pick(mse, least)
    mse_se = standard_error(deviations)
    excess_se = standard_error(deviations - xp.pick_row(deviations, least))

    rounding = (eps * (SOLVER_ROUNDING + DATA_ROUNDING * abs(solved.offset) / height)) ** 2
    exact = valid & (mse <= rounding * _mean_weight(xp, points, count))
    best = (exact | (valid & (excess <= excess_se + 4 * eps * mse))).argmax(0)

    # Arnoldi's method stands up to the last degree that is alive. The recurrence is all or nothing.
    sound = solution.ok if passes < 2 else points.valid
    ok = sound & points.valid & valid[0] & (count > 1) & (mse[0] < math.inf)
    figures = xp.stack([mse, mse_se, excess, excess_se]) * (height / points.unit) ** 2
    figures = xp.where(ok, xp.where(valid, figures, math.inf), math.nan)
    return Scores(
        ok, *figures, xp.where(ok, best, -1), xp.pick(exact, best), xp.in_lanes_of(points.count, ok)
    )


def _squared_errors(
    xp: Namespace, model: Model, points: Points, solved: Factored, height: Array
) -> tuple[Array, Array]:
    """weight·(left-out residual / height)² as `(degrees, n)`, and which degrees have them."""
    solution, basis = solved.solution, at_the_points(xp, solved)
    y, alive = solved.y / height, xp.stack(solution.alive)
    errors = xp.running_sums(basis * (xp.stack(solution.amounts) / -height)[:, None], y)
    leverages = basis * basis
    leverages = leverages if points.weight is None else leverages * points.weight
    leverages *= -xp.stack(solution.inverse_norms)[:, None]
    slack = xp.running_sums(leverages, 1.0)
    least_slack = xp.epsilon(y) ** ALONE
    valid = alive & (slack.min(1) > least_slack)
    errors /= xp.maximum(slack, least_slack)
    if model.lowest:  # degree 0 is then the zero polynomial
        errors = xp.joined(y[None], errors)
        valid = xp.concatenate([valid[:1] | True, valid])
    errors *= errors
    return errors if points.weight is None else errors * points.weight, valid


def _mean_weight(xp: Namespace, points: Points, count: Array) -> Array | float:
    return 1.0 if points.weight is None else xp.total(points.weight) / xp.maximum(count, 1)
