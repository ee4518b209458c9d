"""Spread the kernel over cores, devices and processes, in calls short enough to interrupt."""

import functools
from collections.abc import Callable

import jax
import numpy as np

from jaxpoly._lab.tuned.fitting import Numbers
from jaxpoly._lab.tuned.kernel import (
    Output,
    Plan,
    Sample,
    Share,
    Totals,
    merge,
    run_share,
)
from jaxpoly._lab.tuned.sampling import REPLICATES, Draws
from jaxpoly._runtime import processes
from jaxpoly._runtime.devices import on_workers, platform, workers

# In units of `cost`: what suits a CPU's cache or fills an accelerator, and a tenth of a second.
CHUNK_COST = {"cpu": 2**16, "other": 2**26}
CALL_COST = {"cpu": 2**28, "other": 2**33}
FEWEST_ROWS, MOST_ROWS = 5, 17  # on a CPU: fewer show the fixed costs, and more leave the cache
CHUNK_BYTES = 2**27  # but a chunk is made narrower, sooner than pass this
ALL_BYTES = 2**30  # and cores are left idle, sooner than have their chunks pass this together


def cost(points: int, counts: tuple[int, ...]) -> int:
    """Roughly the work of one dataset."""
    size = max(*counts, 1)
    return size * (points + 2 * size + 2 * len(counts))


def chunk_lanes(points: int, counts: tuple[int, ...]) -> int:
    """An odd number of rows: at a power of two, a chunk's arrays would collide in the cache."""
    suited = _for_device(CHUNK_COST) // cost(points, counts) // REPLICATES
    affordable = CHUNK_BYTES // _bytes(points, counts) // REPLICATES
    if platform() != "cpu":
        return REPLICATES * max(power_of_two(suited), 1)
    return REPLICATES * (min(max(suited, FEWEST_ROWS), MOST_ROWS, affordable) | 1)


def sample(plan: Plan, numbers: Numbers, draws: Draws, size: int) -> Sample:
    """The first `size` datasets in full. Every process gets the same."""
    share = _share(0, -(-size // plan.lanes), 1, np.full(REPLICATES, size))
    shown = _run(plan, numbers, draws, [share])[0].sample
    return jax.tree.map(lambda field: field[..., :size], shown)


def totals(
    plan: Plan, numbers: Numbers, draws: Draws, trials: int, progress: Callable[[int], object]
) -> Totals:
    """Run all the trials. Every process gets the same totals, in float64."""
    at_once, sizes = _at_once(plan, draws), replicate_sizes(trials)
    peers, me = jax.process_count(), jax.process_index()
    chunks = -(-trials // plan.lanes)
    begin, end = chunks * me // peers, chunks * (me + 1) // peers
    work = plan.lanes * cost(len(draws.shift), plan.method.counts)
    work *= 1 if plan.method.recurrence else max(plan.method.counts) + 1
    wave = at_once * max(_for_device(CALL_COST) // work, 1)

    parts: list[Totals] = []
    for first in range(begin, max(end, begin + 1), wave):
        count = min(wave, end - first)
        busy = max(min(at_once, count), 1)
        edges = first + count * np.arange(busy + 1) // busy
        shares = [_share(edges[k], 1, edges[k + 1] - edges[k], sizes) for k in range(busy)]
        for output in _run(plan, numbers, draws, shares):
            parts.append(jax.tree.map(lambda a: np.asarray(a, float), output.totals))
        parts = [_merged(parts)]
        progress(max(min(count * plan.lanes, trials - first * plan.lanes), 0) * peers)
    leaves, structure = jax.tree.flatten(parts[0])
    return _merged([jax.tree.unflatten(structure, part) for part in processes.gather(leaves)])


def replicate_sizes(trials: int) -> np.ndarray:
    return (trials + REPLICATES - 1 - np.arange(REPLICATES)) // REPLICATES


def power_of_two(limit: int) -> int:
    """The greatest that does not pass the limit, or 0."""
    return 2 ** limit.bit_length() // 2


def _run(plan: Plan, numbers: Numbers, draws: Draws, shares: list[Share]) -> list[Output]:
    x64 = numbers.nodes.dtype == np.float64
    return on_workers(run_share, (plan,), (numbers, draws), shares, x64=x64)


def _share(*fields: int | np.ndarray) -> Share:
    return Share._make(np.array(field, np.int32) for field in fields)


def _at_once(plan: Plan, draws: Draws) -> int:
    if platform() != "cpu":  # each accelerator has memory of its own
        return workers()
    affordable = ALL_BYTES // (plan.lanes * _bytes(len(draws.shift), plan.method.counts))
    return max(min(workers(), affordable), 1)


def _bytes(points: int, counts: tuple[int, ...]) -> int:
    """A generous bound on one dataset's memory: some copies of its basis, and their products."""
    return cost(points, counts) * (48 + max(counts))


def _for_device(table: dict[str, int]) -> int:
    return table.get(platform(), table["other"])


def _merged(parts: list[Totals]) -> Totals:
    return functools.reduce(functools.partial(merge, np), parts)
