"""`bootstrap`: the decomposition from real data, by resampling its rows."""

import dataclasses
import math
import time

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxpoly._lab import experiment
from jaxpoly._lab.data import complete_rows, held_out_rows
from jaxpoly._lab.experiment import DEGREES, Degrees, Models
from jaxpoly._lab.general import engine, estimators, sources
from jaxpoly._lab.general.models import all_estimators, blaming
from jaxpoly._lab.general.simulation import polynomials
from jaxpoly._lab.plan import Progress
from jaxpoly._lab.result import Decomposition
from jaxpoly._lab.settings import Settings
from jaxpoly._runtime import processes
from jaxpoly._runtime.checks import whole_number


def bootstrap(
    x: ArrayLike,
    y: ArrayLike,
    degrees: Degrees = DEGREES,
    *,
    models: Models | None = None,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    trials: int | None = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    progress: Progress | None = None,
) -> Decomposition:
    """Split the error of fits to real data, by fitting resamples of its rows (Efron, 1979).

    Data alone cannot part bias² from noise, so `bias2` holds both and `noise` is NaN. A standard
    error is that of the resampling, for these rows. A row with a NaN is left out and counted.

    Args:
        x, y: `(n,)` each. With models, x may be `(n, features)`. A DataFrame reaches a model
            that has `fit` and `predict` as it is, with its names, categories and text.
        degrees, models, seed, dtype, progress: as in `bias_variance`.
        test: `(x, y)` to test each fit on. By default, the rows that its resample left out.
        trials: how many resamples to draw. By default 2,000.

    >>> x = np.linspace(0, 1, 40)
    >>> result = bootstrap(x, np.sin(3 * x), [1, 2])
    >>> result.labels[result.mse.argmin()], bool(np.isnan(result.noise).all())
    ('degree 2', True)
    """
    started = time.perf_counter()
    experiment.refuse_tracers(x, y, test, degrees, trials, seed)
    degrees, learners = experiment.degrees_or_models(degrees, models)
    dtype = experiment.as_dtype(dtype, on_cpu=all_estimators(learners))
    trials = experiment.MODEL_TRIALS if trials is None else trials
    trials = whole_number("trials", trials, 1, experiment.MAX_TRIALS)
    seed = whole_number("seed", seed, 0, math.inf)
    data = complete_rows(x, y)
    held_out = None if test is None else held_out_rows(test, data)
    if not all_estimators(learners):
        for rows in data, held_out or data:
            rows.require_numbers()
        for feature in data.x.reshape(len(data.x), -1).T:
            experiment.check_resolved("x", feature.min(), feature.max(), dtype)
    experiment.check_resolved("y", data.y.min(), data.y.max(), dtype)
    for label, learner in learners:
        with blaming(label):
            estimators.refuse_own_validation(learner, len(data.y))
    if degrees and data.x.ndim > 1:
        raise ValueError(
            f"degrees need one feature, but x has shape {data.x.shape}: pick one, or use models"
        )
    if degrees:
        experiment.check_determined(max(degrees), True, np.unique(data.x).size)
    fits = learners or polynomials(degrees)

    tested = "the rows that each leaves out" if held_out is None else held_out.describe("others")
    features = f" of {data.x.shape[1]} features" if data.x.ndim > 1 else ""
    settings = Settings(
        target_text=f"resamples of {data.describe(f'rows{features}')}, tested on {tested}",
        labels=tuple(model.label for model in fits),
        degrees=degrees,
        points=len(data.y),
        trials=trials,
        seed=seed,
        dtype=dtype,
    )
    test = None if held_out is None else (held_out.x, held_out.y)
    source = sources.resampled(data.x, data.y, test)
    if data.frame is not None:
        source = source._replace(frames=(data.frame, (held_out or data).frame))
    processes.check_agreement([vars(settings), data.x, data.y, test])
    found = engine.Run(source, fits, settings)(progress)
    return dataclasses.replace(
        found,
        noise=np.full(len(fits), np.nan),
        noise_curve=np.full(len(found.x), np.nan),
        seconds=time.perf_counter() - started,
    )
