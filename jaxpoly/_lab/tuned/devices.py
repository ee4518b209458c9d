"""Spread the kernel over cores, devices and processes, in calls short enough to interrupt."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._lab.tuned.kernel import SAMPLE, SLOTS, Numbers, Plan, Sample, Totals, merge, run_rows
from jaxpoly._lab.tuned.sampling import REPLICATES, Draws
from jaxpoly._runtime import processes
from jaxpoly._runtime.devices import on_workers, platform, workers

# In units of `cost`: what suits a CPU's cache or fills an accelerator, and a tenth of a second.
CHUNK_COST = {"cpu": 2**18, "other": 2**26}
CALL_COST = {"cpu": 2**26, "other": 2**31}
BLOCKS = 8
BLOCK_BYTES = 2**27  # a block is made narrower than the slots, sooner than pass this
ALL_BYTES = 2**30  # and cores are left idle, sooner than have their chunks pass this together
MOST_SHOWN = 256  # points of a dataset in a sample; the pilot has no use for more


class Share(NamedTuple):
    """One worker's rows."""

    first: np.ndarray
    stop: np.ndarray  # for each replicate


class Output(NamedTuple):
    totals: Totals
    sample: Sample  # in blocks, along the first axis


def cost(points: int, counts: tuple[int, ...]) -> int:
    """Roughly the work of one dataset."""
    size = max(*counts, 1)
    return size * (points + 2 * size + 2 * len(counts))


def chunk_shape(points: int, counts: tuple[int, ...]) -> tuple[int, int]:
    """How many blocks to fit at once, and how many datasets in each: powers of two."""
    chunk = power_of_two(_for_device(CHUNK_COST) // cost(points, counts))
    affordable = power_of_two(BLOCK_BYTES // _bytes(points, counts))
    lanes = max(chunk // BLOCKS, min(SLOTS, affordable), REPLICATES)
    return max(chunk // lanes, 1), lanes


def sample(plan: Plan, numbers: Numbers, draws: Draws, size: int) -> Sample:
    """The first `size` datasets in full, a power of two. Every process gets the same."""
    each = min(plan.chunk, SAMPLE, size)
    rows, at_once = each // REPLICATES, _at_once(plan, draws)
    shares = [_share(first, first + rows) for first in range(0, size // REPLICATES, rows)]
    parts = [
        [np.concatenate(blocks, -1)[..., :each] for blocks in output.sample]
        for k in range(0, len(shares), at_once)
        for output in _run(plan, numbers, draws, shares[k : k + at_once])
    ]
    return Sample._make(np.concatenate(field, -1) for field in zip(*parts, strict=True))


def totals(
    plan: Plan, numbers: Numbers, draws: Draws, trials: int, progress: Callable[[int], object]
) -> Totals:
    """Run all the trials. Every process gets the same totals, in float64."""
    rows, at_once, sizes = plan.chunk // REPLICATES, _at_once(plan, draws), replicate_sizes(trials)
    peers, me = jax.process_count(), jax.process_index()
    chunks = -(-trials // plan.chunk)
    begin, end = chunks * me // peers, chunks * (me + 1) // peers
    work = plan.chunk * cost(len(draws.shift), plan.counts)
    work *= 1 if plan.model.quick else max(plan.counts) + 1
    wave = at_once * max(_for_device(CALL_COST) // work, 1)

    parts: list[Totals] = []
    for first in range(begin, max(end, begin + 1), wave):
        count = min(wave, end - first)
        busy = max(min(at_once, count), 1)
        edges = rows * (first + count * np.arange(busy + 1) // busy)
        shares = [_share(edges[k], np.minimum(edges[k + 1], sizes)) for k in range(busy)]
        for output in _run(plan, numbers, draws, shares):
            parts.append(Totals._make(np.asarray(field, float) for field in output.totals))
        parts = [_merged(parts)]
        progress(max(min(count * plan.chunk, trials - first * plan.chunk), 0) * peers)
    return _merged([Totals(*part) for part in processes.gather(list(map(np.asarray, parts[0])))])


def replicate_sizes(trials: int) -> np.ndarray:
    return (trials + REPLICATES - 1 - np.arange(REPLICATES)) // REPLICATES


def run_share(plan: Plan, common: tuple[Numbers, Draws], share: Share) -> Output:
    """What is compiled."""
    sums, shown = run_rows(plan, *common, share.first, share.stop)
    return Output(sums, shown._replace(unwarped=shown.unwarped[:, :MOST_SHOWN]))


def _run(plan: Plan, numbers: Numbers, draws: Draws, shares: list[Share]) -> list[Output]:
    x64 = numbers.nodes.dtype == np.float64
    return on_workers(run_share, (plan,), (numbers, draws), shares, x64=x64)


def _share(first: int, stop: int | np.ndarray) -> Share:
    return Share(np.array(first, np.int32), np.full(REPLICATES, stop, np.int32))


def _at_once(plan: Plan, draws: Draws) -> int:
    if platform() != "cpu":  # each accelerator has memory of its own
        return workers()
    affordable = ALL_BYTES // (plan.chunk * _bytes(len(draws.shift), plan.counts))
    return max(min(workers(), affordable), 1)


def _bytes(points: int, counts: tuple[int, ...]) -> int:
    """A generous bound on one dataset's memory: some copies of its basis, and their products."""
    return cost(points, counts) * (48 + max(counts))


def power_of_two(limit: int) -> int:
    """The greatest that does not pass the limit, or 0."""
    return 2 ** limit.bit_length() // 2


def _for_device(table: dict[str, int]) -> int:
    return table.get(platform(), table["other"])


def _merged(parts: list[Totals]) -> Totals:
    return functools.reduce(functools.partial(merge, np), parts)
