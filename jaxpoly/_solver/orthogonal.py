"""Least squares by polynomials that are orthogonal on the data.

With q₀, q₁, … orthogonal under ⟨a, b⟩ = Σ weight·a·b, the fit of every degree is a partial sum of
cₖ qₖ, where cₖ = ⟨y, qₖ⟩ / ⟨qₖ, qₖ⟩. Each qₖ₊₁ comes from t·qₖ, so it takes only elementwise
arithmetic and sums, which vectorise across series and differentiate correctly.

G. E. Forsythe (1957), Generation and use of orthogonal polynomials for data-fitting with a digital
computer, J. SIAM 5(2).
"""

from collections.abc import Sequence
from typing import NamedTuple

from jaxpoly._types import Array, Namespace, Number, Stack

# t spans this much. Monic orthogonal polynomials then neither grow nor shrink with their degree.
SPAN = 4.0

# The cosine, in rounding errors, up to which two polynomials count as orthogonal. It is also about
# the relative error of the fit.
MOST_DRIFT = 1024


class Space(NamedTuple):
    """A way to write polynomials down: q₀, and how to multiply a polynomial by t.

    That is, entry by entry, `diagonal` times the entry, plus `gain` times the entry before it.
    """

    start: Array
    diagonal: Array
    gain: Array | None = None

    def times_t(self, xp: Namespace, q: Array) -> Array:
        return (
            self.diagonal * q if self.gain is None else self.diagonal * q + self.gain * xp.raised(q)
        )


class Term(NamedTuple):
    """What qₖ contributes. In a stack, each field has an entry for each k."""

    q: Array | None  # at the points, if that was asked for
    inverse_norm: Array  # 1 / ⟨qₖ, qₖ⟩
    alpha: Array
    beta: Array
    amount: Array  # cₖ
    share: Array  # cₖ² ⟨qₖ, qₖ⟩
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


def forsythe(
    xp: Namespace,
    t: Array,
    start: Array,
    y: Array,
    weight: Array | None,
    size: int,
    with_values: bool = True,
) -> tuple[Term, Array, Array]:
    """Project y on `size` polynomials. Returns the stack of terms, the residual, and `ok`.

    The recurrence loses orthogonality on outlying or clustered points, and is then not `ok`.
    """
    eps = xp.epsilon(y)
    least_beta = eps**0.5  # any smaller, and half of the digits of qₖ have cancelled

    def step(state: tuple, k: int) -> tuple:
        q, previous, residual, last = state
        if last is not None:
            q, previous = xp.stored(recur(t, q, previous, last.alpha, last.beta)), q
        norm, moment, overlap = xp.dots(weight, q, q, t * q, residual)
        inverse, beta = 1 / norm, norm * (0.0 if last is None else last.inverse_norm)
        alive = norm > 0 if last is None else last.alive & (beta > least_beta)
        alpha, amount = moment * inverse, overlap * inverse
        term = Term(
            q if with_values else None, inverse, alpha, beta, amount, amount * overlap, alive
        )
        return (q, previous, residual - amount * q, term), term

    (q, previous, residual, last), terms = xp.scan(step, *step((start, 0.0, y, None), 0), size)
    ok = last.alive
    if size > 2:  # Lost orthogonality shows against q₀. Symmetry hides it in one q, not in two.
        for back, drift in enumerate(xp.dots(weight, start, q, previous), 1):
            cosine2 = drift * terms.inverse_norm[0] * drift * terms.inverse_norm[size - back]
            ok = ok & (cosine2 < (MOST_DRIFT * eps) ** 2)
    return terms, residual, ok


def recur(t: Array, q: Array, previous: Number, alpha: Number, beta: Number) -> Array:
    """The three-term recurrence: qₖ₊₁ = (t − α) qₖ − β qₖ₋₁."""
    new = (t - alpha) * q
    return new if type(previous) is float else new - beta * previous  # q₋₁ is the number 0


def replay(xp: Namespace, terms: Term, space: Space) -> Stack:
    """The same polynomials, written in another space."""
    start, diagonal, gain = space

    def following(state: tuple, k: int) -> tuple:
        (q, previous), alpha, beta = state, terms.alpha[k - 1], terms.beta[k - 1]
        if gain is None:
            new = recur(diagonal, q, previous, alpha, beta)
        else:
            new = xp.times_line_less(q, diagonal - alpha, gain, beta, previous)
        return (new, q), new

    before = 0.0 if gain is None else start  # anything of the right kind, because β₀ is 0
    return xp.scan(following, (start, before), start, len(terms.alpha))[1]


def by_recurrence(
    xp: Namespace,
    t: Array,
    start: Array,
    y: Array,
    weight: Array | None,
    size: int,
    others: Sequence[Space],
    with_values: bool = True,
) -> Solution:
    """Solve, and write the basis at the points and in some other spaces."""
    terms, residual, ok = forsythe(xp, t, start, y, weight, size, with_values)
    basis = [terms.q, *[replay(xp, terms, space) for space in others]]
    return Solution(basis, terms.inverse_norm, terms.amount, terms.share, terms.alive, residual, ok)  # type: ignore
