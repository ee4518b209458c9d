"""The exact leave-one-out error of every degree, from one factorisation, and the choice of one.

Without point i, the residual there is residual / (1 − leverage): D. M. Allen (1974), The
relationship between variable selection and data augmentation and a method for prediction,
Technometrics 16(1).
"""

import math
from typing import NamedTuple

from jaxpoly._solver.factor import Model, at_the_points, factor
from jaxpoly._solver.points import Points, height_of, zeroed
from jaxpoly._types import Array, Namespace, Number

# A leverage within epsilon to this power of 1 is 1: that point alone sets a coefficient.
ALONE = 0.75

# Errors that are only rounding, in epsilons: of the solver, on y less its offset, and of y itself.
SOLVER_ROUNDING, DATA_ROUNDING = 64, 1


class Errors(NamedTuple):
    """With a row for each degree."""

    squares: Array  # weight·(left-out residual)², at each point
    valid: Array


class Scores(NamedTuple):
    """An entry for each degree, up to `excess_se`. One that cannot be validated has inf."""

    ok: Array
    mse: Array
    mse_se: Array
    excess: Array  # over the least mse
    excess_se: Array  # from the differences point by point, in which the noise itself cancels
    best: Array  # the lowest degree that is exact, or whose excess is within its standard error
    exact: Array  # whether the error at that degree is only rounding
    points: Array


def scores(xp: Namespace, model: Model, passes: int, points: Points) -> Scores:
    """Leave each point out in turn, at each degree up to the model's."""
    solved = factor(xp, model, passes, points, with_powers=False)
    solution, height = solved.solution, height_of(xp, solved.y, points.weight)
    terms = xp.stack(solution.amounts) / height, xp.stack(solution.inverse_norms)
    errors = left_out(
        xp, model, at_the_points(xp, solved), *terms, solved.y / height, points.weight
    )
    # Arnoldi's method stands up to the last degree that is alive. The others are all or nothing.
    alive = xp.stack(solution.alive) & (solution.ok | (passes > 1))
    alive = xp.joined(alive[:1] | (passes > 1), alive) if model.lowest else alive
    return judged(xp, points, errors._replace(valid=errors.valid & alive), height, solved.offset)


def left_out(
    xp: Namespace,
    model: Model,
    basis: Array,
    amounts: Array,
    inverse_norms: Array,
    y: Array,
    weight: Array | None,
) -> Errors:
    """From the basis at some of the points, as `(size, n)`."""
    errors = xp.running_sums(basis * -amounts[:, None], y)
    leverages = basis * basis if weight is None else basis * basis * weight
    leverages *= -inverse_norms[:, None]
    slack, least_slack = xp.running_sums(leverages, 1.0), xp.epsilon(y) ** ALONE
    valid = xp.row_minima(slack) > least_slack
    errors /= slack if xp.surely(valid) else xp.maximum(slack, least_slack)
    if model.lowest:  # degree 0 is then the zero polynomial
        errors, valid = xp.joined(y[None], errors), xp.joined(valid[:1] | True, valid)
    errors *= errors
    return Errors(errors if weight is None else errors * weight, valid)


def judged(xp: Namespace, points: Points, errors: Errors, height: Array, offset: Number) -> Scores:
    """The errors are in units of `height`, so that their squares cannot overflow."""
    (squares, valid), eps = errors, xp.epsilon(errors.squares)
    count = xp.like(xp.where(points.used > 1, points.used, 2), squares)

    def standard_error(deviations: Array) -> Array:
        return xp.safe_sqrt(
            xp.row_squares(zeroed(xp, points.present, deviations)) / (count * (count - 1))
        )

    mse = xp.row_sums(squares) / count
    least = xp.where(valid, mse, math.inf).argmin(0)
    squares -= mse[:, None]  # in place for NumPy, and a new array for JAX
    mse_se, excess = standard_error(squares), mse - xp.pick(mse, least)
    squares -= xp.pick_row(squares, least)
    excess_se = standard_error(squares)

    mean_weight = 1.0 if points.weight is None else xp.total(points.weight) / count
    rounding = eps * (SOLVER_ROUNDING + DATA_ROUNDING * xp.abs(offset) / height)
    exact = valid & (mse <= rounding * rounding * mean_weight)
    best = (exact | (valid & (excess <= excess_se + 4 * eps * mse))).argmax(0)

    ok = points.valid & valid[0] & (points.used > 1) & (mse[0] < math.inf)
    figures = xp.stack([mse, mse_se, excess, excess_se]) * (height / points.unit) ** 2
    mse, mse_se, excess, excess_se = xp.where(ok, xp.where(valid, figures, math.inf), math.nan)
    best, exact, used = (
        xp.where(ok, best, -1),
        xp.pick(exact, best),
        xp.in_lanes_of(points.used, ok),
    )
    return Scores(ok, mse, mse_se, excess, excess_se, best, exact, used)
