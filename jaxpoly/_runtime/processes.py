"""Exchange small results between the processes of `jax.distributed`.

They go through the coordinator's key-value store. A collective would do as well, but on CPUs it
opens more ports, on an interface that the user did not choose.
"""

import hashlib
import itertools
from collections.abc import Sequence

import jax
import numpy as np
lazy from jax._src.distributed import global_state  # private, so only a cluster depends on it

from jaxpoly._runtime.forks import require_jax
from jaxpoly._runtime.threads import in_background

PATIENCE_MS = 24 * 3600 * 1000  # for a slow peer; a dead one is noticed by its heartbeat

_exchanges = itertools.count()


def gather(arrays: Sequence[np.ndarray]) -> list[Sequence[np.ndarray]]:
    """Every process's arrays, in the order of the processes. All must call this together."""
    if jax.process_count() == 1:
        return [arrays]
    store, name = global_state.client, f"jaxpoly/{next(_exchanges)}"
    assert store is not None
    store.key_value_set_bytes(
        f"{name}/{jax.process_index()}", np.concatenate(arrays, None).tobytes()
    )

    def from_process(index: int) -> list[np.ndarray]:
        data = in_background(
            lambda: store.blocking_key_value_get_bytes(f"{name}/{index}", PATIENCE_MS)
        )
        parts = np.split(np.frombuffer(data), np.cumsum([array.size for array in arrays])[:-1])
        return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]

    return [from_process(index) for index in range(jax.process_count())]


def check_agreement(description: str) -> None:
    """Refuse to pool the totals of processes that were given different experiments."""
    require_jax()
    if jax.process_count() == 1:
        return
    digest = hashlib.sha256(description.encode()).digest()
    mine = np.frombuffer(digest, np.uint8).astype(float)
    if any((theirs != mine).any() for (theirs,) in gather([mine])):
        raise ValueError("the processes were given different experiments: give all the same")
