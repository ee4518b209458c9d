"""Huber's M-estimate, which gives a point far from the curve no more pull than one at the edge.

Each round pulls such points in to the edge and projects again, on the basis that least squares has
already built. P. J. Huber (1981), Robust Statistics: section 7.8 has these "modified residuals",
and section 7.6 the covariance.
"""

import math
from typing import NamedTuple

from jaxpoly._solver.factor import Factored, Model, at_the_points
from jaxpoly._solver.points import Points, zeroed
from jaxpoly._types import Array, Namespace

EDGE = 1.345  # standard deviations: 95% as efficient as least squares on normal errors
NORMAL_MEDIAN = 0.6744897501960817  # of |z|, which turns a median residual into a deviation
SETTLED = 0.65  # a step of less than epsilon to this power, in deviations, is the last
USUAL_ROUNDS, MOST_ROUNDS = 60, 5000  # most take 30; an outlier of high leverage takes thousands


class _Data(NamedTuple):
    """y and the basis, both times the root of the weight."""

    y: Array
    basis: Array
    inverse_norms: Array
    present: Array | None
    hopeless: Array


def huber(
    xp: Namespace, model: Model, points: Points, solved: Factored, patient: bool
) -> tuple[Factored, Array]:
    """The robust fit, and the misfit that gives its uncertainty as a plain one would.

    Unless it is `patient`, a fit that is slow to settle is not `ok`.
    """
    solution, basis = solved.solution, at_the_points(xp, solved)
    root = 1.0 if points.weight is None else xp.safe_sqrt(points.weight)
    inverse_norms = xp.stack(solution.inverse_norms)
    data = _Data(solved.y * root, basis * root, inverse_norms, points.present, ~solved.ok)
    eps = xp.epsilon(solved.y)

    def pulled_in(amounts: Array, data: _Data) -> tuple[Array, Array, Array]:
        fitted = xp.combine(amounts, data.basis)
        residual = data.y - fitted
        edge = EDGE / NORMAL_MEDIAN * xp.median(xp.abs(residual), data.present)
        return fitted, xp.minimum(xp.maximum(residual, -edge), edge), edge

    def round_(amounts: Array, data: _Data) -> tuple[Array, Array]:
        fitted, pull, edge = pulled_in(amounts, data)
        following = xp.stack(xp.overlaps(None, fitted + pull, data.basis)) * data.inverse_norms
        lengths = xp.sqrt(xp.reciprocal(data.inverse_norms, data.inverse_norms > 0))
        step, size = xp.sums(xp.abs(following - amounts) * lengths, xp.abs(following) * lengths)
        return following, data.hopeless | ~(step > eps**SETTLED * edge + 8 * eps * size)

    amounts = xp.fixed_point(
        round_, xp.stack(solution.amounts), data, MOST_ROUNDS if patient else USUAL_ROUNDS
    )
    ok = solved.ok if patient else solved.ok & round_(amounts, data)[1]
    fitted, pull, edge = pulled_in(amounts, data)
    count = xp.like(xp.maximum(points.used, 1), edge)
    inside = zeroed(xp, points.present, xp.like(xp.abs(data.y - fitted) <= edge, edge))
    share = xp.maximum(xp.total(inside), 1) / count
    correction = 1 + model.unknowns / count * (1 - share) / share
    residual = solved.y - xp.combine(amounts, basis)
    solution = solution._replace(amounts=amounts, residual=residual)
    robust = solved._replace(solution=solution, ok=ok & (edge < math.inf))
    # A curve that can pass through about half the points drives the median residual toward 0.
    enough = points.used >= 2 * (model.unknowns + 1)
    plain = xp.length(zeroed(xp, points.present, data.y - fitted))
    return robust, xp.where(enough, xp.length(pull) * correction / share, plain)
