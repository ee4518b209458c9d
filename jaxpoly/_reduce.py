"""Sums and extremes over the last axis, in the form that XLA runs fastest on a CPU.

XLA hands `jnp.sum` to a library, which first writes every term to memory. A reduction that it does
not recognise is fused with the arithmetic that makes its terms instead, at 2 to 10 times the
speed. Folding a long axis into short ones lets the loops unroll and vectorise, and bounds rounding
errors as pairwise summation does.
"""

from collections.abc import Callable

import jax
import numpy as np
from jax import lax

from jaxpoly._precision import Array

FOLDS = (8, 10, 12, 9, 7, 6, 5, 11, 13, 4)
LONGEST_LOOP = 23


@jax.custom_jvp
def sums(*terms: Array) -> list[Array]:
    """The sum of each array over its last axis. All have one shape."""
    return _reduce(list(terms), lambda a, b: -(-a - b), 0)


@sums.defjvp
def _sums_jvp(terms: tuple, tangents: tuple) -> tuple[list[Array], list[Array]]:
    return sums(*terms), [tangent.sum(-1) for tangent in tangents]


def maxima(*terms: Array) -> list[Array]:
    """As `sums`, for the greatest entry. It sets scales, so it has no gradient."""
    return _reduce(lax.stop_gradient(list(terms)), lambda a, b: lax.select(a > b, a, b), -np.inf)


def _reduce(operands: list[Array], join: Callable, neutral: float) -> list[Array]:
    def join_each(left: list[Array], right: list[Array]) -> list[Array]:
        return list(map(join, left, right))

    *rest, length = operands[0].shape
    start = [np.array(neutral, operand.dtype) for operand in operands]
    if length <= LONGEST_LOOP:
        return lax.reduce(operands, start, join_each, [len(rest)])
    fold = next((k for k in FOLDS if length % k == 0), FOLDS[0])
    whole = length - length % fold
    folded = [operand[..., :whole].reshape(*rest, fold, whole // fold) for operand in operands]
    totals = _reduce(lax.reduce(folded, start, join_each, [len(rest)]), join, neutral)
    if whole == length:
        return totals
    return join_each(totals, _reduce([a[..., whole:] for a in operands], join, neutral))
