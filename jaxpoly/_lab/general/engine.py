"""From a source of datasets and some models to their figures.

Datasets come in blocks, which take turns among the replicates. NumPy draws them, and each model's
`Runner` fits a block and returns its sums. A *wave* is the blocks that are fitted side by side.
"""

import dataclasses
import gc
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from jaxpoly._lab.general.block import Block, Outcome
from jaxpoly._lab.general.models import Model, all_estimators
from jaxpoly._lab.general.runners import Runner, Runners
from jaxpoly._lab.general.sources import Datasets, Source
from jaxpoly._lab.plan import REPLICATES, Plan, Progress, power_of_two, waves
from jaxpoly._lab.result import SAMPLE_CURVES, Decomposition
from jaxpoly._lab.settings import Settings
from jaxpoly._lab.tally import Tally
from jaxpoly._runtime import devices, processes
from jaxpoly._runtime.checks import check_size
from jaxpoly._runtime.threads import cores
from jaxpoly._types import Array

LONGEST_BLOCK = 128  # datasets; the default 2,000 trials then make one block for each replicate
BLOCK_NUMBERS = 2**18  # in a block's data and predictions, so that they stay in a core's cache
WAVE_NUMBERS = 2**22  # and in all the blocks that are fitted at once
MAX_CURVE_VALUES = 10**6  # models × test points; each takes up to 600 bytes
MODELS_AT_ONCE = 16  # whose programs compile side by side, and are held together
MEDIAN_TRIALS = 2**15  # the first this many give the median, to about 1% of the errors' spread

PILOT, TRIALS = range(2)  # the streams of random numbers


class Run:
    """One experiment. Making it starts compiling, and calling it runs the trials."""

    def __init__(self, source: Source, models: Sequence[Model], settings: Settings) -> None:
        check_size("models × test points", len(models) * len(source.truth.y), MAX_CURVE_VALUES)
        self._source, self._models, self._settings = source, models, settings
        self._plan = plan = _plan(source, settings.trials)
        self._at_once = min(_blocks_that_fit(source, plan), max(cores(), REPLICATES), plan.blocks)
        accelerators = [] if all_estimators(models) else devices.accelerators()
        example = next(_blocks(source, plan._replace(blocks=1), 0, PILOT, range(1)))
        self._runners = Runners(source, settings, example, accelerators, self._at_once)
        first, *self._later = waves(range(len(models)), MODELS_AT_ONCE)
        self._first = self._runners_for(first)

    def __call__(self, progress: Progress | None) -> Decomposition:
        plan, truth, rows = self._plan, self._source.truth, len(self._models)
        tally = Tally(self._settings, truth, self._source.left_out)
        report = plan.reporter(progress, repeats=rows)
        samples = np.empty((rows, SAMPLE_CURVES, len(truth.y)))
        centres = np.tile(truth.y, (rows, 1))
        errors = np.zeros((rows, min(plan.trials, MEDIAN_TRIALS)))
        few = Plan(SAMPLE_CURVES, plan.length, -(-SAMPLE_CURVES // plan.length))
        for runners in itertools.chain([self._first], map(self._runners_for, self._later)):
            # A pilot of a few fits, to show and to centre the sums on. A faulty model fails here.
            for row, block, found in self._fit(runners, centres, few, PILOT, range(few.blocks)):
                _put(samples[row], _trials_in(few, block), found.curves)
            for row in runners:  # the centre is the median of the finite fits, at each x
                if kept := np.isfinite(samples[row, :, 0]).sum():
                    centres[row] = np.sort(samples[row], axis=0)[kept // 2]  # NaN sorts last
            for row, block, found in self._fit(runners, centres, plan, TRIALS, plan.own_blocks()):
                tally.add(found.sums, found.spread, block % REPLICATES, row)
                _put(errors[row], _trials_in(plan, block), found.error)
                report(1)
        tally.pool()
        device = "cpu" if all_estimators(self._models) else devices.device_name()
        return _decomposition(tally, centres, processes.total(errors), samples, device)

    def _runners_for(self, rows: range) -> dict[int, Runner]:
        return {row: self._runners.of(self._models[row]) for row in rows}

    def _fit(
        self, runners: dict[int, Runner], centres: np.ndarray, plan: Plan, stream: int, which: range
    ) -> Iterator[tuple[int, int, Outcome]]:
        """Yields (the model's row, the block's number, the outcome), for the blocks `which`."""
        drawn = _blocks(self._source, plan, self._settings.seed, stream, which)
        for wave in waves(which, self._at_once):
            blocks = list(itertools.islice(drawn, len(wave)))
            for row, runner in runners.items():
                for number, found in zip(wave, runner(blocks, centres[row]), strict=True):
                    yield row, number, found
            gc.collect(0)  # jax 0.12 lets go of a call's arguments only when Python collects


def _plan(source: Source, trials: int) -> Plan:
    """Lengths are powers of two, so that few numbers of trials need a program of their own."""
    needed = 2 ** ((trials - 1) // REPLICATES).bit_length()  # by one replicate, rounded up
    length = max(min(LONGEST_BLOCK, power_of_two(BLOCK_NUMBERS // _numbers(source)), needed), 1)
    return Plan(trials, length, max(-(-trials // length), min(trials, REPLICATES)))


def _numbers(source: Source) -> int:
    """In one dataset and its predictions."""
    return math.prod(source.shape) + len(source.truth.y)


def _blocks_that_fit(source: Source, plan: Plan) -> int:
    return max(WAVE_NUMBERS // (plan.length * _numbers(source)), 1)


def _trials_in(plan: Plan, block: int) -> range:
    """The trials are spread evenly, so that every replicate has some."""
    return range(plan.trials * block // plan.blocks, plan.trials * (block + 1) // plan.blocks)


def _blocks(source: Source, plan: Plan, seed: int, stream: int, numbers: range) -> Iterator[Block]:
    """The blocks with these numbers. Several are drawn together, since a draw has a fixed cost."""
    together = min(plan.blocks, REPLICATES, _blocks_that_fit(source, plan))
    for turn, group in itertools.groupby(numbers, lambda number: number // together):
        rng = np.random.default_rng([stream, turn, seed])
        drawn = source.draw(rng, together * plan.length)
        seeds = rng.integers(2**32, size=(together * plan.length, 2), dtype=np.uint32)
        for number in group:
            first = number % together * plan.length
            own = slice(first, first + plan.length)
            datasets = Datasets._make(None if a is None else a[own] for a in drawn)
            yield Block(
                datasets, seeds[own], np.arange(plan.length) < len(_trials_in(plan, number))
            )


def _put(kept: np.ndarray, trials: range, values: Array) -> None:
    """Keep a block's value for each of its trials, as far as there is room."""
    room = kept[trials.start : trials.stop]
    room[:] = values[: len(room)]


def _decomposition(
    tally: Tally, centres: np.ndarray, errors: np.ndarray, samples: np.ndarray, device: str
) -> Decomposition:
    """`errors` are each model's on single datasets, and NaN where it was dropped."""
    rule, _, noise, unit = tally.truth
    tested = tally.sums.kept if tally.sums.tested is None else tally.sums.tested.any(2)
    for label, any_tested in zip(tally.settings.labels, tested.any(0), strict=True):
        if not any_tested:
            raise ValueError(
                f"model {label!r} has no fit to test: it gave NaN or an infinity on every "
                "dataset, or no row was left out"
            )
    with warnings.catch_warnings(action="ignore"):  # about a row of NaN alone
        medians = np.nanmedian(errors, axis=1) * unit**2 + noise
    found = tally.decomposition(centres, median_mse=medians, sample_curves=samples, device=device)
    curves = "truth", "noise_curve", "mean_curve", "bias2_curve", "variance_curve", "sample_curves"
    shown = {name: getattr(found, name)[..., rule.shown] for name in curves}
    return dataclasses.replace(found, x=rule.x[rule.shown], **shown)
