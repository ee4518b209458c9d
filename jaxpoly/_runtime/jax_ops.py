"""jax.numpy, plus the operations that `numpy_ops` documents, in the forms that XLA runs well.

A short loop is unrolled, and its stacks are then lists, which XLA fuses with their neighbours. A
long one is a `scan`, whose stacks are arrays.
"""

import contextlib
import contextvars
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxpoly._runtime import numpy_ops, reduce

State = TypeVar("State")
Data = TypeVar("Data")
Stack = Sequence[Array] | Array

_unrolled = contextvars.ContextVar("unrolled", default=2)


@contextlib.contextmanager
def unrolling(most: int) -> Iterator[None]:
    """Unroll loops of up to `most` steps. They then run faster, but each step is compiled."""
    token = _unrolled.set(most)
    try:
        yield
    finally:
        _unrolled.reset(token)


def __getattr__(name: str) -> object:
    return getattr(jnp, name)


# Numbers.


def epsilon(array: Array) -> float:
    return float(jnp.finfo(array.dtype).eps)


def smallest_normal(array: Array) -> float:
    return float(jnp.finfo(array.dtype).smallest_normal)


def like(values: object, array: Array) -> Array:
    return jnp.asarray(values, array.dtype)


def in_lanes_of(values: Array, lanes: Array) -> Array:
    return jnp.atleast_1d(values) if lanes.ndim else jnp.asarray(values)


def reciprocal(values: Array, defined: Array) -> Array:
    return jnp.where(defined, 1 / jnp.where(defined, values, 1), 0)


def safe_sqrt(values: Array) -> Array:
    return jnp.where(values == 0, 0, jnp.sqrt(jnp.where(values == 0, 1, values)))


def leading_bits(values: Array, bits: int) -> Array:
    return lax.reduce_precision(values, jnp.finfo(values.dtype).nexp, bits - 1)


def surely(conditions: Array) -> bool:
    return False


def surely_finite(a: Array, b: Array) -> bool:
    return False


constant = lax.stop_gradient
stored = opaque = lax.optimization_barrier


def indexable(array: np.ndarray | None) -> Array | None:
    return None if array is None else jnp.asarray(array)


# Along the first axis.


def total(terms: Array) -> Array:
    return reduce.sums(terms, axis=0)[0]


def total_size(rows: Stack) -> Array:
    return total(jnp.abs(stack(rows)))


def sums(*terms: Array) -> list[Array]:
    """Terms of one shape share a sweep. The others depend on less, and may be shared by lanes."""
    found: dict[int, Array] = {}
    for shape in {term.shape for term in terms}:
        places = [k for k, term in enumerate(terms) if term.shape == shape]
        found.update(zip(places, reduce.sums(*[terms[k] for k in places], axis=0), strict=True))
    return [found[k] for k in range(len(terms))]


def counts(*flags: Array) -> list[Array]:
    return [a.astype(int) for a in sums(*[a.astype("int32") for a in flags])]


def dots(weight: Array | None, a: Array, *others: Array) -> list[Array]:
    a = a if weight is None else weight * a
    return sums(*[a * b for b in others])


def length(values: Array) -> Array:
    (largest,) = reduce.maxima(abs(values), axis=0)
    scale = jnp.where(largest > 0, largest, 1)
    return scale * safe_sqrt(total((values / scale) ** 2))


def extremes(values: Array, among: Array | None) -> tuple[Array, Array]:
    sides = [a if among is None else jnp.where(among, a, -jnp.inf) for a in (values, -values)]
    top, depth = reduce.maxima(*sides, axis=0)
    return jnp.where(top >= -depth, -depth, 0), jnp.where(top >= -depth, top, 0)


def median(values: Array, among: Array) -> Array:
    ordered, (count,) = jnp.sort(jnp.where(among, values, jnp.inf), 0), counts(among)
    return jnp.where(
        count > 0, pick(ordered, (count - 1) // 2) / 2 + pick(ordered, count // 2) / 2, 0
    )


def arg_greatest(values: Array) -> tuple[Array, Array]:
    """In one sweep: each value carries its place in its last bits, which only breaks near ties."""
    integers, mask = np.dtype(f"i{values.dtype.itemsize}"), (1 << len(values).bit_length()) - 1
    marked = values.view(integers) & ~mask | lax.broadcasted_iota(integers, values.shape, 0)
    greatest = reduce.maxima(marked.view(values.dtype), axis=0)[0].view(integers)
    return greatest & mask, (greatest & ~mask).view(values.dtype)


def pick(values: Array, place: Array) -> Array:
    return jnp.take_along_axis(values, place[None], 0, mode="clip")[0]


def pick_row(rows: Array, place: Array) -> Array:
    return total(jnp.where(lax.broadcasted_iota(int, rows.shape, 0) == place, rows, 0))


def pick_each(rows: Stack, places: Array) -> Array:
    if isinstance(rows, Array):
        return jnp.take_along_axis(rows, places[None], 1, mode="clip").swapaxes(0, 1)
    return stack([jnp.take_along_axis(row, places, 0, mode="clip") for row in rows]).swapaxes(0, 1)


def group_sums(values: Array, group: Array) -> Array:
    return jnp.zeros_like(values).at[group, *jnp.indices(group.shape)[1:]].add(values)


def group_values(values: Array, group: Array) -> Array:
    return jnp.zeros_like(values).at[group, *jnp.indices(group.shape)[1:]].set(constant(values))


def first_axis_last(rows: Array) -> Array:
    def moved() -> Array:
        return jnp.moveaxis(rows, 0, -1)

    if len(rows) == 1 or not rows.size:
        return moved()
    # In a caller's own program XLA drops barriers, but it never fuses across a conditional.
    return lax.cond(rows.ravel()[0] > 0, moved, lambda: stored(moved()))


def joined(*arrays: Array, axis: int = 0) -> Array:
    lanes = np.broadcast_shapes(*[a.shape[axis + 1 :] for a in arrays])
    return jnp.concatenate([jnp.broadcast_to(a, a.shape[: axis + 1] + lanes) for a in arrays], axis)


# Coefficients.


def one_hot(power: int, size: int, lanes: Array) -> Array:
    return (lax.broadcasted_iota(int, (size, *lanes.shape), 0) == power).astype(lanes.dtype)


def raised(coef: Array) -> Array:
    return lax.pad(coef, np.zeros((), coef.dtype), [(1, -1, 0)] + [(0, 0, 0)] * (coef.ndim - 1))


def times_line_less(p: Array, constant: Array, slope: Array, factor: Array, other: Array) -> Array:
    return constant * p + slope * raised(p) - factor * other


def lowered(coef: Array) -> Array:
    return lax.pad(coef, np.zeros((), coef.dtype), [(-1, 1, 0)] + [(0, 0, 0)] * (coef.ndim - 1))


def add_to_first(coef: Array, number: Array) -> Array:
    return jnp.where(lax.broadcasted_iota(int, coef.shape, 0) == 0, coef + number, coef)


def powers_of(number: Array, size: int) -> Array:
    """By squaring, since XLA's own power of an array of exponents is slow."""
    exponent = lax.broadcasted_iota(int, (size, *number.shape), 0)
    powers = jnp.ones(exponent.shape, number.dtype)
    for bit in range((size - 1).bit_length()):
        powers, number = jnp.where(exponent & 1 << bit, powers * number, powers), number * number
    return powers


# Stacks and loops.


def scan(
    step: Callable[[State, int], tuple[State, Data]], state: State, first: Data, size: int
) -> tuple[State, Data]:
    if size <= _unrolled.get():
        return numpy_ops.scan(step, state, first, size)
    step = jax.jit(step)  # so that it is traced once for each set of shapes
    state = _as_after_a_step(lambda *args: step(*args)[0], state)
    last, rest = lax.scan(step, state, jnp.arange(1, size))
    return last, jax.tree.map(
        lambda a, b: jnp.concatenate([as_type(a, jax.typeof(b[0]))[None], b]), first, rest
    )


def unfold(step: Callable[[State, int], State], first: State, size: int) -> tuple[State, State]:
    return scan(lambda state, k: (step(state, k),) * 2, first, first, size)


def repeat(step: Callable[[State, int], State], state: State, size: int) -> State:
    return scan(lambda state, k: (step(state, k), None), state, None, size)[0]


def history(size: int, row: Array) -> Stack:
    return () if size <= _unrolled.get() else jnp.zeros((size, *row.shape), row.dtype)


def remember(rows: Stack, k: int, row: Array) -> Stack:
    return rows.at[k].set(row) if isinstance(rows, Array) else (*rows, row)


def stack(rows: Stack) -> Array:
    return rows if isinstance(rows, Array) else jnp.stack(jnp.broadcast_arrays(*rows))


def each(function: Callable, *stacks: Stack) -> Stack:
    return function(*stacks) if isinstance(stacks[0], Array) else tuple(map(function, *stacks))


def overlaps(weight: Array | None, a: Array, rows: Stack) -> Stack:
    if not isinstance(rows, Array):
        return tuple(dots(weight, a, *rows))
    return row_sums(rows * (a if weight is None else weight * a))


def combine(amounts: Stack, rows: Stack) -> Array:
    if not isinstance(rows, Array):
        terms = [amounts[k] * row for k, row in enumerate(rows)]
        return functools.reduce(operator.add, terms) if terms else jnp.zeros((), "float32")
    amounts = stack(amounts)
    return total((amounts[:, None] if rows.ndim > amounts.ndim else amounts) * rows)


combine_alike = combine


def running_sums(rows: Array, start: Array | float) -> Array:
    first = rows[0] + start
    rest = lax.scan(
        lambda so_far, row: (so_far + row,) * 2, first, rows[1:], unroll=_unrolled.get()
    )[1]
    return jnp.concatenate([first[None], rest])


def gram(rows: Array) -> Array:
    return jnp.matmul(rows, rows.T, precision="highest")


def row_sums(rows: Array) -> Array:
    return reduce.sums(rows, axis=1)[0]


def row_minima(rows: Array) -> Array:
    return -reduce.maxima(-rows, axis=1)[0]


def row_squares(rows: Array) -> Array:
    return row_sums(rows * rows)


def fixed_point(
    step: Callable[[Array, Data], tuple[Array, Array]], state: Array, data: Data, most: int
) -> Array:
    """For one series. Derivatives come from the implicit function theorem, not from the loop."""

    def iterate(_: Callable, state: Array) -> Array:
        def advance(now: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            return *step(now[0], constant(data)), now[2] + 1

        first = advance((state, jnp.array(False), jnp.array(0)))
        return lax.while_loop(lambda now: ~now[1] & (now[2] < most), advance, first)[0]

    def linear_solve(linear: Callable, right: Array) -> Array:
        inverse = jnp.linalg.inv(jax.jacfwd(linear)(jnp.zeros_like(state)))
        return (jnp.where(jnp.isfinite(inverse), inverse, 0) * right).sum(1)

    return lax.custom_root(lambda z: step(z, data)[0] - z, constant(state), iterate, linear_solve)


def _as_after_a_step(step: Callable, state: State) -> State:
    """Give a loop's first state the shapes, and the devices, that the later ones have."""
    leaves, structure = jax.tree.flatten(state)
    while True:  # what varies reaches some fields only at the second step
        after = jax.make_jaxpr(step)(state, jnp.array(1)).out_avals
        wider = list(map(as_type, leaves, after))
        state = jax.tree.unflatten(structure, wider)
        if all(
            np.shape(a) == b.shape and _varying(jax.typeof(a)) == _varying(b)
            for a, b in zip(leaves, after, strict=True)
        ):
            return state
        leaves = wider


def as_type(value: Array, kind: jax.core.ShapedArray) -> Array:
    """Broadcast to a type. Inside `shard_map`, a type also says along which axes it varies."""
    value = jnp.broadcast_to(jnp.asarray(value, kind.dtype), kind.shape)
    missing = _varying(kind) - _varying(jax.typeof(value))
    return lax.pcast(value, tuple(missing), to="varying") if missing else value


def _varying(kind: jax.core.ShapedArray) -> frozenset:
    return kind.manual_axis_type.varying
