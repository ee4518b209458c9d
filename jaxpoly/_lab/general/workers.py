"""Run a learner's program on every core or device, without the deadlock that linear algebra risks.

On a CPU, jaxlib splits a batch of matrix factorisations over its pool of threads and waits, often
on a thread of that same pool. The pool has a thread for each core, so with a program on each core
all of them can end up waiting for ever. Learners therefore run on a CPU with a larger pool.
"""

import functools
from collections.abc import Callable, Hashable

import jax
from jax.sharding import Mesh
from jaxlib import xla_client

from jaxpoly._runtime import devices
from jaxpoly._runtime.compiling import MOST_PROGRAMS, Tree, program
from jaxpoly._runtime.threads import cores, in_threads

SPARE_THREADS = 5  # beyond two for each core; XLA runs at most four parts of a program at once
WORKING_BYTES = 2**29  # for all the calls that run side by side


def on_workers(
    function: Callable, static: tuple[Hashable, ...], common: Tree, shares: list[Tree], *, x64: bool
) -> list[Tree]:
    """As `devices.on_workers`."""
    if devices.platform() != "cpu":
        return devices.on_workers(function, static, common, shares, x64=x64)
    mesh, stacks = _roomy_cpu(), [jax.tree.map(lambda a: a[None], share) for share in shares]
    compiled = program(
        devices.on_mesh, (mesh, function, static), (common, stacks[0]), x64=x64, mesh=mesh
    )
    results: list[Tree] = []
    at_once = _how_many_fit(compiled.compiled)
    for first in range(0, len(stacks), at_once):
        results += in_threads(lambda own: compiled(common, own), stacks[first : first + at_once])
    return jax.tree.map(lambda a: a[0], results)


@functools.lru_cache(maxsize=MOST_PROGRAMS)
def _how_many_fit(compiled: jax.stages.Compiled) -> int:
    needed = getattr(compiled.memory_analysis(), "temp_size_in_bytes", 0)
    return max(WORKING_BYTES // max(needed, 1), 1)


@functools.cache
def _roomy_cpu() -> Mesh:
    """A client's pool has a thread for each of its devices, of which only one is used."""
    client = xla_client.make_cpu_client(asynchronous=False, num_devices=2 * cores() + SPARE_THREADS)
    return Mesh(client.devices()[:1], ("device",))  # type: ignore[attr-defined]
