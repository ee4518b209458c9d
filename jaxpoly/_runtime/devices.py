"""Run one program on every device of this process, each on its own shard of the work."""

from collections.abc import Callable, Hashable

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxpoly._runtime.compiling import program
from jaxpoly._runtime.forks import require_jax
from jaxpoly._runtime.threads import cores, in_threads
from jaxpoly._types import Tree


def platform() -> str:
    """Such as "cpu", "gpu" or "tpu"."""
    require_jax()
    return jax.default_backend()


def device_name() -> str:
    """What ran the work, such as "3 × cpu"."""
    kind, count = jax.local_devices()[0].device_kind, jax.device_count()
    spread = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"{count} × {kind}{spread}" if count > 1 else kind


def workers() -> int:
    """How many shards of work this process can run at once."""
    return cores() if platform() == "cpu" else jax.local_device_count()


def on_workers(
    function: Callable, static: tuple[Hashable, ...], common: Tree, shards: list[Tree], *, x64: bool
) -> list[Tree]:
    """`function(*static, common, shard)` for each shard, side by side. All are NumPy pytrees.

    The shards have one shape. Lone CPUs run them on threads, and other devices one each at a time.
    """
    if platform() == "cpu" and jax.local_device_count() == 1:
        compiled = program(function, static, (common, shards[0]), x64=x64)
        return in_threads(lambda shard: compiled(common, shard), shards)
    mesh, count = Mesh(jax.local_devices(), ("device",)), jax.local_device_count()
    results = []
    for first in range(0, len(shards), count):
        wave = shards[first : first + count]
        filled = wave + wave[:1] * (count - len(wave))
        args = common, jax.tree.map(lambda *own: np.stack(own), *filled)
        stack = program(on_mesh, (mesh, function, static), args, x64=x64, mesh=mesh)(*args)
        results += [jax.tree.map(lambda a, k=k: a[k], stack) for k in range(len(wave))]
    return results


def on_mesh(mesh: Mesh, function: Callable, static: tuple, common: Tree, shards: Tree) -> Tree:
    """The traced form, in which the shards and their results are stacked by device."""

    def on_device(common: Tree, shard: Tree) -> Tree:
        result = function(*static, common, jax.tree.map(lambda a: a[0], shard))
        return jax.tree.map(lambda a: a[None], result)

    every, own = PartitionSpec(), PartitionSpec(*mesh.axis_names)
    mapped = jax.shard_map(
        on_device, mesh=mesh, in_specs=(every, own), out_specs=own, check_vma=False
    )
    return mapped(common, shards)
