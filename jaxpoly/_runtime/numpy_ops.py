"""NumPy, plus the few operations that the solver needs beyond it. `jax_ops` has the same.

Sums run along the first axis. A lone series has plain numbers where a batch has arrays, and
NumPy's functions take a microsecond over a number, so those are kept away from them.
"""

import builtins
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import numpy as np
from numpy import (  # noqa: F401
    arange,
    argsort,
    broadcast_arrays,
    broadcast_to,
    concatenate,
    cumsum,
    diag,
    einsum,
    eye,
    finfo,
    full,
    isfinite,
    isnan,
    lexsort,
    linalg,
    logical_not,
    maximum,
    minimum,
    nan,
    sqrt,
    take_along_axis,
    zeros,
    zeros_like,
)

State = TypeVar("State")
Data = TypeVar("Data")
Stack = Sequence[np.ndarray] | np.ndarray

# Past this many multiplications OpenBLAS wakes its threads, which then spin in the way of ours.
LONGEST_DOT, LONGEST_PRODUCT = 10_000, 500_000

_INFO = np.finfo(float)
_EPSILON, _SMALLEST_NORMAL = float(_INFO.eps), float(_INFO.smallest_normal)


# Numbers.


def epsilon(array: np.ndarray) -> float:
    return _EPSILON


def smallest_normal(array: np.ndarray) -> float:
    return _SMALLEST_NORMAL


def like(values: object, array: np.ndarray) -> np.ndarray:
    """The values in the dtype of the array."""
    return np.float64(values)  # type: ignore[arg-type, return-value]


def in_lanes_of(values: object, lanes: np.ndarray) -> np.ndarray:
    """A number or an array, with an axis for the lanes if there is one."""
    return np.atleast_1d(values) if lanes.ndim else np.asarray(values)[()]  # type: ignore


def where(condition: np.ndarray, a: object, b: object) -> np.ndarray:
    if type(condition) is np.ndarray or type(a) is np.ndarray or type(b) is np.ndarray:
        return np.where(condition, a, b)  # type: ignore[call-overload]
    chosen = a if condition else b
    return np.float64(chosen) if type(chosen) is float else chosen  # type: ignore[return-value]


def reciprocal(values: np.ndarray, defined: np.ndarray) -> np.ndarray:
    """1 / values, or 0 where that is not `defined`."""
    return where(defined, 1 / values, 0.0)


def safe_sqrt(values: np.ndarray) -> np.ndarray:
    """The square root, whose gradient at 0 counts as 0."""
    return values**0.5


def leading_bits(values: np.ndarray, bits: int) -> np.ndarray:
    """Round to some significant bits."""
    if not values.ndim and abs(values) < 1e300:
        fraction, exponent = math.frexp(values)
        return np.float64(math.ldexp(round(fraction * 2**bits), exponent - bits))  # type: ignore
    dropped = _INFO.nmant + 1 - bits
    return ((values.view(np.int64) + (1 << dropped - 1)) & -(1 << dropped)).view(float)


def surely(conditions: np.ndarray) -> bool:
    """True only if all are known to hold, which under a trace they never are."""
    return conditions is np.True_ or np.count_nonzero(conditions) == conditions.size


def surely_finite(a: np.ndarray, b: np.ndarray) -> bool:
    """Likewise, for every entry of two arrays of one length."""
    return math.isfinite(
        a.dot(b) if a.ndim == b.ndim == 1 and len(a) <= LONGEST_DOT else a.sum() + b.sum()
    )


def _unchanged(value: State) -> State:
    return value


abs = builtins.abs  # which is quick on numbers too
constant = _unchanged  # has no gradient
stored = _unchanged  # is to be computed once, however often it is used
opaque = _unchanged  # is to be computed as written, with no reordering of sums across it
indexable = _unchanged  # a NumPy array that a loop's counter can index


# Along the first axis.


def ones_like(array: np.ndarray) -> np.ndarray:
    ones = np.empty(array.shape)
    ones.fill(1)
    return ones


def total(terms: np.ndarray) -> np.ndarray:
    return np.add.reduce(terms)


def total_size(rows: Stack) -> np.ndarray:
    """Σ |row|."""
    return sum(map(abs, rows))  # type: ignore[return-value]


def sums(*terms: np.ndarray) -> list[np.ndarray]:
    return list(map(np.add.reduce, terms))


def counts(*flags: np.ndarray) -> list[np.ndarray]:
    return [np.count_nonzero(a, 0) for a in flags]


def dots(weight: np.ndarray | None, a: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """Σ weight·a·b, for each b."""
    if weight is not None:
        a = weight * a
    if a.ndim == 1 and len(a) <= LONGEST_DOT:
        return [*map(a.dot, others)]
    return [np.einsum("n...,n...->...", a, b) for b in others]


def length(values: np.ndarray, also: np.ndarray | float = 0.0) -> np.ndarray:
    """The root of the sum of squares, with no overflow."""
    squares = np.einsum("n...,n...->...", values, values) + also * also
    if surely((squares > _SMALLEST_NORMAL / _EPSILON) & (squares < np.inf)):
        return sqrt(squares)
    largest = abs(values).max(0)
    scaled = values / where(largest > 0, largest, 1.0)
    return np.hypot(largest * sqrt(total(scaled * scaled)), also)


def extremes(values: np.ndarray, among: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest, or zeros if there are none. They have no gradient."""
    if among is not None:
        values = np.where(among, values, np.nan)
        least, greatest = np.fmin.reduce(values), np.fmax.reduce(values)
        return where(least <= greatest, least, 0.0), where(least <= greatest, greatest, 0.0)
    if values.ndim == 1:
        return values[values.argmin()], values[values.argmax()]
    return values.min(0), values.max(0)


def median(values: np.ndarray, among: np.ndarray | None) -> np.ndarray:
    rows = (values if among is None else np.where(among, values, np.inf)).T.copy()
    rows.sort()
    if among is None:
        return rows.T[(len(values) - 1) // 2] / 2 + rows.T[len(values) // 2] / 2
    (count,) = counts(among)
    return where(count > 0, pick(rows.T, (count - 1) // 2) / 2 + pick(rows.T, count // 2) / 2, 0.0)


def arg_greatest(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place of the greatest of some values that are not negative, and that value."""
    if values.ndim == 1:
        return (place := values.argmax()), values[place]  # type: ignore[return-value]
    place = values.argmax(0)
    return place, pick(values, place)


def pick(values: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The entry at a place that each lane has for itself."""
    return values[place] if values.ndim == 1 else values[place, np.arange(values.shape[-1])]


def pick_row(rows: np.ndarray, place: np.ndarray) -> np.ndarray:
    return (
        rows[place].copy() if rows.ndim == 2 else np.take_along_axis(rows, place[None, None], 0)[0]
    )


def pick_each(rows: Stack, places: np.ndarray) -> np.ndarray:
    """`[i, k]` is `rows[k][places[i]]`."""
    if places.ndim == 1:
        return np.array([row[places] for row in rows]).T.copy()
    return np.stack(np.broadcast_arrays(*[pick(row, places) for row in rows]), 1)


def group_sums(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """`[g]` is the sum of the values in group g."""
    places = group * group[0].size + np.arange(group[0].size)
    return np.bincount(places.ravel(), values.ravel(), values.size).reshape(values.shape)


def group_values(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """`[g]` is the value that all of group g share."""
    shared = np.zeros(values.shape)
    np.put_along_axis(shared, group, values, 0)
    return shared


def first_axis_last(rows: np.ndarray) -> np.ndarray:
    """A copy, so that it is transposed once and not at each use."""
    return np.ascontiguousarray(rows.transpose(*range(1, rows.ndim), 0))


def joined(*arrays: np.ndarray, axis: int = 0) -> np.ndarray:
    """Concatenate arrays, of which some may have lanes that the others share."""
    lanes = np.broadcast_shapes(*[a.shape[axis + 1 :] for a in arrays])
    return np.concatenate([np.broadcast_to(a, a.shape[: axis + 1] + lanes) for a in arrays], axis)


# Coefficients, lowest power first.


def one_hot(power: int, size: int, lanes: np.ndarray) -> np.ndarray:
    coef = np.zeros((size, *lanes.shape))
    coef[power] = 1
    return coef


def raised(coef: np.ndarray) -> np.ndarray:
    """Multiply by x. The highest coefficient must be 0."""
    return coef[_rotation(len(coef), 1)]


def times_line_less(
    p: Stack, constant: np.ndarray, slope: np.ndarray, factor: np.ndarray, other: Stack
) -> Stack:
    """(constant + slope·x) p − factor·other. A lone series' few numbers are quicker in a list."""
    if slope.ndim:
        return constant * p + slope * raised(np.asarray(p)) - factor * other
    a, b, c = float(constant), float(slope), float(factor)
    own = p if isinstance(p, list) else np.asarray(p).tolist()
    less = other if isinstance(other, list) else np.asarray(other).tolist()
    return [a * u + b * v - c * w for u, v, w in zip(own, [0.0, *own], less)]  # noqa: B905


def lowered(coef: np.ndarray) -> np.ndarray:
    """Divide by x. The highest coefficient is then meaningless, unless the constant was 0."""
    return coef[_rotation(len(coef), -1)]


def add_to_first(coef: np.ndarray, number: np.ndarray) -> np.ndarray:
    coef = coef.copy()
    coef[0] += number
    return coef


def powers_of(number: np.ndarray, size: int) -> np.ndarray:
    return np.power.outer(number, np.arange(size)).T


@functools.cache
def _rotation(size: int, places: int) -> np.ndarray:
    return np.roll(np.arange(size), places)


# Stacks, and the loops that build them.


def scan(
    step: Callable[[State, int], tuple[State, Data]], state: State, first: Data, size: int
) -> tuple[State, Data]:
    """`state, output = step(state, k)` for k from 1. Returns the last state, and `size` outputs.

    They start with `first`, and are stacked field by field if they are named tuples.
    """
    outputs = [first]
    for k in range(1, size):
        state, output = step(state, k)
        outputs.append(output)
    if isinstance(first, tuple):
        return state, tuple.__new__(type(first), zip(*outputs))  # noqa: B905
    return state, tuple(outputs)  # type: ignore[return-value]


def unfold(step: Callable[[State, int], State], first: State, size: int) -> tuple[State, State]:
    """The same, where each state is its own output."""
    return scan(lambda state, k: (step(state, k),) * 2, first, first, size)


def repeat(step: Callable[[State, int], State], state: State, size: int) -> State:
    """The last state alone."""
    for k in range(1, size):
        state = step(state, k)
    return state


def history(size: int, row: np.ndarray) -> np.ndarray:
    """A stack for `remember` to fill. Until then its rows count as zeros."""
    return np.zeros((size, *np.shape(row)), np.result_type(row))


def remember(rows: np.ndarray, k: int, row: np.ndarray) -> np.ndarray:
    rows[k] = row
    return rows


def stack(rows: Stack) -> np.ndarray:
    """A stack as one array."""
    try:
        return np.asarray(rows)
    except ValueError:  # some rows have lanes that the others share
        return np.stack(np.broadcast_arrays(*rows))


def each(function: Callable, *stacks: Stack) -> Stack:
    """An elementwise function of stacks."""
    return function(*stacks) if type(stacks[0]) is np.ndarray else tuple(map(function, *stacks))


def overlaps(weight: np.ndarray | None, a: np.ndarray, rows: Stack) -> Stack:
    """`dots`, with each row of a stack."""
    if not isinstance(rows, np.ndarray):
        return dots(weight, a, *rows)
    a = a if weight is None else weight * a
    if a.ndim == 1 or (rows.shape[-1] == 1 and len(rows) * a.size <= LONGEST_PRODUCT):
        return rows.reshape(len(rows), len(a)).dot(a)
    return np.einsum("knl,nl->kl", rows, a)


def combine(amounts: Stack, rows: Stack) -> np.ndarray:
    """Σₖ amounts[k]·rows[k]."""
    if len(rows) and not amounts[0].ndim:
        return np.asarray(amounts).dot(rows)
    if type(rows) is np.ndarray and rows.ndim == 3:
        shared = rows.shape[-1] == 1 and rows[..., 0].size * amounts[-1].size <= LONGEST_PRODUCT
        return (
            rows[..., 0].T @ stack(amounts)
            if shared
            else np.einsum("kl,knl->nl", stack(amounts), rows)
        )
    return combine_alike(amounts, rows)


def combine_alike(amounts: Stack, rows: Stack) -> np.ndarray:
    """The same, with equal rounding for equal points, which BLAS does not promise.

    Otherwise replicates of an isolated x would drift apart, and count as distinct.
    """
    if type(rows) is np.ndarray and rows.ndim > np.ndim(amounts):
        return np.add.reduce(stack(amounts)[:, None] * rows)
    return sum(map(operator.mul, amounts, rows))


def running_sums(rows: np.ndarray, start: np.ndarray | float) -> np.ndarray:
    """`[k]` is start + rows[0] + … + rows[k]. It may overwrite the rows."""
    for row in rows:
        row += start
        start = row
    return rows


def gram(rows: np.ndarray) -> np.ndarray:
    return rows @ rows.T


def row_sums(rows: np.ndarray) -> np.ndarray:
    return np.add.reduce(rows, 1)


def row_minima(rows: np.ndarray) -> np.ndarray:
    return np.minimum.reduce(rows, 1)


def row_squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("kn...,kn...->k...", rows, rows)


def fixed_point(
    step: Callable[[np.ndarray, Data], tuple[np.ndarray, np.ndarray]],
    state: np.ndarray,
    data: Data,
    most: int,
) -> np.ndarray:
    """Repeat `state, done = step(state, data)` until each lane is done, or `most` times."""
    if state.ndim == 1:
        for _ in range(most):
            state, done = step(state, data)
            if done:
                break
        return state
    result, lanes = state.copy(), np.arange(state.shape[-1])
    busy = np.ones(len(lanes), bool)
    for _ in range(most):
        following, done = step(state, data)
        state, busy = np.where(busy, following, state), busy & ~done
        if np.count_nonzero(busy) <= len(busy) * 0.75:  # it pays to leave the rest behind
            result[..., lanes] = state
            if not busy.any():
                return result
            (state, data), lanes = some_lanes((state, data), np.flatnonzero(busy)), lanes[busy]
            busy = busy[busy]
    result[..., lanes] = state
    return result


def some_lanes(tree: State, lanes: np.ndarray) -> State:
    return jax.tree.map(lambda a: a.take(lanes, -1) if np.shape(a)[-1:] > (1,) else a, tree)
