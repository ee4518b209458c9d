"""Least squares by polynomials that are orthogonal on the data.

With q₀, q₁, … orthogonal under ⟨a, b⟩ = Σ weight·a·b, the fit of every degree is a partial sum of
cₖ qₖ, where cₖ = ⟨y, qₖ⟩ / ⟨qₖ, qₖ⟩. Each qₖ₊₁ comes from t·qₖ, so it takes only elementwise
arithmetic and sums, which vectorise across series and differentiate correctly.

G. E. Forsythe (1957), Generation and use of orthogonal polynomials for data-fitting with a digital
computer, J. SIAM 5(2).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxpoly._types import Array, Namespace, Stack

# t spans this much. Monic orthogonal polynomials then neither grow nor shrink with their degree.
SPAN = 4.0

# The cosine, in rounding errors, up to which two polynomials count as orthogonal. It is also about
# the relative error of the fit.
MOST_DRIFT = 1024


class Space(NamedTuple):
    """A way to write polynomials down: q₀, and how to multiply a polynomial by t − α."""

    start: Array
    times: Callable[[Array, Array | float], Array]


class Term(NamedTuple):
    """qₖ at the points, and what it contributes. In a stack, each field has an entry per k."""

    q: Array
    previous: Array | float
    inverse_norm: Array  # 1 / ⟨qₖ, qₖ⟩
    alpha: Array
    beta: Array
    amount: Array  # cₖ
    share: Array  # cₖ² ⟨qₖ, qₖ⟩
    residual: Array  # of the fit up to qₖ
    alive: Array  # whether the points determine q₀ … qₖ


class Solution(NamedTuple):
    """The fit is Σ amounts·basis. A polynomial that takes no part has an inverse norm of 0."""

    basis: Sequence[Stack]  # in each space
    inverse_norms: Stack
    amounts: Stack
    shares: Stack  # what each term takes off ⟨residual, residual⟩
    alive: Stack  # whether the data determine q₀ … qₖ
    residual: Array
    ok: Array


def at_points(t: Array, start: Array) -> Space:
    """Polynomials as their values at the points t."""
    return Space(start, lambda q, alpha: (t - alpha) * q)


def recur(space: Space, q: Array, previous: Array | float, alpha: Array, beta: Array) -> Array:
    """The three-term recurrence: qₖ₊₁ = (t − α) qₖ − β qₖ₋₁."""
    return space.times(q, alpha) - beta * previous


def forsythe(
    xp: Namespace, t: Array, start: Array, y: Array, weight: Array | None, size: int
) -> tuple[Term, Term, Array]:
    """Project y on `size` polynomials. Returns the last term, the stack of all, and `ok`.

    The recurrence loses orthogonality on outlying or clustered points, and is then not `ok`.
    """
    space, eps = at_points(t, start), xp.epsilon(y)
    least_beta = eps**0.5  # any smaller, and half of the digits of qₖ have cancelled

    def first() -> Term:
        norm, moment, overlap = xp.dots(weight, start, start, t * start, y)
        inverse = 1 / norm
        alpha, amount = moment * inverse, overlap * inverse
        return Term(
            start,
            0.0,
            inverse,
            alpha,
            0 * norm,
            amount,
            amount * overlap,
            y - amount * start,
            norm > 0,
        )

    def following(last: Term, _: int) -> Term:
        q = xp.stored(recur(space, last.q, last.previous, last.alpha, last.beta))
        norm, moment, overlap = xp.dots(weight, q, q, t * q, last.residual)
        inverse, beta = 1 / norm, norm * last.inverse_norm
        alpha, amount, alive = moment * inverse, overlap * inverse, last.alive & (beta > least_beta)
        return Term(
            q,
            last.q,
            inverse,
            alpha,
            beta,
            amount,
            amount * overlap,
            last.residual - amount * q,
            alive,
        )

    last, terms = xp.unfold(following, first(), size)
    ok = last.alive
    if size > 1:  # Lost orthogonality shows against q₀. Symmetry hides it in one q, not in two.
        newest = (last.q, last.previous) if size > 2 else (last.q,)
        for back, drift in enumerate(xp.dots(weight, start, *newest), 1):
            cosine2 = drift * terms.inverse_norm[0] * drift * terms.inverse_norm[size - back]
            ok = ok & (cosine2 < (MOST_DRIFT * eps) ** 2)
    return last, terms, ok


def by_recurrence(
    xp: Namespace,
    t: Array,
    start: Array,
    y: Array,
    weight: Array | None,
    size: int,
    others: Sequence[Space],
) -> Solution:
    """Solve, and write the basis at the points and in some other spaces."""
    last, terms, ok = forsythe(xp, t, start, y, weight, size)
    basis = [terms.q, *[replay(xp, terms, space) for space in others]]
    return Solution(
        basis, terms.inverse_norm, terms.amount, terms.share, terms.alive, last.residual, ok
    )


class _Pair(NamedTuple):
    q: Array
    previous: Array | float


def replay(xp: Namespace, terms: Term, space: Space) -> Stack:
    """The same polynomials, written in another space."""

    def following(last: _Pair, k: int) -> _Pair:
        return _Pair(recur(space, *last, terms.alpha[k - 1], terms.beta[k - 1]), last.q)

    return xp.unfold(following, _Pair(space.start, 0.0), len(terms.alpha))[1].q
