"""The same orthogonal polynomials where three terms are not enough.

Each new polynomial has *every* earlier one taken out of it. That keeps orthogonality on any points,
and allows a ridge, under which multiplying by t is no longer symmetric.

P. D. Brubeck, Y. Nakatsukasa and L. N. Trefethen (2021), Vandermonde with Arnoldi, SIAM Review
63(2). Two passes are enough: L. Giraud, J. Langou, M. Rozložník and J. van den Eshof (2005),
Rounding error analysis of the classical Gram-Schmidt orthogonalization process, Numer. Math. 101.
"""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from jaxpoly._solver.orthogonal import MOST_DRIFT, Solution, Space
from jaxpoly._types import Array, Namespace, Stack

# A polynomial is written in several spaces at once. The first two are these.
VALUES, POWERS = 0, 1

# qₖ is what is left of t·qₖ₋₁. Bounds on the share of its squared norm, as powers of epsilon:
DISTINCT = 1.6  # below this, the points are too close together to tell apart
RESOLVED = 3.2  # below this, it is the rounding of two passes
PENALISED = 4.0  # a ridge keeps a polynomial alive, though its values have cancelled


class Metric(NamedTuple):
    """⟨a, b⟩ = Σ weight·a·b over the values + Σ penalty·a·b over the powers."""

    weight: Array | None
    penalty: Array | None = None
    prior: Array | float = 0.0  # the coefficients that the penalty pulls toward
    lowest: int = 0  # the degree of q₀
    skipped: Array | None = None  # for each power, whether the fit must go without it


class _State(NamedTuple):
    solution: Solution  # so far
    unit: Sequence[Array]  # the newest polynomial, scaled to norm 1
    pivots: Stack  # 1 / the leading coefficient of a skipped power's polynomial, or 0
    shrinkage: Array  # the prior less the fit's coefficients: the residual in the space of powers


def arnoldi(
    xp: Namespace, spaces: Sequence[Space], y: Array, metric: Metric, size: int, passes: int
) -> Solution:
    """Project y on `size` polynomials. With two passes, every result is finite, `ok` or not."""
    weight, penalty, prior, lowest, skipped = metric

    def inner(a: Sequence[Array], b: Sequence[Array]) -> Array:
        (total,) = xp.dots(weight, a[VALUES], b[VALUES])
        return total if penalty is None else total + xp.dots(penalty, a[POWERS], b[POWERS])[0]

    def overlaps(basis: Sequence[Stack], q: Sequence[Array]) -> Stack:
        totals = xp.overlaps(weight, q[VALUES], basis[VALUES])
        if penalty is None:
            return totals
        return xp.each(operator.add, totals, xp.overlaps(penalty, q[POWERS], basis[POWERS]))

    def without(q: Sequence[Array], amounts: Stack, basis: Sequence[Stack]) -> list[Array]:
        pairs = zip(q, basis, strict=True)
        return [xp.stored(part - xp.combine_alike(amounts, stack)) for part, stack in pairs]

    def following(state: _State, k: int) -> _State:
        basis, inverse_norms = state.solution.basis, state.solution.inverse_norms
        q = source = [space.times(a, 0.0) for space, a in zip(spaces, state.unit, strict=True)]
        if skipped is not None:  # Gaussian elimination of the skipped powers
            q = without(q, xp.stack(state.pivots) * q[POWERS][lowest:][: len(state.pivots)], basis)
        for _ in range(passes):
            q = without(q, xp.each(operator.mul, overlaps(basis, q), inverse_norms), basis)
        return joined(state, k, q, source)

    def joined(state: _State, k: int, q: Sequence[Array], source: Sequence[Array]) -> _State:
        so_far, norm, pivot = state.solution, inner(q, q), 0.0
        used = _is_new(xp, metric, k, q[VALUES], source[VALUES], norm, inner(source, source))
        sound = used
        if skipped is not None:
            leading = q[POWERS][lowest + k]
            used, sound = used & ~skipped[lowest + k], used | skipped[lowest + k]
            pivot = xp.reciprocal(leading, skipped[lowest + k] & (leading != 0))
        ok = so_far.ok & sound
        inverse_norm = xp.reciprocal(norm, ok & used)
        overlap = inner((so_far.residual, state.shrinkage), q)
        amount = overlap * inverse_norm
        gain = xp.constant(xp.sqrt(xp.where(norm > 0, xp.reciprocal(norm, ok & (norm > 0)), ok)))
        solution = Solution(
            [xp.remember(stack, k, part) for stack, part in zip(so_far.basis, q, strict=True)],
            xp.remember(so_far.inverse_norms, k, inverse_norm),
            xp.remember(so_far.amounts, k, amount),
            xp.remember(so_far.shares, k, amount * overlap),
            xp.remember(so_far.alive, k, ok),
            so_far.residual - amount * q[VALUES],
            ok,
        )
        shrinkage = state.shrinkage if penalty is None else state.shrinkage - amount * q[POWERS]
        unit = [gain * part for part in q]
        return _State(solution, unit, xp.remember(state.pivots, k, pivot), shrinkage)

    # Every polynomial has the lanes of all that they depend on.
    zero = xp.zeros_like(inner(*[[space.times(space.start, 0.0) for space in spaces]] * 2))
    start = [space.start + zero for space in spaces]
    blank = Solution(
        [xp.history(size, part) for part in start],
        xp.history(size, zero),
        xp.history(size, zero + y[0]),
        xp.history(size, zero + y[0]),
        xp.history(size, zero == 0),
        y,
        zero == 0,
    )
    first = joined(_State(blank, start, xp.history(size, zero), prior), 0, start, start)
    state = xp.repeat(following, first, size)
    solution = state.solution
    if passes == 1:  # which can lose orthogonality: the newest polynomial shows it
        cosines = overlaps(solution.basis, state.unit)
        drift = xp.combine(
            xp.each(operator.mul, cosines, cosines)[:-1], solution.inverse_norms[:-1]
        )
        return solution._replace(ok=solution.ok & (drift < (MOST_DRIFT * xp.epsilon(y)) ** 2))
    return solution


def _is_new(
    xp: Namespace, metric: Metric, k: int, q: Array, source: Array, norm: Array, before: Array
) -> Array:
    """Whether anything but rounding is left of `source`, whose squared norm was `before`."""
    eps = xp.epsilon(q)
    new = norm > eps**DISTINCT * before
    if metric.weight is not None:  # one very precise point must not hide the others
        left, whole = xp.sums(q * q, source * source)
        new = new | ((left > eps**DISTINCT * whole) & (norm > eps**RESOLVED * before))
    if metric.penalty is not None:
        new = new | ((metric.penalty[metric.lowest + k] > 0) & (norm > eps**PENALISED * before))
    return new
