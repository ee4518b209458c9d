"""Sums and extremes along an axis, in the form that XLA runs fastest on a CPU.

XLA hands `jnp.sum` to a library, which first writes every term to memory. A reduction that it does
not recognise is fused with the arithmetic that makes its terms instead, at 2 to 10 times the
speed. Folding a long axis into short ones lets the loops unroll and vectorise, and bounds rounding
errors as pairwise summation does.
"""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jax import Array, lax

FOLDS = (8, 10, 12, 9, 7, 6, 5, 11, 13, 4)
LONGEST_LOOP = 23


def sums(*terms: Array | np.ndarray, axis: int = -1) -> list[Array]:
    """The sum of each array along an axis. All have one shape."""
    return _sums(axis % terms[0].ndim, *terms)


def maxima(*terms: Array | np.ndarray, axis: int = -1) -> list[Array]:
    """As `sums`, for the greatest entry. It sets scales, so it has no gradient."""
    operands = lax.stop_gradient([jax.numpy.asarray(term) for term in terms])
    return _reduce(operands, lambda a, b: lax.select(a > b, a, b), -np.inf, axis % terms[0].ndim)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _sums(axis: int, *terms: Array) -> list[Array]:
    return _reduce(list(terms), lambda a, b: -(-a - b), 0, axis)


@_sums.defjvp
def _sums_jvp(axis: int, terms: tuple, tangents: tuple) -> tuple[list[Array], list[Array]]:
    return _sums(axis, *terms), [tangent.sum(axis) for tangent in tangents]


def _reduce(operands: list[Array], join: Callable, neutral: float, axis: int) -> list[Array]:
    def join_each(left: list[Array], right: list[Array]) -> list[Array]:
        return list(map(join, left, right))

    def part(first: int, stop: int) -> list[Array]:
        return [lax.slice_in_dim(operand, first, stop, axis=axis) for operand in operands]

    shape = operands[0].shape
    length, start = shape[axis], [np.array(neutral, operand.dtype) for operand in operands]
    fold = next((k for k in FOLDS if length % k == 0 and length >= 3 * k), None)
    if length <= LONGEST_LOOP and (fold is None or (len(operands) == 1 and axis < len(shape) - 1)):
        return lax.reduce(operands, start, join_each, [axis])
    fold = fold or FOLDS[0]
    whole = length - length % fold
    folded = [
        a.reshape(*shape[:axis], fold, whole // fold, *shape[axis + 1 :]) for a in part(0, whole)
    ]
    # The barrier keeps XLA from joining the two reductions up again.
    parts = lax.optimization_barrier(lax.reduce(folded, start, join_each, [axis]))
    totals = _reduce(parts, join, neutral, axis)
    if whole == length:
        return totals
    return join_each(totals, _reduce(part(whole, length), join, neutral, axis))
