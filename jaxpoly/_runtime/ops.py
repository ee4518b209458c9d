"""The few operations that NumPy and JAX spell differently, or run well in different forms.

Shapes are given for one series. Every array may have one more axis at the end, for a batch. There
it has length 1 if all the series share the array.
"""

import functools
import operator
from collections.abc import Sequence
from types import ModuleType

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpoly._runtime import reduce
from jaxpoly._types import Array

_NUMPY = (np.ndarray, np.generic)
FEW_TERMS = 12  # which XLA combines faster when they are written out


def namespace(array: Array) -> ModuleType:
    """`numpy` or `jax.numpy`, whichever the array belongs to."""
    return np if isinstance(array, _NUMPY) else jnp


def stop_gradient(array: Array) -> Array:
    return array if isinstance(array, _NUMPY) else lax.stop_gradient(array)


def barrier(array: Array) -> Array:
    """Have XLA compute an array once and as written, where it would fuse it into every use."""
    return array if isinstance(array, _NUMPY) else lax.optimization_barrier(array)


def where(condition: Array, values: Array, other: Array | float) -> Array:
    """`np.where`. Scalars bypass it, since it would take a third of a small fit's time."""
    if type(condition) is np.bool and type(values) is np.float64 and isinstance(other, float):
        return values if condition else np.float64(other)  # type: ignore[return-value]
    return namespace(values).where(condition, values, other)


def shared(table: Array, like: Array) -> Array:
    """A constant, ready to combine with a series' arrays. `like` is any one float of that series.

    The constant gets its library and dtype and, in a batch, a last axis of length 1.
    """
    if not isinstance(like, _NUMPY):
        table = jnp.asarray(table, None if table.dtype == bool else like.dtype)
    return table[..., None] if like.ndim else table


def join(arrays: Sequence[Array], axis: int = 0) -> Array:
    """Concatenate arrays, of which a batch may share some and not others."""
    xp = namespace(arrays[0])
    if arrays[0].ndim > axis + 1:
        rest = np.broadcast_shapes(*(array.shape[axis + 1 :] for array in arrays))
        arrays = [xp.broadcast_to(array, array.shape[: axis + 1] + rest) for array in arrays]
    return xp.concatenate(arrays, axis)


def roll(values: Array, shift: int) -> Array:
    """`np.roll` along the first axis, which is itself slow on short arrays."""
    if isinstance(values, _NUMPY):
        return values[_rolled_indices(len(values), shift)]
    return jnp.roll(values, shift, 0)


def anywhere(flags: Array) -> Array:
    """Whether any of `(n,)` flags is true."""
    return largest(flags) if isinstance(flags, _NUMPY) else largest(flags.astype(float)) > 0


def total(terms: Array, axis: int = 0) -> Array:
    """The sum along an axis."""
    if isinstance(terms, _NUMPY):
        return np.add.reduce(terms, axis)
    return reduce.sums(terms, axis=axis)[0]


def largest(values: Array, axis: int = 0) -> Array:
    """The maximum along an axis. It serves to set scales, and has no gradient."""
    if isinstance(values, _NUMPY):
        return np.maximum.reduce(values, axis)
    return reduce.maxima(values, axis=axis)[0]


def smallest(values: Array) -> Array:
    """The minimum along the first axis, which has no gradient either."""
    if isinstance(values, _NUMPY):
        return np.minimum.reduce(values, 0)
    if len(values) > FEW_TERMS:
        return -largest(-values)
    return functools.reduce(lambda a, b: jnp.where(a < b, a, b), lax.stop_gradient(values))


def peak(values: Array) -> tuple[Array, Array]:
    """The index of the largest of `(n,)` values that are not negative, and that value."""
    if not isinstance(values, _NUMPY):
        return reduce.peak(values)
    index = values.argmax(0)
    return index, take(values, index)


def take(values: Array, index: Array) -> Array:
    """`values[index]`, for `(n,)` values and an index that each series has for itself."""
    if not isinstance(values, _NUMPY):
        return jnp.take_along_axis(values, index[None], 0, mode="clip")[0]
    return values[index] if values.ndim == 1 else values[index, np.arange(values.shape[-1])]


def dot(a: Array, b: Array) -> Array:
    """`a @ b`, for two vectors."""
    if not isinstance(a, _NUMPY):
        return total(a * b)
    return a.dot(b) if a.ndim == 1 else np.einsum("n...,n...->...", a, b)


def matvec(matrix: Array, vector: Array) -> Array:
    """`matrix @ vector`, for shapes `(k, n)` and `(n,)`."""
    if not isinstance(matrix, _NUMPY):
        return total(matrix * vector, axis=1)
    if matrix.ndim == 2:
        return matrix.dot(vector)
    if matrix.ndim == 3 and matrix.shape[-1] == 1:  # one BLAS call serves the whole batch
        return matrix[..., 0].dot(vector)
    return np.einsum("kn...,n...->k...", matrix, vector)


def vecmat(vector: Array, matrix: Array) -> Array:
    """`vector @ matrix`, for shapes `(k,)` and `(k, n)`."""
    if isinstance(matrix, _NUMPY):
        return matvec(matrix.swapaxes(0, 1), vector)
    if len(vector) > FEW_TERMS:
        return total(vector[:, None] * matrix)
    return functools.reduce(operator.add, map(operator.mul, vector, matrix, strict=True))


def matmul(left: Array, right: Array) -> Array:
    """`left @ right`, for shapes `(j, k)` and `(k, n)`."""
    if not isinstance(left, _NUMPY):
        return total(left[:, :, None] * right, axis=1)
    return left @ right if left.ndim == 2 else np.einsum("jk...,kn...->jn...", left, right)


def group_sums(values: Array, group: Array) -> Array:
    """`(n,)` sums, of which entry g adds up the values whose `group` is g."""
    if not isinstance(values, _NUMPY):
        return jnp.zeros_like(values).at[group, *jnp.indices(group.shape)[1:]].add(values)
    places = group * group[0].size + np.arange(group[0].size)
    return np.bincount(places.ravel(), values.ravel(), values.size).reshape(values.shape)


@functools.cache
def _rolled_indices(size: int, shift: int) -> np.ndarray:
    return np.roll(np.arange(size), shift)
