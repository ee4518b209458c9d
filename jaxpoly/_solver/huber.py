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

EDGE = 1.345  # standard deviations of the noise
EFFICIENCY = 0.95  # that this edge gives on normal noise, against least squares
NORMAL_MEDIAN = 0.6744897501960817  # of |z|, which turns a median residual into a deviation
STRAYS = 1 / 8  # of the points: if no more differ from a value that the rest share, they are wild
FEWEST_OTHERS = 3  # and so they are if there are fewer than this
WILD = 10  # or if they differ by this many times a shared value that is not 0, as -9999 does
MEETS = 16  # times the rounding: the curve meets a point whose residual is within this
USUAL_ROUNDS, MOST_ROUNDS = 60, 5000  # most fits take 30

# Powers of the dtype's epsilon.
CONVERGED = 0.65  # a smaller step, relative to the edge, is the last
NEGLIGIBLE = 0.75  # a smaller residual, relative to y's median absolute deviation, is none


class _Data(NamedTuple):
    """y and the basis, both times the root of the weight."""

    y: Array
    basis: Array
    inverse_norms: Array
    present: Array | None
    edge_ratio: Array  # to the median |residual|
    least_edge: Array
    failed: Array  # whether least squares did, so that there is nothing to iterate on


def huber(
    xp: Namespace, model: Model, points: Points, solved: Factored, median_y: Array, patient: bool
) -> tuple[Factored, Array]:
    """The robust fit, and the residual norm that gives its uncertainty as a plain fit's would.

    A fit that has not converged is not `ok`. Series get quick rounds first. Those that need more
    come back as `patient`, for rounds that cost more and go further.
    """
    solution, basis, eps = solved.solution, at_the_points(xp, solved), xp.epsilon(solved.y)
    root = 1.0 if points.weight is None else xp.safe_sqrt(points.weight)
    distance = xp.constant(zeroed(xp, points.present, xp.abs(points.series.y - median_y) * root))
    mad, spread = xp.median(distance, points.present), xp.median(distance, distance > 0)
    # The last term only stops the edge from underflowing where most y are 0.
    rounding = eps**NEGLIGIBLE * mad + eps * xp.abs(median_y) + eps**3 * spread
    noise = _noise_beside_ties(xp, points, median_y, distance, spread)
    data = _Data(
        solved.y * root,
        basis * root,
        xp.stack(solution.inverse_norms),
        points.present,
        # Where most y are equal the median residual heads for 0, and this gets it there sooner.
        xp.like(xp.where(mad == 0, 0.25, 1.0), mad) * EDGE / NORMAL_MEDIAN,
        xp.maximum(rounding, EDGE / NORMAL_MEDIAN * noise),
        ~solved.ok,
    )

    def round_(amounts: Array, data: _Data, slack: Array | float = 0) -> tuple[Array, Array]:
        fitted, pull, edge = _pulled_in(xp, amounts, data)
        step = xp.stack(xp.overlaps(None, fitted + pull, data.basis)) * data.inverse_norms - amounts
        lengths = xp.sqrt(xp.reciprocal(data.inverse_norms, data.inverse_norms > 0))
        change, size = xp.sums(xp.abs(step) * lengths, xp.abs(amounts + step) * lengths)
        done = data.failed | ~(change > eps**CONVERGED * edge + 8 * eps * size + slack)
        if patient:
            step = _reweighted(xp, step, data, xp.abs(data.y - fitted), edge)
        return amounts + step, done

    rounds = MOST_ROUNDS if patient else USUAL_ROUNDS
    amounts = xp.fixed_point(round_, xp.stack(solution.amounts), data, rounds)
    # Where the edge shrinks to 0 the rounds never quite end, but the curve has long stopped moving.
    converged = round_(amounts, data, eps**0.5 * mad if patient else 0)[1]
    fitted, _, edge = _pulled_in(xp, amounts, data)
    residual = solved.y - xp.combine(amounts, basis)
    robust = solved._replace(
        solution=solution._replace(amounts=amounts, residual=residual),
        ok=solved.ok & converged & (edge < math.inf),
    )
    sizes = zeroed(xp, points.present, xp.abs(data.y - fitted))
    return robust, _scatter(xp, model, points, sizes, edge, rounding, spread)


def _noise_beside_ties(
    xp: Namespace, points: Points, median_y: Array, distance: Array, spread: Array
) -> Array:
    """A typical |residual| where half of y are equal, as dry days or coarse readings are; else 0.

    The median residual says nothing there, so this is the lower quartile of the other points'
    distances, unless those points are wild. `distance` is from the median y, and `spread` is the
    median of the distances that are not 0.
    """
    (others,) = xp.counts(distance > 0)
    fraction = xp.like(others, spread) / xp.like(xp.maximum(points.used, 1), spread)
    is_noise = (others >= FEWEST_OTHERS) & (fraction > STRAYS) & (fraction <= 0.5)
    if xp.surely(~is_noise):
        return 0 * spread
    unweighted = xp.median(xp.abs(points.series.y - median_y), distance > 0)
    is_noise = is_noise & ((median_y == 0) | (unweighted < WILD * xp.abs(median_y)))
    return xp.where(is_noise, xp.median(distance, (distance > 0) & (distance <= spread)), 0.0)


def _pulled_in(xp: Namespace, amounts: Array, data: _Data) -> tuple[Array, Array, Array]:
    """The fitted values, the residuals clipped to ± the edge, and the edge."""
    fitted = xp.combine(amounts, data.basis)
    residual = data.y - fitted
    typical = xp.median(xp.abs(residual), data.present)
    edge = xp.maximum(data.edge_ratio * typical, data.least_edge)
    return fitted, xp.minimum(xp.maximum(residual, -edge), edge), edge


def _reweighted(xp: Namespace, step: Array, data: _Data, sizes: Array, edge: Array) -> Array:
    """Lengthen a step to that of least squares with the weights w = min(1, edge / |residual|).

    With B the basis and N its squared norms, that solves (I − N⁻¹ Bᵀ(1 − w)B) longer = step. An
    outlier of high leverage then takes tens of rounds, not tens of thousands.
    """
    beyond = (sizes > edge) & ~data.failed
    lost = xp.where(beyond, 1 - edge * xp.reciprocal(sizes, beyond), 0.0)
    lost = xp.constant(xp.minimum(lost, 1 - 64 * xp.epsilon(step)))  # so that it stays regular
    scaled = data.basis * data.inverse_norms[:, None]
    gram = xp.einsum("kn...,jn...->...kj", scaled, data.basis * lost)
    matrix = xp.constant(xp.like(xp.eye(len(step)), step) - gram)
    return xp.linalg.solve(matrix, step.T[..., None])[..., 0].T


def _scatter(
    xp: Namespace,
    model: Model,
    points: Points,
    sizes: Array,
    edge: Array,
    rounding: Array,
    spread: Array,
) -> Array:
    """Huber's K ‖ψ‖ / mean(ψ′), where ψ is the clipped residual. `sizes` are the |residuals|."""
    # A curve that meets most points exactly leaves only the others to show the noise. A miss
    # counts for no more than the spread of y, so that one wild point cannot set the errors.
    collapsed = edge <= MEETS * rounding
    if not xp.surely(~collapsed):
        missed = xp.minimum(xp.median(sizes, sizes > MEETS * rounding), spread)
        edge = xp.where(collapsed, xp.maximum(edge, EDGE / NORMAL_MEDIAN * missed), edge)
    # With few points to an unknown, the curve bends toward half of them and shrinks the median
    # residual. 95% intervals then covered 89% of the time, and with fewer still, never.
    edge = xp.where(points.used < 4 * model.unknowns + 2, 2 * edge, edge)
    edge = xp.where(points.used < 2 * model.unknowns + 2, math.inf, edge)
    count = xp.like(xp.maximum(points.used, 1), edge)
    inside = xp.total(zeroed(xp, points.present, xp.like(sizes <= edge, edge)))
    fraction = xp.maximum(inside, 1) / count
    correction = 1 + model.unknowns / count * (1 - fraction) / fraction
    return xp.length(xp.minimum(sizes, edge)) * correction / fraction
