"""Run one program on every core, or on every accelerator, each with its own shard of the work."""

import functools
from collections.abc import Callable, Hashable

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxpoly._runtime import processes
from jaxpoly._runtime.compiling import program
from jaxpoly._runtime.forks import require_jax
from jaxpoly._runtime.threads import cores, in_background, in_threads, slices
from jaxpoly._types import Tree

WORKING_BYTES = 2**30  # for all the calls that run side by side on a CPU


def platform() -> str:
    """Such as "cpu", "gpu" or "tpu". Asking starts JAX's backend, which claims any accelerator."""
    require_jax()
    return jax.default_backend()


def accelerators() -> list:
    """This process's GPUs or TPUs, or none on a CPU."""
    return [] if platform() == "cpu" else jax.local_devices()


def device_name() -> str:
    """What ran the work, such as "3 × cpu"."""
    kind, count = jax.local_devices()[0].device_kind, jax.device_count()
    spread = f" in {processes.count()} processes" if processes.count() > 1 else ""
    return f"{count} × {kind}{spread}" if count > 1 else kind


def send(tree: Tree, devices: list) -> Tree:
    """Copy NumPy arrays to each of some accelerators, so that many calls can share them."""
    if not devices:
        return tree

    def put() -> Tree:
        with jax.enable_x64(True), jax.transfer_guard("allow"):
            return jax.device_put(tree, NamedSharding(Mesh(devices, "device"), PartitionSpec()))

    return in_background(put)  # and so outside any transformation that the caller is in


class Workers:
    """`function(*static, common, shard)` for many shards side by side. Compiling starts at once.

    Args:
        common, shard: pytrees of arrays with the shapes that every call will have.
        devices: the accelerators to use. With none, the shards run on the CPU's cores, in threads.
        per_device: how many shards an accelerator takes in one call.
    """

    def __init__(
        self,
        function: Callable,
        static: tuple[Hashable, ...],
        common: Tree,
        shard: Tree,
        *,
        x64: bool,
        devices: list,
        per_device: int = 1,
    ) -> None:
        self._slots = len(devices) * per_device
        if not devices:
            self._program = program(function, static, (common, shard), x64=x64)
            return
        mesh, args = Mesh(devices, "device"), (common, self._stacked([shard]))
        self._program = program(on_mesh, (mesh, function, static), args, x64=x64, mesh=mesh)

    @property
    def count(self) -> int:
        """How many shards run at once. Cores are left idle if memory would run short."""
        if self._slots:
            return self._slots
        return max(min(cores(), WORKING_BYTES // max(self._program.working_bytes, 1)), 1)

    def __call__(self, common: Tree, shards: list[Tree]) -> list[Tree]:
        """The result for each shard, in NumPy."""
        if not self._slots:
            return in_threads(functools.partial(self._program, common), shards, self.count)
        results = []
        for some in slices(len(shards), self._slots):
            stack = self._program(common, self._stacked(shards[some]))
            results += [jax.tree.map(lambda a, k=k: a[k], stack) for k in range(len(shards[some]))]
        return results

    def _stacked(self, shards: list[Tree]) -> Tree:
        """Spare slots repeat the first shard."""
        filled = shards + shards[:1] * (self._slots - len(shards))
        return jax.tree.map(lambda *own: np.stack(own), *filled)


def on_mesh(mesh: Mesh, function: Callable, static: tuple, common: Tree, shards: Tree) -> Tree:
    """The program for accelerators, in which the shards and their results are stacked."""

    def on_device(common: Tree, shards: Tree) -> Tree:
        on_shard = functools.partial(function, *static, common)
        if len(jax.tree.leaves(shards)[0]) > 1:
            return jax.vmap(on_shard)(shards)
        result = on_shard(jax.tree.map(lambda a: a[0], shards))  # `vmap` would slow its loops
        return jax.tree.map(lambda a: a[None], result)

    every, own = PartitionSpec(), PartitionSpec(*mesh.axis_names)
    mapped = jax.shard_map(
        on_device, mesh=mesh, in_specs=(every, own), out_specs=own, check_vma=False
    )
    return mapped(common, shards)
