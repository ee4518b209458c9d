"""From a source of datasets and some models to their findings.

Datasets come in blocks, which take turns among independent replicates. A block's datasets depend on
the seed and its place alone, so any number of cores, devices or processes gives the same answer.
"""

import gc
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._lab.findings import SAMPLE_CURVES, Findings
from jaxpoly._lab.general.block import Block
from jaxpoly._lab.general.models import Model
from jaxpoly._lab.general.runners import Runner
from jaxpoly._lab.general.sources import Datasets, Source
from jaxpoly._lab.general.tally import REPLICATES, Figures, Tally
from jaxpoly._runtime.checks import check_size
from jaxpoly._runtime.devices import device_name, workers
from jaxpoly._runtime.threads import slices

LONGEST_BLOCK = 128  # datasets; the default 2,000 trials then make one block for each replicate
BLOCK_NUMBERS = 2**18  # in a block's data and predictions, so that they stay in a core's cache
WAVE_NUMBERS = 2**22  # and in all the blocks that are fitted at once
MAX_CURVE_VALUES = 10**6  # models × test points; each takes up to 600 bytes
MODELS_AT_ONCE = 16  # fewer than `compiling.FEWEST_PROGRAMS`, so that theirs stay compiled

PILOT, TRIALS = range(2)  # the streams of random numbers

type Progress = Callable[[int], object]


class Plan(NamedTuple):
    """How the trials are cut into blocks."""

    source: Source
    seed: int
    trials: int
    length: int  # of each block
    block_count: int

    def trials_in(self, index: int) -> range:
        return range(
            self.trials * index // self.block_count, self.trials * (index + 1) // self.block_count
        )

    def blocks(self, stream: int, indices: range) -> Iterator[Block]:
        """Several are drawn at once, because a draw has a cost that is fixed."""
        together = min(self.block_count, REPLICATES, _blocks_in_a_wave(self))
        for turn, group in itertools.groupby(indices, lambda index: index // together):
            rng = np.random.default_rng([stream, turn, self.seed])
            drawn = self.source.draw(rng, together * self.length)
            seeds = rng.integers(2**32, size=(together * self.length, 2), dtype=np.uint32)
            for index in group:
                first = index % together * self.length
                own = slice(first, first + self.length)
                datasets = Datasets._make(None if a is None else a[own] for a in drawn)
                counted = np.arange(self.length) < len(self.trials_in(index))
                yield Block(datasets, seeds[own], counted)


def estimate(
    source: Source,
    models: Sequence[Model],
    trials: int,
    seed: int,
    dtype: np.dtype,
    progress: Progress | None,
) -> Findings:
    check_size("models × test points", len(models) * len(source.truth), MAX_CURVE_VALUES)
    plan = _plan(source, seed, trials)
    runners = [Runner(model, source, dtype, trials) for model in models]
    report = _in_trials(progress, trials, len(_own_blocks(plan)) * len(runners))
    samples = np.empty((len(runners), SAMPLE_CURVES, len(source.truth)))
    rows: list[Figures] = []
    for some in slices(len(runners), MODELS_AT_ONCE):
        samples[some] = _pilot(plan, runners[some])
        rows += map(_figures, runners[some], _tallies(plan, runners[some], report), strict=True)
    columns = {name: np.array([getattr(row, name) for row in rows]) for name in Figures._fields}
    shown = slice(source.average.shown)
    return Findings(
        status=np.where(columns.pop("heavy_tailed"), "heavy-tailed", "ok"),
        noise=np.full(len(rows), source.noise),
        points_needed=np.zeros(len(rows), int),
        x=source.average.x[shown],
        truth=source.truth[shown],
        sample_curves=samples[..., shown],
        device=device_name(),
        **columns,
    )


def _plan(source: Source, seed: int, trials: int) -> Plan:
    """Lengths are powers of two, so that few numbers of trials need a program of their own."""
    fitting = 2 ** (BLOCK_NUMBERS // _numbers(source)).bit_length() // 2
    needed = 2 ** ((trials - 1) // REPLICATES).bit_length()
    length = max(min(LONGEST_BLOCK, fitting, needed), 1)
    return Plan(source, seed, trials, length, max(-(-trials // length), min(trials, REPLICATES)))


def _numbers(source: Source) -> int:
    """In one dataset and its predictions."""
    return math.prod(source.shape) + len(source.truth)


def _blocks_in_a_wave(plan: Plan) -> int:
    return max(WAVE_NUMBERS // (plan.length * _numbers(plan.source)), 1)


def _waves(plan: Plan, stream: int, indices: range) -> Iterator[tuple[range, list[Block]]]:
    blocks = plan.blocks(stream, indices)
    size = min(_blocks_in_a_wave(plan), max(workers(), REPLICATES))
    for first in range(0, len(indices), size):
        yield indices[first : first + size], list(itertools.islice(blocks, size))
        gc.collect(0)  # jax 0.12 lets go of a call's arguments only when Python collects


def _pilot(plan: Plan, runners: list[Runner]) -> np.ndarray:
    """A few fits of each model, to show and to centre its sums on. A faulty model fails here."""
    few = plan._replace(trials=SAMPLE_CURVES, block_count=-(-SAMPLE_CURVES // plan.length))
    samples = np.empty((len(runners), SAMPLE_CURVES, len(plan.source.truth)))
    for indices, blocks in _waves(few, PILOT, range(few.block_count)):
        for curves, runner in zip(samples, runners, strict=True):
            for index, sums in zip(indices, runner.sums(blocks), strict=True):
                curves[few.trials_in(index)] = sums.curves[: len(few.trials_in(index))]
    for curves, runner in zip(samples, runners, strict=True):
        if kept := np.isfinite(curves[:, 0]).sum():
            runner.centre = np.sort(curves, axis=0)[kept // 2].copy()  # NaN sorts last
    return samples


def _own_blocks(plan: Plan) -> range:
    """This process's part of the work."""
    peers, me = jax.process_count(), jax.process_index()
    return range(plan.block_count * me // peers, plan.block_count * (me + 1) // peers)


def _in_trials(progress: Progress | None, trials: int, steps: int) -> Callable[[], None]:
    """A function to call after each of the steps, which reports them as trials of the whole run."""
    done = itertools.count()

    def report() -> None:
        if progress:
            step = next(done)
            progress(trials * (step + 1) // steps - trials * step // steps)

    return report


def _tallies(plan: Plan, runners: list[Runner], report: Callable[[], None]) -> list[Tally]:
    tallies = [Tally(plan.source, plan.trials) for _ in runners]
    for indices, blocks in _waves(plan, TRIALS, _own_blocks(plan)):
        for runner, tally in zip(runners, tallies, strict=True):
            for index, sums in zip(indices, runner.sums(blocks), strict=True):
                tally.add(sums, index % REPLICATES, plan.trials_in(index))
                report()
    return tallies


def _figures(runner: Runner, tally: Tally) -> Figures:
    tally.pool()
    if tally.is_empty:
        raise ValueError(
            f"model {runner.label!r} has no fit to test: it gave NaN or an infinity on every "
            "dataset, or no row was left out"
        )
    return tally.figures(runner.centre)
