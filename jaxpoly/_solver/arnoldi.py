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

from jaxpoly._solver.orthogonal import MOST_DRIFT, Solution, Space, forsythe
from jaxpoly._types import Array, Namespace, Number, Stack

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


class _Amounts(NamedTuple):
    """A space, in which t·qₖ = qₖ₊₁ + αₖ qₖ + βₖ qₖ₋₁."""

    start: Array
    alpha: Array
    beta: Array

    def times_t(self, xp: Namespace, q: Array) -> Array:
        return xp.raised(q) + self.alpha * q + xp.lowered(self.beta * q)


class _State(NamedTuple):
    solution: Solution  # so far
    newest: Sequence[Array]  # polynomial
    gain: Array  # that scales it to norm 1
    pivots: Stack  # 1 / the leading coefficient of a skipped power's polynomial, or 0
    shrinkage: Number  # the prior less the fit's coefficients: the residual in the space of powers


def arnoldi(
    xp: Namespace,
    spaces: Sequence[Space | _Amounts],
    y: Array,
    metric: Metric,
    size: int,
    passes: int,
) -> Solution:
    """Project y on `size` polynomials. With two passes, every result is finite, `ok` or not."""
    weight, penalty, prior, lowest, skipped = metric
    eps = xp.epsilon(y)

    def inner(q: Sequence[Array], values: Stack, powers: Stack | Sequence[Number]) -> Stack:
        """With each of a stack of polynomials."""
        totals = xp.overlaps(weight, q[VALUES], values)
        if penalty is None:
            return totals
        return xp.each(operator.add, totals, xp.overlaps(penalty, q[POWERS], powers))

    def without(q: Sequence[Array], amounts: Stack, basis: Sequence[Stack]) -> list[Array]:
        pairs = zip(q, basis, strict=True)
        return [xp.stored(part - xp.combine_alike(amounts, stack)) for part, stack in pairs]

    def following(state: _State, k: int) -> _State:
        basis, inverse_norms = state.solution.basis, state.solution.inverse_norms
        q = [
            space.times_t(xp, a) * state.gain for space, a in zip(spaces, state.newest, strict=True)
        ]
        if skipped is not None:  # Gaussian elimination of the skipped powers
            q = without(q, xp.stack(state.pivots) * q[POWERS][lowest:][: len(state.pivots)], basis)
        source, removed = q[VALUES], 0.0
        for _ in range(passes):
            overlaps = inner(q, basis[VALUES], basis[POWERS])
            amounts = xp.each(operator.mul, overlaps, inverse_norms)
            q, removed = without(q, amounts, basis), removed + xp.combine(amounts, overlaps)
        return with_term(state, k, q, source, removed)

    def with_term(
        state: _State, k: int, q: Sequence[Array], source: Array, removed: Number
    ) -> _State:
        so_far, pivot = state.solution, 0.0
        norm, overlap = inner(q, (q[VALUES], so_far.residual), (q[POWERS], state.shrinkage))
        used = sound = _is_new(xp, metric, passes, k, q[VALUES], source, norm, norm + removed)
        if skipped is not None:
            skip, leading = skipped[lowest + k], q[POWERS][lowest + k]
            used, sound, pivot = (
                used & ~skip,
                used | skip,
                xp.reciprocal(leading, skip & (leading != 0)),
            )
        ok = so_far.ok & sound
        inverse_norm = xp.reciprocal(norm, ok & used)
        amount = overlap * inverse_norm
        solution = Solution(
            [xp.remember(stack, k, part) for stack, part in zip(so_far.basis, q, strict=True)],
            xp.remember(so_far.inverse_norms, k, inverse_norm),
            xp.remember(so_far.amounts, k, amount),
            xp.remember(so_far.shares, k, amount * overlap),
            xp.remember(so_far.alive, k, ok),
            xp.stored(so_far.residual - amount * q[VALUES]),
            ok,
        )
        scale = (
            inverse_norm if skipped is None else xp.reciprocal(xp.where(norm > 0, norm, 1.0), ok)
        )
        gain = xp.sqrt(xp.constant(scale))
        shrinkage = prior if penalty is None else xp.stored(state.shrinkage - amount * q[POWERS])
        return _State(solution, q, gain, xp.remember(state.pivots, k, pivot), shrinkage)

    # Every polynomial gets the lanes of all that any of them depends on.
    once = [space.times_t(xp, space.start) for space in spaces]
    zero = xp.zeros_like(inner(once, (once[VALUES],), (once[POWERS],))[0])
    start, with_y = [space.start + zero for space in spaces], zero + y[0]
    stacks = (xp.history(size, row) for row in (zero, with_y, with_y, zero == 0))
    blank = Solution([xp.history(size, part) for part in start], *stacks, y, zero == 0)  # type: ignore
    first = _State(
        blank,
        start,
        zero,
        xp.history(size, zero),
        prior + 0 * start[POWERS] if penalty is not None else prior,
    )
    last = xp.repeat(following, with_term(first, 0, start, start[VALUES], 0.0), size)
    solution = last.solution
    if passes > 1:
        return solution
    # One pass can lose orthogonality, and the newest polynomial then shows it.
    overlaps = inner(last.newest, solution.basis[VALUES][:-1], solution.basis[POWERS][:-1])
    drift = xp.combine(xp.each(operator.mul, overlaps, overlaps), solution.inverse_norms[:-1])
    return solution._replace(ok=solution.ok & (drift * last.gain**2 < (MOST_DRIFT * eps) ** 2))


def after_recurrence(
    xp: Namespace,
    t: Array,
    start: Array,
    others: Sequence[Space],
    y: Array,
    metric: Metric,
    size: int,
    with_values: bool = True,
) -> Solution:
    """One pass, in work that does not grow with the points.

    The recurrence runs first, without the ridge. A polynomial's amounts of its qₖ then serve in
    place of its values, and multiplying by t is the recurrence read backwards. Without
    `with_values`, the first space holds those amounts, scaled to have the same inner products.
    """
    terms, residual, ok = forsythe(xp, t, start, y, metric.weight, size)
    alpha, beta, amounts, inverse_norms = xp.stored(
        [xp.stack(a) for a in (terms.alpha, terms.beta, terms.amount, terms.inverse_norm)]
    )

    short = _Amounts(xp.one_hot(0, size, alpha[0]), alpha, beta)
    found = arnoldi(
        xp, [short, *others], amounts, metric._replace(weight=1 / inverse_norms), size, 1
    )
    roots, own = 1 / xp.sqrt(inverse_norms), [found.basis[VALUES][k] for k in range(size)]
    values = tuple(xp.combine(q, terms.q) if with_values else q * roots for q in own)
    residual = residual + xp.combine(found.residual, terms.q)
    return found._replace(basis=[values, *found.basis[1:]], residual=residual, ok=ok & found.ok)


def _is_new(
    xp: Namespace,
    metric: Metric,
    passes: int,
    k: int,
    q: Array,
    source: Array,
    norm: Array,
    before: Array,
) -> Array:
    """Whether anything but rounding is left of `source`, whose squared norm was `before`."""
    eps = xp.epsilon(q)
    new = norm > eps**DISTINCT * before
    if passes < 2:
        return new
    if metric.weight is not None:  # one very precise point must not hide the others
        left, whole = xp.sums(q * q, source * source)
        new = new | ((left > eps**DISTINCT * whole) & (norm > eps**RESOLVED * before))
    if metric.penalty is not None:
        new = new | ((metric.penalty[metric.lowest + k] > 0) & (norm > eps**PENALISED * before))
    return new
