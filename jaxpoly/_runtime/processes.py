"""Exchange small results between the processes of `jax.distributed`.

They go through the coordinator's key-value store. A collective would do as well, but on CPUs it
opens more ports, on an interface that the user did not choose.
"""

import functools
import hashlib
import itertools
from collections.abc import Sequence

import jax
import numpy as np
lazy from jax._src.distributed import global_state  # private, so only a cluster depends on it

from jaxpoly._runtime.threads import in_background
from jaxpoly._types import Tree

PATIENCE_MS = 24 * 3600 * 1000  # for a slow peer; a dead one is noticed by its heartbeat

_exchanges = itertools.count()


def count() -> int:
    """How many processes share the work. Asking JAX itself would start its backend."""
    return jax.process_count() if jax.distributed.is_initialized() else 1


def index() -> int:
    """Which of them this is."""
    return jax.process_index() if jax.distributed.is_initialized() else 0


def total(tree: Tree) -> Tree:
    """The sum over the processes of some float64 arrays. All must call this together."""
    leaves, structure = jax.tree.flatten(tree)
    every = zip(*gather(leaves), strict=True)
    return jax.tree.unflatten(structure, [functools.reduce(np.add, parts) for parts in every])


def gather(arrays: Sequence[np.ndarray]) -> list[Sequence[np.ndarray]]:
    """Every process's arrays, in the order of the processes. All must call this together."""
    if count() == 1:
        return [arrays]
    store, name = global_state.client, f"jaxpoly/{next(_exchanges)}"
    assert store is not None
    store.key_value_set_bytes(f"{name}/{index()}", np.concatenate(arrays, None).tobytes())

    def from_process(peer: int) -> list[np.ndarray]:
        data = in_background(
            lambda: store.blocking_key_value_get_bytes(f"{name}/{peer}", PATIENCE_MS)
        )
        parts = np.split(np.frombuffer(data), np.cumsum([array.size for array in arrays])[:-1])
        return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]

    return [from_process(peer) for peer in range(count())]


def check_agreement(experiment: Tree) -> None:
    """Refuse to pool the totals of processes that were given different experiments."""
    if count() == 1:
        return
    parts = [a.tobytes() if isinstance(a, np.ndarray) else a for a in jax.tree.leaves(experiment)]
    digest = hashlib.sha256(repr(parts).encode()).digest()
    mine = np.frombuffer(digest, np.uint8).astype(float)
    if any((theirs != mine).any() for (theirs,) in gather([mine])):
        raise ValueError("the processes were given different experiments: give all the same")
