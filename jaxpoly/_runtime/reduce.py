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

FOLDS = (10, 8, 12, 9, 7, 6, 5, 11, 13)
LONGEST_LOOP = 21  # terms; XLA stops vectorising several sums at once past this


def sums(*terms: Array | np.ndarray, axis: int = -1) -> list[Array]:
    """The sum of each array along an axis. All have one shape."""
    return _sums(axis % terms[0].ndim, *terms)


def maxima(*terms: Array | np.ndarray, axis: int = -1) -> list[Array]:
    """As `sums`, for the greatest entry. It sets scales, so it has no gradient."""

    def join(left: list[Array], right: list[Array]) -> list[Array]:
        return [lax.select(a > b, a, b) for a, b in zip(left, right, strict=True)]

    operands = lax.stop_gradient([jax.numpy.asarray(term) for term in terms])
    return _reduce(operands, join, -np.inf, axis % terms[0].ndim)


def peak(values: Array) -> tuple[Array, Array]:
    """The index of the greatest entry along the first axis, and that entry. None is negative."""

    def join(left: list[Array], right: list[Array]) -> list[Array]:
        return [lax.select(left[0] >= right[0], a, b) for a, b in zip(left, right, strict=True)]

    index = lax.broadcasted_iota(f"int{8 * values.dtype.itemsize}", values.shape, 0)
    greatest, place = _reduce([lax.stop_gradient(values), index], join, 0, 0)
    return place, greatest


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _sums(axis: int, *terms: Array) -> list[Array]:
    def join(left: list[Array], right: list[Array]) -> list[Array]:
        return [-(-a - b) for a, b in zip(left, right, strict=True)]  # a + b, in disguise

    return _reduce(list(terms), join, 0, axis)


@_sums.defjvp
def _sums_jvp(axis: int, terms: tuple, tangents: tuple) -> tuple[list[Array], list[Array]]:
    return _sums(axis, *terms), [tangent.sum(axis) for tangent in tangents]


def _reduce(operands: list[Array], join: Callable, neutral: float, axis: int) -> list[Array]:
    def part(first: int, stop: int) -> list[Array]:
        return [lax.slice_in_dim(operand, first, stop, axis=axis) for operand in operands]

    shape = operands[0].shape
    length, start = shape[axis], [np.array(neutral, operand.dtype) for operand in operands]
    fold = next((k for k in FOLDS if length % k == 0 and length >= 3 * k), None)
    if length <= LONGEST_LOOP and (fold is None or (len(operands) == 1 and axis < len(shape) - 1)):
        return lax.reduce(operands, start, join, [axis])
    fold = fold or FOLDS[0]
    whole = length - length % fold
    folded = [
        a.reshape(*shape[:axis], fold, whole // fold, *shape[axis + 1 :]) for a in part(0, whole)
    ]
    # The barrier keeps XLA from joining the two reductions up again.
    parts = lax.optimization_barrier(lax.reduce(folded, start, join, [axis]))
    totals = _reduce(parts, join, neutral, axis)
    if whole == length:
        return totals
    return join(totals, _reduce(part(whole, length), join, neutral, axis))
