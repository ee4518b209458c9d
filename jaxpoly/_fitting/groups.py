"""Long-format rows as a batch: one series for each label.

Groups of about the same size go together, padded with gaps to the size of their largest. So the
padding at most doubles the data, however unequal the groups are.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoly._runtime import dates
from jaxpoly._runtime.arrays import gaps_among, is_concrete, is_instance
from jaxpoly._runtime.ops import namespace
from jaxpoly._solver.points import Series
from jaxpoly._types import Array, Tree

PLAIN = str, bool, int, float, np.number, np.bool  # labels of any other kind are kept as text


@dataclasses.dataclass(frozen=True, eq=False)
class Labels:
    """The groups' labels, in a form that JAX can hash as part of a pytree's structure."""

    values: np.ndarray

    @functools.cached_property
    def _key(self) -> tuple:
        return self.values.dtype, self.values.shape, self.values.tobytes()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Labels) and self._key == other._key


class Groups(NamedTuple):
    labels: np.ndarray  # (groups,), sorted
    sizes: np.ndarray  # (groups,)
    rows: np.ndarray  # the indices of the first group's rows, then of the second's, and so on

    def rows_of(self, group: int) -> np.ndarray:
        stop = self.sizes[: group + 1].sum()
        return self.rows[stop - self.sizes[group] : stop]

    def by_size(self) -> list[np.ndarray]:
        """The indices of the groups, in sets whose sizes lie within a factor of 2."""
        octaves = np.frexp(self.sizes)[1]
        return [np.flatnonzero(octaves == octave) for octave in np.unique(octaves)]


def find_groups(by: object, length: int) -> Groups:
    """The rows of each label, in the data's order. A row whose label is missing is in no group."""
    labels, codes = _factorise(by)
    if codes.shape != (length,):
        raise ValueError(f"y has {length} points but by has {len(codes)}: give a label to each")
    if not len(labels):
        raise ValueError("there are no groups to fit: every label in by is missing")
    # Sorting one number for each row is several times as fast as a stable argsort.
    rows = np.sort(codes * length + np.arange(length)) % length
    counts = np.bincount(codes + 1)
    return Groups(labels, counts[1:], rows[counts[0] :])


def as_batch(series: Series, groups: Groups, which: np.ndarray, rank: int) -> Series:
    """Some groups along a new first axis, before the `rank` axes of any batch of y."""
    sizes, starts = groups.sizes[which, None], (np.cumsum(groups.sizes) - groups.sizes)[which, None]
    place = np.arange(sizes.max())
    rows = groups.rows[starts + np.minimum(place, sizes - 1)]

    def gathered(array: Array) -> Array:
        array = array.reshape((1,) * (rank + 1 - array.ndim) + array.shape)
        return namespace(array).moveaxis(array[..., rows], -2, 0)

    batch = jax.tree.map(gathered, dataclasses.replace(series, ridge=None))
    is_row = (place < sizes).reshape(len(which), *[1] * rank, -1)
    y = namespace(batch.y).where(is_row, batch.y, math.nan)
    return dataclasses.replace(batch, y=y, ridge=series.ridge)


def joined(parts: list[Tree], which: list[np.ndarray]) -> Tree:
    """The results for several sets of groups as one batch, in the order of the labels."""
    order = np.argsort(np.concatenate(which))

    def join(*arrays: Array) -> Array:
        xp, shape = namespace(arrays[0]), np.max([array.shape for array in arrays], 0)
        # A larger group keeps more of its sigmas, and a lower degree has fewer coefficients.
        widths = [[(0, 0), *((0, n) for n in (shape - a.shape)[1:])] for a in arrays]
        return xp.concatenate(list(map(xp.pad, arrays, widths, strict=True)))[order]

    return jax.tree.map(join, *parts) if len(parts) > 1 else parts[0]


def labels_after(labels: np.ndarray, shape: tuple[int, ...], index: tuple) -> Labels | None:
    """The labels of `batch[index]`, or None if its first axis no longer runs over groups."""
    if not all(map(is_concrete, index)) or isinstance(
        index[0] if index else None, int | np.integer
    ):
        return None
    numbers = np.arange(len(labels)).reshape(-1, *[1] * (len(shape) - 1))
    kept = np.broadcast_to(numbers, shape)[jax.device_get(index)]
    if not kept.ndim or not kept.size:
        return None
    first = kept.reshape(len(kept), -1)
    return Labels(labels[first[:, 0]]) if (first == first[:, :1]).all() else None


def _factorise(by: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and for each row the index of its own, or −1 if that is missing."""
    if is_instance(by, "pandas", "Series"):  # it finds the labels far sooner in its own storage
        codes, found = by.factorize()
        labels, ranks = _factorise(found)
        return labels, np.append(ranks, -1)[codes]
    if not is_concrete(by):
        raise ValueError("by sets a shape, so it cannot be traced: pass a NumPy array or a list")
    # NumPy would turn a NaN among a list's text into the word.
    is_text = isinstance(by, list | tuple) and any(isinstance(label, str) for label in by)
    values, masked = dates.unwrapped_x("by", np.array(by, object) if is_text else by)
    values = np.asarray(jax.device_get(values))
    if values.ndim != 1:
        raise ValueError(
            f"by must hold one label for each point, but has the shape {values.shape}: pass the "
            "column itself, and join several columns into one"
        )
    missing = gaps_among(values) if values.dtype == object else values != values
    missing = missing if masked is None else missing | masked
    codes = np.full(len(values), -1)
    if values.dtype.kind in "OUTS":
        labels, codes[~missing] = _among_objects(values[~missing].astype(object).tolist())
    else:
        labels, codes[~missing] = np.unique(values[~missing], return_inverse=True)
    return labels, codes


def _among_objects(items: list) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` by hashing, which is ten times as fast on text."""
    try:
        labels = sorted(set(items))
    except TypeError:
        kinds = " and ".join(sorted({type(item).__name__ for item in items}))
        raise ValueError(f"the labels in by cannot be sorted, as they are {kinds}") from None
    codes = map({label: code for code, label in enumerate(labels)}.__getitem__, items)
    plain = np.array([label if isinstance(label, PLAIN) else _as_text(label) for label in labels])
    return plain.astype(str) if plain.dtype == object else plain, np.fromiter(
        codes, int, len(items)
    )


def _as_text(label: object) -> str:
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
