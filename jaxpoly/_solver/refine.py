"""One step of iterative refinement of the coefficients, in double-word arithmetic.

Where powers of x cancel, it takes NIST's hardest sets from 9 correct digits to 13 or more.

Sums and products follow T. J. Dekker (1971), A floating-point technique for extending the available
precision, Numer. Math. 18. Every product of leading parts below is exact, so it does not matter
whether a compiler fuses it with an addition.
"""

import numpy as np

from jaxpoly._runtime.loops import Arrays, scan, stack
from jaxpoly._runtime.ops import barrier, matvec, namespace, stop_gradient, total, vecmat
from jaxpoly._solver.arithmetic import epsilon, finfo, leading_bits
from jaxpoly._solver.orthonormal import Orthonormal
from jaxpoly._solver.points import Points
from jaxpoly._types import Array, abs

# A coefficient that is this many times smaller than its terms has its 13 or 14 digits already.
HARMLESS_CANCELLATION = 200


def refined(coef: Array, points: Points, q: Orthonormal, total_norm: Array) -> Array:
    """coef + (VᵀWV + ridge)⁻¹ (VᵀW (y − V coef) − ridge · coef), for the Vandermonde matrix V.

    The step is taken only if a bound on its own error shows that it helps. `points.u` must be x.
    """
    xp = namespace(coef)
    terms = matvec(abs(q.in_powers), abs(q.z) + total_norm / len(points.y) ** 0.5)
    if xp is np and not np.any(terms > HARMLESS_CANCELLATION * abs(coef)):
        return coef  # most fits can skip the step, which would double their time
    ridge = 0 * coef if points.ridge is None else points.ridge
    inputs = coef, points.u, points.y, points.precision**2, ridge, q.in_powers
    step = _step(*(barrier(stop_gradient(array)) for array in inputs))
    is_small = (abs(step) <= epsilon(coef) ** 0.5 * terms).all(0)  # as a rounding error must be
    return coef + xp.where(is_small, step, 0.0)


def _step(coef: Array, x: Array, y: Array, weight: Array, ridge: Array, in_powers: Array) -> Array:
    xp, eps, x_halves = namespace(x), epsilon(x), _halves(x)

    def horner(value: Arrays, k: int) -> tuple[Arrays, Arrays]:
        return _plus(_times(value, x_halves), -coef[len(coef) - 1 - k]), ()

    def moment(terms: Arrays, _: int) -> tuple[Arrays, Arrays]:
        """Σ terms, and Σ |terms|. Rounded to the grid of 4 · size, the terms add up exactly."""
        high, low = terms
        size = total(abs(high))
        coarse = (high + 4 * size) - 4 * size
        return _times(terms, x_halves), (total(coarse) + total((high - coarse) + low), size)

    zero = xp.zeros_like(x)
    residual = _two_sum(*_plus(scan(horner, (zero, zero), len(coef))[0], y))
    moments, sizes = map(stack, scan(moment, _times(residual, _halves(weight)), len(coef))[1])
    # The inverse of the normal matrix is P Pᵀ, where P holds the orthonormal polynomials.
    step = matvec(in_powers, vecmat(moments - ridge * coef, in_powers))
    # Far from x = 0, cancellation swamps the step. The same sum with no signs bounds its error.
    rounding = 4 * eps * (abs(moments) + ridge * abs(coef) + eps * sizes)
    error = matvec(abs(in_powers), vecmat(rounding, abs(in_powers)))
    helps = xp.isfinite(step) & (error <= xp.maximum(abs(step) / 4, eps * abs(coef)))
    return xp.where(helps.all(0), step, 0.0)


# A double word is a pair (high, low) that stands for high + low.


def _two_sum(a: Array, b: Array) -> Arrays:
    high = a + b
    from_b = high - a
    return high, (a - (high - from_b)) + (b - from_b)


def _halves(a: Array) -> Arrays:
    high = leading_bits(a, (finfo(a.dtype).nmant + 1) // 2)
    return high, a - high


def _plus(pair: Arrays, b: Array) -> Arrays:
    high, low = _two_sum(pair[0], b)
    return high, low + pair[1]


def _times(pair: Arrays, halves: Arrays) -> Arrays:
    (a1, a2), (b1, b2) = _halves(pair[0]), halves
    high, low = _two_sum(a1 * b1, a1 * b2 + a2 * b1)
    return high, low + a2 * b2 + pair[1] * (b1 + b2)
