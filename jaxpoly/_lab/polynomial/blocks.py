"""Run the kernel over many blocks of datasets, on every core, device and process.

Trial number `REPLICATES * k + r` is dataset k of replicate r. It depends on the seed and
that number alone, so the figures are the same however the work is divided.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.plan import REPLICATES, Plan, Progress, power_of_two, replicate_sizes, waves
from jaxpoly._lab.polynomial import sampling
from jaxpoly._lab.polynomial.inputs import Kernel, Numbers, Outcome, Trial
from jaxpoly._lab.tally import Sums, Tally
from jaxpoly._runtime import devices, processes
from jaxpoly._runtime.reduce import sums
from jaxpoly._types import Array

# A block on a CPU is short, so as to stay in the cache. It is shorter still if datasets are large.
CPU_LENGTHS = 5 * REPLICATES, 3 * REPLICATES, 2 * REPLICATES
# These are in units of `cost`. A call should take about a tenth of a second.
CPU_BLOCK, CPU_CALL = 2**18, 2**28
ACCELERATOR_BLOCK, ACCELERATOR_CALL = 2**25, 2**33
# A call records single datasets for the pilot: as many as hold this many points, within bounds.
RECORDED_POINTS, FEWEST_RECORDED, MOST_RECORDED = 2**16, 128, 4096


class Sample(NamedTuple):
    """Some datasets' parts of an `Outcome`."""

    error: np.ndarray  # (degrees, datasets)
    deviation: np.ndarray  # (degrees, the first 32 or more, nodes); NaN for a dropped fit
    t: np.ndarray  # (points, datasets), if there is a VEGAS map


class Shard(NamedTuple):
    """One call's work."""

    first: Array  # block
    blocks: Array  # how many
    sizes: Array  # (REPLICATES,): the trials in each replicate
    seeds: sampling.Seed  # of each replicate, along the last axis
    noise: Array | None  # (points, recorded)


class Blocks:
    """The compiled kernel. The pilot and the real run share it, and one stream of seeds."""

    def __init__(self, function: Callable, kernel: Kernel, numbers: Numbers, setup: Setup) -> None:
        self.kernel, self._setup, self._rng = kernel, setup, np.random.default_rng(setup.seed)
        self._devices, self.cost = devices.accelerators(), cost(setup)
        length = block_length(self.cost, setup.trials, len(self._devices) * processes.count())
        self.plan = Plan(setup.trials, length, -(-setup.trials // length))
        self._recorded = min(
            max(power_of_two(RECORDED_POINTS // setup.points), FEWEST_RECORDED), MOST_RECORDED
        )
        self._workers = devices.Workers(
            run_shard,
            (function, kernel, length, self._recorded),
            numbers,
            self._shard(1),
            x64=setup.dtype == np.float64,
            devices=self._devices,
        )

    def run(self, numbers: Numbers, tally: Tally, progress: Progress | None) -> None:
        """Add all the trials to the tally, in calls that are short enough to interrupt."""
        plan, count, whole = self.plan, self._workers.count, self._shard(self.plan.trials)
        report, numbers = plan.reporter(progress), devices.send(numbers, self._devices)
        work = plan.length * self.cost * (1 if self.kernel.method.recurrence else 8)
        per_call = max((ACCELERATOR_CALL if self._devices else CPU_CALL) // work, 1)
        for wave in waves(plan.own_blocks(), count * per_call):
            shards = [_of(whole, run) for run in waves(wave, -(-len(wave) // count))]
            for found in self._workers(numbers, shards):
                by_replicate = jax.tree.map(lambda a: np.moveaxis(a, -1, 0), found.sums)
                tally.add(by_replicate, found.error, slice(None))
            report(len(wave))
        tally.pool()

    def sample(self, numbers: Numbers, size: int, noise: float = 0.0) -> Sample:
        """`size` new datasets, which is a power of two, with this much noise drawn for them."""
        each = min(size, self._recorded)
        blocks = range(-(-each // self.plan.length))
        shards = [_of(self._shard(each, noise), blocks) for _ in range(size // each)]
        found, shown = self._workers(numbers, shards), min(each, cpu_length(self.cost))
        error = np.hstack([part.error[:, :each] for part in found], dtype=float)
        deviation = np.where(error[:, None, :shown] < 0, np.nan, found[0].deviation[..., :shown])
        t = np.hstack([part.t[:, :each] for part in found])
        return Sample(error, deviation.swapaxes(1, 2).astype(float), t)

    def _shard(self, trials: int, noise: float = 0.0) -> Shard:
        """New random numbers."""
        setup, shape = self._setup, (self._setup.points, self._recorded)
        seeds = sampling.seeds(self._rng, self.kernel.sampler, setup.points, setup.dtype)
        drawn = np.zeros(shape, setup.dtype) if setup.noise else None
        if noise:
            drawn = (noise * self._rng.standard_normal(shape)).astype(setup.dtype)
        sizes, none = replicate_sizes(trials).astype(np.int32), np.zeros((), np.int32)
        return Shard(none, none, sizes, seeds, drawn)


def run_shard(
    function: Callable, kernel: Kernel, length: int, recorded: int, numbers: Numbers, shard: Shard
) -> Outcome:
    """The compiled loop over blocks of `length` datasets. `function` is the kernel's `vmap`.

    Returns the sums of each replicate, and the first block's deviations. For `error` and `t`,
    dataset i goes in slot i of a buffer, modulo its length, and each slot keeps its maximum. So the
    pilot gets every one of its `recorded` datasets, and a long run gets its largest errors.
    """
    rows, place = length // REPLICATES, np.arange(length, dtype=np.int32)
    seeds, sizes = jax.tree.map(lambda a: jnp.tile(a, rows), (shard.seeds, shard.sizes))
    slots = -(-recorded // length)

    @jax.jit  # so that it is traced once
    def block(number: Array) -> Outcome:
        index, noise = number * rows + place // REPLICATES, shard.noise
        if noise is not None:
            columns = (number * length + place) % recorded
            noise = jnp.asarray(noise).at[:, columns].get(mode="promise_in_bounds")
        found = function(kernel, numbers, Trial(seeds, index, index < sizes, noise))
        return found._replace(
            sums=_by_replicate(found.sums),
            deviation=found.deviation[..., :recorded],
            t=found.t[: 0 if numbers.proposal.vegas is None else None, :recorded],
        )

    def record(buffer: Array, new: Array, k: Array) -> Array:
        start = k % slots * length
        old = lax.dynamic_slice_in_dim(buffer, start, new.shape[1], 1)
        return lax.dynamic_update_slice_in_dim(buffer, jnp.maximum(old, new), start, 1)

    def add_block(done: Array, so_far: Outcome) -> Outcome:
        k = shard.blocks - 1 - done  # backwards, so as to end with the first
        new = block(shard.first + k)
        totals = jax.tree.map(jnp.add, so_far.sums, new.sums)
        error, t = record(so_far.error, new.error, k), record(so_far.t, new.t, k)
        return Outcome(totals, error, new.deviation, t)

    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(block, shard.first))
    error, t = (jnp.tile(a - 1, slots) for a in (blank.error, blank.t))
    return lax.fori_loop(jnp.int32(0), shard.blocks, add_block, blank._replace(error=error, t=t))


def cost(setup: Setup) -> int:
    """Roughly the work of one dataset, and the numbers that it holds."""
    size = max(setup.degrees) + 1
    return size * (setup.points + 2 * size + 2 * len(setup.degrees))


def cpu_length(cost: int) -> int:
    """The datasets in the longest block that stays in a core's cache."""
    return next((n for n in CPU_LENGTHS if cost * n <= CPU_BLOCK), CPU_LENGTHS[-1])


def block_length(cost: int, trials: int, accelerators: int) -> int:
    """The datasets in a block. Accelerators get a block or two each, as far as memory allows.

    Theirs is a power of two, so that few numbers of trials need a program of their own.
    """
    if not accelerators:
        return cpu_length(cost)
    return power_of_two(
        min(max(trials // accelerators, FEWEST_RECORDED), ACCELERATOR_BLOCK // cost)
    )


def _of(shard: Shard, blocks: range) -> Shard:
    return shard._replace(
        first=np.array(blocks.start, np.int32), blocks=np.array(len(blocks), np.int32)
    )


def _by_replicate(terms: Sums) -> Sums:
    """Add up a block's datasets, but keep the replicates apart, along the last axis."""

    def totals(*arrays: Array) -> list[jax.Array]:
        return sums(*[a.reshape(*a.shape[:-1], -1, REPLICATES) for a in arrays], axis=-2)

    deviation, square = totals(terms.deviation, terms.square)
    others = totals(terms.kept, terms.train_mse, terms.dropped, terms.dropped_weight)
    return Sums._make([deviation, square, None, *others])
