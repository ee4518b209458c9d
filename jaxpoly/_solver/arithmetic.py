"""Small operations that stay finite, in value and in gradient, on a series that has failed.

In a batch, one infinity or NaN would spread through a shared gradient to every other series.
"""

import functools
import math

import numpy as np

from jaxpoly._runtime.ops import dot, largest, namespace, smallest, take, total, where
from jaxpoly._types import Array, abs

# These two are slow beside the arithmetic of a small fit.
finfo, identity = functools.cache(np.finfo), functools.cache(np.identity)


def epsilon(array: Array) -> float:
    """The spacing of the array's floating-point numbers at 1."""
    return float(finfo(array.dtype).eps)


def reciprocal(values: Array, defined: Array) -> Array:
    """1 / values where that is `defined`, and 0 elsewhere."""
    return 1 / where(defined, values, math.inf)


def safe_sqrt(values: Array) -> Array:
    """The square root, whose gradient at 0 counts as 0."""
    return where(values != 0, where(values != 0, values, 1.0) ** 0.5, 0.0)


def norm(vector: Array) -> Array:
    """The Euclidean length of `(n,)` values, whose squares might overflow or underflow."""
    height = largest(abs(vector))
    scaled = vector * reciprocal(height, height > finfo(vector.dtype).tiny)
    return height * safe_sqrt(dot(scaled, scaled))


def count(flags: Array) -> Array:
    """How many of `(n,)` flags are true."""
    return total(flags.astype("int32")).astype(int)


def masked(values: Array, among: Array | None, other: float) -> Array:
    """The values that `among` marks, and `other` in place of the rest. None marks them all."""
    return values if among is None else where(among, values, other)


def extremes(values: Array, among: Array | None) -> tuple[Array, Array]:
    """The least and the greatest of the marked `(n,)` values, or 0 if none is marked."""
    least = smallest(masked(values, among, math.inf))
    greatest = largest(masked(values, among, -math.inf))
    return masked(least, least <= greatest, 0.0), masked(greatest, least <= greatest, 0.0)


def median(values: Array, among: Array | None) -> Array:
    """The median of the marked `(n,)` values, or 0 if none is marked."""
    ordered = namespace(values).sort(masked(values, among, math.inf), axis=0)
    if among is None:
        return ordered[(len(values) - 1) // 2] / 2 + ordered[len(values) // 2] / 2
    marked = count(among)
    middle = take(ordered, (marked - 1) // 2) / 2 + take(ordered, marked // 2) / 2
    return masked(middle, marked > 0, 0.0)


def golden_fractions(count: int) -> np.ndarray:
    """Numbers spread over [0, 1). Steps of the golden ratio match no period of the data."""
    return np.arange(count) * (5**0.5 - 1) / 2 % 1


def spread_out(count: int, size: int) -> np.ndarray:
    """`count` indices below `size`, at the golden fractions of it."""
    return (golden_fractions(count) * size).astype(int)


def leading_bits(values: Array, bits: int) -> Array:
    """Round to some significant bits."""
    dropped = finfo(values.dtype).nmant + 1 - bits
    if dropped <= 0:
        return values
    integers = values.view(f"i{values.dtype.itemsize}")
    return ((integers + (1 << dropped - 1)) & -(1 << dropped)).view(values.dtype)
