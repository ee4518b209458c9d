"""Spread the kernel over cores, devices and processes, in calls short enough to interrupt."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxpoly._lab.tuned.kernel import SAMPLE, SLOTS, Numbers, Plan, Sample, Totals, merge, run_rows
from jaxpoly._lab.tuned.sampling import REPLICATES, Draws
from jaxpoly._runtime import processes
from jaxpoly._runtime.compiling import compiler_options
from jaxpoly._runtime.threads import cores, in_background, in_threads

# In units of `cost`: what suits a CPU's cache or fills an accelerator, and a tenth of a second.
CHUNK_COST = {"cpu": 2**18, "other": 2**26}
CALL_COST = {"cpu": 2**26, "other": 2**31}
BLOCKS = 8


def cost(points: int, counts: tuple[int, ...]) -> int:
    """Roughly the work of one dataset."""
    size = max(*counts, 1)
    return size * (points + 2 * size + 2 * len(counts))


def chunk_shape(points: int, counts: tuple[int, ...]) -> tuple[int, int]:
    """How many blocks to fit at once, and how many datasets in each: powers of two."""
    chunk = 2 ** (_for_device(CHUNK_COST) // cost(points, counts)).bit_length() // 2
    lanes = max(chunk // BLOCKS, SLOTS)
    return max(chunk // lanes, 1), lanes


def device_name() -> str:
    kind, count = jax.local_devices()[0].device_kind, jax.device_count()
    spread = f" in {jax.process_count()} processes" * (jax.process_count() > 1)
    return f"{count} × {kind}{spread}" if count > 1 else kind


def sample(plan: Plan, numbers: Numbers, draws: Draws) -> Sample:
    """The first `SAMPLE` datasets in full. Every process gets the same."""
    rows, devices = min(plan.chunk, SAMPLE) // REPLICATES, jax.local_device_count()

    kernel = _kernel(plan, numbers, draws)

    def part(first: int) -> list[np.ndarray]:
        shown = kernel(np.full(devices, first), np.full((devices, REPLICATES), first + rows))[1]
        return [np.concatenate(np.asarray(a)[0], -1)[..., : rows * REPLICATES] for a in shown]

    parts = in_threads(part, list(range(0, SAMPLE // REPLICATES, rows)))
    return Sample._make(np.concatenate(field, -1) for field in zip(*parts, strict=True))


def totals(
    plan: Plan, numbers: Numbers, draws: Draws, trials: int, progress: Callable[[int], Any]
) -> Totals:
    """Run all the trials. Every process gets the same totals, in float64."""
    rows, devices = plan.chunk // REPLICATES, jax.local_device_count()
    threads = max(cores() // devices, 1) if jax.default_backend() == "cpu" else 1
    peers, me = jax.process_count(), jax.process_index()
    chunks = -(-trials // plan.chunk)
    begin, end = chunks * me // peers, chunks * (me + 1) // peers
    work = plan.chunk * cost(len(draws.shift), plan.counts)
    work *= 1 if plan.model.quick else max(plan.counts) + 1
    wave = threads * devices * max(_for_device(CALL_COST) // work, 1)
    kernel = _kernel(plan, numbers, draws)

    def part(edges: np.ndarray) -> list[Totals]:
        stops = np.minimum(edges[1:, None] * rows, replicate_sizes(trials))
        stack = (np.asarray(field, float) for field in kernel(edges[:-1] * rows, stops)[0])
        return [Totals(*fields) for fields in zip(*stack, strict=True)]

    parts: list[Totals] = []
    for first in range(begin, max(end, begin + 1), wave):
        count = min(wave, end - first)
        edges = first + count * np.arange(threads * devices + 1) // (threads * devices)
        shares = [edges[k * devices : (k + 1) * devices + 1] for k in range(threads)]
        parts = [_merged(sum(in_threads(part, shares), parts))]
        progress(max(min(count * plan.chunk, trials - first * plan.chunk), 0) * peers)
    return _merged([Totals(*part) for part in processes.gather(parts[0])])


def replicate_sizes(trials: int) -> np.ndarray:
    return (trials + REPLICATES - 1 - np.arange(REPLICATES)) // REPLICATES


def _for_device(table: dict[str, int]) -> int:
    return table.get(jax.default_backend(), table["other"])


def _merged(parts: list[Totals]) -> Totals:
    return functools.reduce(functools.partial(merge, np), parts)


def sharded(plan: Plan, mesh: Mesh) -> Any:
    """The kernel on every device of a mesh, each with its own `first` and `stop`."""

    def on_device(numbers: Numbers, draws: Draws, first: Any, stop: Any) -> Any:
        return jax.tree.map(lambda a: a[None], run_rows(plan, numbers, draws, first[0], stop[0]))

    every, own = PartitionSpec(), PartitionSpec(*mesh.axis_names)
    specs: dict[str, Any] = {"in_specs": (every, every, own, own), "out_specs": own}
    return jax.jit(jax.shard_map(on_device, mesh=mesh, **specs, check_vma=False))


@functools.lru_cache(maxsize=64)
def _compile(plan: Plan, structure: Any, types: tuple) -> Any:
    devices = jax.local_devices()
    shapes = structure.unflatten([jax.ShapeDtypeStruct(*kind) for kind in types])
    first, stop = np.zeros(len(devices), np.int32), np.zeros((len(devices), REPLICATES), np.int32)

    def build() -> Any:
        with jax.enable_x64(shapes[0].nodes.dtype == np.float64):
            lowered = sharded(plan, Mesh(devices, ("device",))).lower(*shapes, first, stop)
            return lowered.compile(compiler_options(devices[0]))

    return in_background(build)


def _kernel(plan: Plan, numbers: Numbers, draws: Draws) -> Callable:
    """The compiled kernel, as a function of each device's first row and each replicate's stop."""
    leaves, structure = jax.tree.flatten((numbers, draws))
    compiled = _compile(plan, structure, tuple((a.shape, a.dtype) for a in leaves))

    def call(first: np.ndarray, stop: np.ndarray) -> tuple[Totals, Sample]:
        with jax.enable_x64(numbers.nodes.dtype == np.float64), jax.disable_jit(False):
            return compiled(numbers, draws, first.astype(np.int32), stop.astype(np.int32))

    return call
