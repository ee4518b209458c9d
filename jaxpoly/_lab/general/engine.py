"""From a source of datasets and some models to their figures.

Datasets come in blocks, which take turns among the replicates. NumPy draws them, and each model's
`Runner` fits a block and returns its sums.
"""

import dataclasses
import gc
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxpoly._lab.general.block import Block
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

LONGEST_BLOCK = 128  # datasets; the default 2,000 trials then make one block for each replicate
BLOCK_NUMBERS = 2**18  # in a block's data and predictions, so that they stay in a core's cache
WAVE_NUMBERS = 2**22  # and in all the blocks that are fitted at once
MAX_CURVE_VALUES = 10**6  # models × test points; each takes up to 600 bytes
MODELS_AT_ONCE = 16  # whose programs compile side by side, and are held together
MEDIAN_TRIALS = 2**15  # the first this many give the median, to about 1% of the errors' spread

PILOT, TRIALS = range(2)  # the streams of random numbers


def prepare(
    source: Source, models: Sequence[Model], settings: Settings
) -> Callable[[Progress | None], Decomposition]:
    """Start compiling, and return the function that runs the experiment."""
    check_size("models × test points", len(models) * len(source.truth.y), MAX_CURVE_VALUES)
    plan, rows = _plan(source, settings.trials), range(len(models))
    on_cpu = all_estimators(models)
    accelerators = [] if on_cpu else devices.accelerators()
    at_once = min(_blocks_that_fit(source, plan), max(cores(), REPLICATES), plan.blocks)
    example = next(_blocks(source, plan._replace(blocks=1), 0, PILOT, range(1)))
    factory = Runners(source, settings, example, accelerators, at_once)

    def in_waves(plan: Plan, stream: int, numbers: range) -> Iterator[tuple[range, list[Block]]]:
        blocks = _blocks(source, plan, settings.seed, stream, numbers)
        for wave in waves(numbers, at_once):
            yield wave, list(itertools.islice(blocks, len(wave)))
            gc.collect(0)  # jax 0.12 lets go of a call's arguments only when Python collects

    def runners_for(some: range) -> dict[int, Runner]:
        return {row: factory.of(models[row]) for row in some}

    first, *later = waves(rows, MODELS_AT_ONCE)
    ready = runners_for(first)

    def run(progress: Progress | None) -> Decomposition:
        tally, report = (
            Tally(settings, source.truth, source.left_out),
            plan.reporter(progress, len(rows)),
        )
        samples = np.empty((len(rows), SAMPLE_CURVES, len(source.truth.y)))
        centres, errors = (
            np.empty_like(samples[:, 0]),
            np.zeros((len(rows), min(plan.trials, MEDIAN_TRIALS))),
        )
        few = Plan(SAMPLE_CURVES, plan.length, -(-SAMPLE_CURVES // plan.length))
        for runners in itertools.chain([ready], map(runners_for, later)):
            # A pilot of a few fits, to show and to centre the sums on. A faulty model fails here.
            for wave, blocks in in_waves(few, PILOT, range(few.blocks)):
                for row, runner in runners.items():
                    for number, found in zip(wave, runner(blocks, source.truth.y), strict=True):
                        _put(samples[row], _trials_in(few, number), found.curves)
            for row in runners:
                centres[row] = _median_curve(samples[row], source.truth.y)
            for wave, blocks in in_waves(plan, TRIALS, plan.own_blocks()):
                for row, runner in runners.items():
                    for number, found in zip(wave, runner(blocks, centres[row]), strict=True):
                        tally.add(found.sums, found.spread, number % REPLICATES, row)
                        _put(errors[row], _trials_in(plan, number), found.error)
                        report(1)
        tally.pool()
        device = "cpu" if on_cpu else devices.device_name()
        return _decomposition(tally, centres, processes.total(errors), samples, device)

    return run


def _plan(source: Source, trials: int) -> Plan:
    """Lengths are powers of two, so that few numbers of trials need a program of their own."""
    needed = 2 ** ((trials - 1) // REPLICATES).bit_length()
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
    """Several are drawn at once, because a draw has a cost that is fixed."""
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


def _put(kept: np.ndarray, trials: range, values: np.ndarray) -> None:
    """Keep a block's value for each of its trials, as far as there is room."""
    room = kept[trials.start : trials.stop]
    room[:] = values[: len(room)]


def _median_curve(curves: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    kept = np.isfinite(curves[:, 0]).sum()
    return np.sort(curves, axis=0)[kept // 2] if kept else otherwise  # NaN sorts last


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
