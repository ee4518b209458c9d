"""Loops that run as Python's own on NumPy arrays, and as JAX's on JAX arrays."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpoly._runtime import reduce
from jaxpoly._runtime.ops import barrier, dot, namespace, shared
from jaxpoly._types import Array, Tree

type Arrays = tuple[Array, ...]

# Arrays of one shape, indexed by k. A Python loop keeps them in a tuple, since copying them into
# one array would be a third of the work. `lax.scan` keeps them in an array.
type Stack = Any

LONGEST_UNROLLED = 12  # steps; each is compiled on its own, at about 60 ms

_unrolling = contextvars.ContextVar("unrolling", default=False)


@contextlib.contextmanager
def unrolling() -> Iterator[None]:
    """Unroll the short loops that are traced within. They run twice as fast, and compile slower."""
    token = _unrolling.set(True)
    try:
        yield
    finally:
        _unrolling.reset(token)


def scan(step: Callable[[Tree, int], tuple[Tree, tuple]], state: Tree, length: int) -> Tree:
    """`lax.scan` over k = 0, 1, …: `state, outputs = step(state, k)`, where both are tuples.

    Returns the last state, and a `Stack` for each of the outputs.
    """
    in_numpy = namespace(state[0]) is np
    if not (in_numpy or (_unrolling.get() and length <= LONGEST_UNROLLED)):
        step = jax.jit(step)  # so that it is traced once for each set of shapes
        state = tuple(map(stack, state))
        return lax.scan(step, _as_after_a_step(step, state), jnp.arange(length))
    outputs = []
    for k in range(length):
        state, output = step(state, k)
        state = state if in_numpy else jax.tree.map(barrier, state)  # as a loop would store it
        outputs.append(output)
    return state, tuple(zip(*outputs, strict=True))


def stack(rows: Stack) -> Array:
    """A `Stack` as one array."""
    if not isinstance(rows, tuple):
        return rows
    xp = namespace(rows[0])
    if xp is np and (not rows[0].ndim or {row.shape for row in rows} == {(rows[0].size,)}):
        return np.array(rows)  # five times as quick as `np.stack`, which matters to a small fit
    return xp.stack(xp.broadcast_arrays(*rows))


def select(rows: Stack, indices: list[int]) -> Stack:
    """Some rows of a stack."""
    return tuple(rows[k] for k in indices) if isinstance(rows, tuple) else rows[np.array(indices)]


def for_each(function: Callable, *stacks: Stack) -> Stack:
    """A function of each row of some stacks."""
    if isinstance(stacks[0], (tuple, np.ndarray)):
        return tuple(map(function, *stacks, strict=True))
    return jax.vmap(function)(*stacks)


def dots(vector: Array, a: Array, b: Array, rows: Stack) -> tuple[Array, Array, Stack]:
    """The dot products of a vector with a, with b, and with each row."""
    if isinstance(vector, np.ndarray) and vector.ndim == 1:
        return vector.dot(a), vector.dot(b), tuple(map(vector.dot, rows))
    if namespace(vector) is np or not isinstance(rows, tuple) or a.shape != b.shape:
        return dot(vector, a), dot(vector, b), for_each(lambda row: dot(vector, row), rows)
    # XLA takes a few in one sweep, a quarter faster. With many, it would not vectorise the loop.
    terms = jnp.broadcast_arrays(*[vector * other for other in (a, b, *rows)])
    sweeps = (reduce.sums(*terms[k : k + 4], axis=0) for k in range(0, len(terms), 4))
    with_a, with_b, *with_rows = [*sweep for sweep in sweeps]
    return with_a, with_b, tuple(with_rows)


def peel(rows: Stack, k: int) -> tuple[Array, Stack]:
    """In step k of a `scan` that uses up one row at a time: that row, and the rows to carry on.

    Those are the later rows, which halves the work. But in a loop that JAX has not unrolled, shapes
    cannot change, and they are all the rows.
    """
    if isinstance(k, int):
        return rows[0], tuple(rows[1:])
    # The barrier copies the row out, so that XLA can update `rows` in place. XLA compiles a tiny
    # loop as one kernel, and would fail on a barrier there.
    return (barrier(rows[k]) if rows.size > 1024 else rows[k]), rows


def upper_triangle(rows: Stack, zero: Array) -> Array:
    """Build a strictly upper triangular matrix from the outputs of a `scan` that uses `peel`.

    `rows[k]` has a number for each row that step k carried on.
    """
    size = len(rows)
    if not isinstance(rows, tuple):
        return rows * shared(np.tri(size, k=-1).T, zero)
    entries = stack(tuple(*((zero,) * (size - len(row)) + row) for row in rows))
    return entries.reshape(size, size, *entries.shape[1:])


def fixed_point(step: Callable[..., Arrays], state: Array, data: Tree, most: int) -> Array:
    """Repeat `state, done = step(state, data)` until it is done, or `most` times.

    `state` is `(k,)`. NumPy's may have a batch axis, and each series then stops on its own.
    """
    if namespace(state) is jnp:
        return _traced_fixed_point(step, state, data, most)
    if state.ndim > 1:
        return _batched_fixed_point(step, np.asarray(state), data, most)
    for _ in range(most):
        state, done = step(state, data)
        if done:
            break
    return state


def some_series(tree: Tree, index: np.ndarray) -> Tree:
    """Part of a NumPy batch, whose axis is the last."""
    return jax.tree.map(lambda a: a.take(index, -1) if np.shape(a)[-1:] > (1,) else a, tree)


def broadcast_to_type(value: Array, kind: jax.core.ShapedArray) -> Array:
    """Inside `shard_map`, a type has a shape, a dtype, and the mesh axes along which it varies."""
    value = jnp.broadcast_to(jnp.asarray(value, kind.dtype), kind.shape)
    missing = kind.manual_axis_type.varying - jax.typeof(value).manual_axis_type.varying
    return lax.pcast(value, tuple(missing), to="varying") if missing else value


def _as_after_a_step(step: Callable, state: Arrays) -> Arrays:
    """Broadcast the first state to the types of the later ones, as `lax.scan` requires."""
    for _ in state:  # one part may pass its type on to another at each step
        types = jax.make_jaxpr(step)(state, jnp.array(0)).out_avals
        state = tuple(map(broadcast_to_type, state, types[: len(state)], strict=True))
    return state


def _batched_fixed_point(step: Callable, state: np.ndarray, data: Tree, most: int) -> np.ndarray:
    result, index = state.copy(), np.arange(state.shape[-1])
    busy = np.ones(len(index), bool)
    for _ in range(most):
        following, done = step(state, data)
        state, busy = np.where(busy, following, state), busy & ~done
        if np.count_nonzero(busy) <= len(busy) * 0.75:  # it pays to leave the finished behind
            result[..., index] = state
            if not busy.any():
                return result
            state, data = some_series((state, data), np.flatnonzero(busy))
            index, busy = index[busy], busy[busy]
    result[..., index] = state
    return result


def _traced_fixed_point(step: Callable, state: Array, data: Tree, most: int) -> Array:
    """Derivatives come from the implicit function theorem, and not from the loop."""

    def advance(now: Arrays) -> Arrays:
        state, _, count = now
        return *step(state, lax.stop_gradient(data)), count + 1

    def unfinished(now: Arrays) -> Array:
        _, done, count = now
        return ~done & (count < most)

    def iterate(_: Callable, state: Array) -> Array:
        first = advance((state, jnp.array(False), jnp.array(0)))
        return lax.while_loop(unfinished, advance, first)[0]

    def linear_solve(linear: Callable, right: Array) -> Array:
        inverse = jnp.linalg.inv(jax.jacfwd(linear)(jnp.zeros_like(state)))
        return (jnp.where(jnp.isfinite(inverse), inverse, 0) * right).sum(1)

    start = lax.stop_gradient(state)
    return lax.custom_root(lambda z: step(z, data)[0] - z, start, iterate, linear_solve)
