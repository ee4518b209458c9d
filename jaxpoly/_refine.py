"""One step of iterative refinement, with the residual in double-word arithmetic.

Every product of leading parts below is exact, so it does not matter whether the compiler fuses it
with an addition.
"""

import jax.numpy as jnp
from jax import lax

from jaxpoly._precision import Array
from jaxpoly._series import Factored

Pair = tuple[Array, Array]  # an unevaluated sum


def refinement(coef: Array, solved: Factored, powers: Array, norms: Array) -> Array:
    """What to add to `coef`. `powers[k]` holds the coefficients of qₖ, and `norms[k]` its norm."""
    penalty = 0.0 if solved.penalty is None else solved.penalty
    inputs = coef, solved.x.high, solved.y, solved.weight, penalty, powers, norms
    # The barrier hides constants, across which XLA would reorder additions.
    coef, x, y, weight, penalty, powers, norms = lax.optimization_barrier(lax.stop_gradient(inputs))

    def horner(total: Pair, term: Array) -> tuple[Pair, None]:
        return _plus(_times(total, x), term), None

    def moment(terms: Pair, _: None) -> tuple[Pair, Pair]:
        return _times(terms, x), _total(terms)

    def inverse_normal(powers: Array, slope: Array) -> Array:
        return ((powers * slope).sum(1) / norms * powers.T).sum(1)

    zero, eps = jnp.zeros_like(x), jnp.finfo(x.dtype).eps
    residual = _two_sum(*_plus(lax.scan(horner, (zero, zero), -coef, reverse=True)[0], y))
    moments, sizes = lax.scan(moment, _times(residual, weight), length=len(coef))[1]
    step = inverse_normal(powers, moments - penalty * coef)
    # Far from x = 0, cancellation swamps the step. The same sum with no signs bounds its error.
    rounding = 4 * eps * (jnp.abs(moments) + penalty * jnp.abs(coef) + eps * sizes)
    error = inverse_normal(jnp.abs(powers), rounding)
    helps = jnp.isfinite(step) & (error <= jnp.maximum(jnp.abs(step) / 4, eps * jnp.abs(coef)))
    return jnp.where(helps.all(), step, 0)


def _two_sum(a: Array, b: Array) -> Pair:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(a: Array) -> Pair:
    info = jnp.finfo(a.dtype)
    high = lax.reduce_precision(a, info.nexp, (info.nmant + 1) // 2 - 1)
    return high, a - high


def _plus(pair: Pair, b: Array) -> Pair:
    high, low = _two_sum(pair[0], b)
    return high, low + pair[1]


def _times(pair: Pair, b: Array) -> Pair:
    (a1, a2), (b1, b2) = _halves(pair[0]), _halves(b)
    high, low = _two_sum(a1 * b1, a1 * b2 + a2 * b1)
    return high, low + a2 * b2 + pair[1] * b


def _total(pair: Pair) -> Pair:
    """The sum, and the sum of magnitudes. Terms rounded to one coarse grid add up exactly."""
    size = jnp.abs(pair[0]).sum()
    coarse = (pair[0] + 4 * size) - 4 * size
    return coarse.sum() + ((pair[0] - coarse) + pair[1]).sum(), size
