"""`bootstrap`: the decomposition from real data, by resampling its rows."""

import hashlib
import math
import time

import jax
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxpoly._lab import experiment
from jaxpoly._lab.data import complete_rows, held_out_rows
from jaxpoly._lab.decompose import polynomials
from jaxpoly._lab.experiment import DEGREES, Degrees, Models
from jaxpoly._lab.general import engine, estimators, sources
from jaxpoly._lab.general.engine import Progress
from jaxpoly._lab.general.models import Estimator, blaming
from jaxpoly._lab.record import Record
from jaxpoly._lab.result import Decomposition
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
    dtype = experiment.as_dtype(dtype)
    degrees, learners = experiment.degrees_or_models(degrees, models)
    trials = experiment.MODEL_TRIALS if trials is None else trials
    trials = whole_number("trials", trials, 1, experiment.MAX_TRIALS)
    seed = whole_number("seed", seed, 0, math.inf)
    data = complete_rows(x, y)
    held_out = None if test is None else held_out_rows(test, data)
    if not learners or not all(isinstance(model.learner, Estimator) for model in learners):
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
    record = Record(
        target=f"resamples of {data.describe(f'rows{features}')}, tested on {tested}",
        labels=tuple(model.label for model in fits),
        degrees=degrees,
        domain=None,
        design="bootstrap",
        points=len(data.y),
        trials=trials,
        seed=seed,
        dtype=dtype.name,
    )
    source = sources.resampled(
        data.x, data.y, None if held_out is None else (held_out.x, held_out.y)
    )
    if data.frame is not None:
        source = source._replace(frames=(data.frame, (held_out or data).frame))
    arrays = data.x, data.y, source.average.x, source.truth
    if jax.process_count() > 1:
        digest = hashlib.sha256(np.concatenate(arrays, None).tobytes())
        processes.check_agreement(record.identity + digest.hexdigest())
    found = engine.estimate(source, fits, trials, seed, dtype, progress)
    return Decomposition(
        **found._replace(noise=np.full(len(fits), np.nan))._asdict(),
        noise_curve=np.full(len(found.x), np.nan),
        seconds=time.perf_counter() - started,
        record=record,
    )
