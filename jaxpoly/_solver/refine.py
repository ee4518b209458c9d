"""One step of iterative refinement, with the residual in double-word arithmetic.

Sums and products follow T. J. Dekker (1971), A floating-point technique for extending the available
precision, Numer. Math. 18. Every product of leading parts below is exact, so it does not matter
whether a compiler fuses it with an addition.
"""

from typing import NamedTuple

from jaxpoly._solver.arnoldi import POWERS
from jaxpoly._solver.factor import Factored
from jaxpoly._solver.points import Points, weights_of
from jaxpoly._types import Array, Namespace

# A coefficient that is this many times smaller than its terms has its 13 or 14 digits already.
HARMLESS_CANCELLATION = 200


class Pair(NamedTuple):
    """An unevaluated sum."""

    high: Array
    low: Array


class _Moment(NamedTuple):
    terms: Pair
    total: Array
    size: Array  # the sum of the magnitudes


def refinement(xp: Namespace, coef: Array, points: Points, solved: Factored) -> Array:
    """What to add to `coef`, if a bound on its own error shows that it helps."""
    solution = solved.solution
    inputs = (
        *(coef, points.series.x, points.series.y),
        weights_of(xp, points),
        0 * coef if solved.penalty is None else solved.penalty,
        *(xp.stack(solution.basis[POWERS]), xp.stack(solution.inverse_norms)),
    )
    coef, x, y, weight, penalty, powers, inverse_norms = xp.opaque(xp.constant(inputs))
    eps, halves = xp.epsilon(x), _halves(xp, x)

    def times(pair: Pair, factor: Pair) -> Pair:
        (a1, a2), (b1, b2) = _halves(xp, pair.high), factor
        high, low = _two_sum(a1 * b1, a1 * b2 + a2 * b1)
        return Pair(high, low + a2 * b2 + pair.low * (b1 + b2))

    def horner(total: Pair, k: int) -> Pair:
        return _plus(times(total, halves), -coef[len(coef) - 1 - k])

    def moment(terms: Pair) -> _Moment:
        """Terms rounded to one coarse grid add up exactly."""
        size = xp.total(xp.abs(terms.high))
        coarse = (terms.high + 4 * size) - 4 * size
        exact, rest = xp.sums(coarse, (terms.high - coarse) + terms.low)
        return _Moment(terms, exact + rest, size)

    def inverse_normal(powers: Array, slope: Array) -> Array:
        return xp.combine((powers * slope).sum(1) * inverse_norms, powers)

    zero = xp.zeros_like(x)
    residual = _two_sum(*_plus(xp.repeat(horner, Pair(zero - coef[-1], zero), len(coef)), y))
    first = moment(times(residual, _halves(xp, weight)))
    moments = xp.unfold(lambda last, _: moment(times(last.terms, halves)), first, len(coef))[1]
    totals, sizes = xp.stack(moments.total), xp.stack(moments.size)
    step = inverse_normal(powers, totals - penalty * coef)
    # Far from x = 0, cancellation swamps the step. The same sum with no signs bounds its error.
    rounding = 4 * eps * (xp.abs(totals) + penalty * xp.abs(coef) + eps * sizes)
    error = inverse_normal(xp.abs(powers), rounding)
    helps = xp.isfinite(step) & (error <= xp.maximum(xp.abs(step) / 4, eps * xp.abs(coef)))
    return xp.where(helps.all(0), step, 0.0)


def _two_sum(a: Array, b: Array) -> Pair:
    total = a + b
    from_b = total - a
    return Pair(total, (a - (total - from_b)) + (b - from_b))


def _halves(xp: Namespace, a: Array) -> Pair:
    high = xp.leading_bits(a, (xp.finfo(a.dtype).nmant + 1) // 2)
    return Pair(high, a - high)


def _plus(pair: Pair, b: Array) -> Pair:
    high, low = _two_sum(pair.high, b)
    return Pair(high, low + pair.low)
