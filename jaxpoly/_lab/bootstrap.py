"""`bootstrap`: the decomposition from real data, by resampling its rows."""

import hashlib
import math
import time
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._lab import experiment
from jaxpoly._lab.decompose import polynomials
from jaxpoly._lab.experiment import DEGREES, Degrees, Models, host_copy
from jaxpoly._lab.general import engine, sources
from jaxpoly._lab.general.engine import Progress
from jaxpoly._lab.record import Record
from jaxpoly._lab.result import Decomposition
from jaxpoly._runtime import processes
from jaxpoly._runtime.checks import check_size, whole_number

MAX_VALUES = 10**7  # rows × features; each core holds a resample of them


class Rows(NamedTuple):
    """Those that are complete."""

    x: np.ndarray
    y: np.ndarray
    incomplete: int  # how many others there were

    def describe(self, what: str) -> str:
        gaps = f" ({self.incomplete:,} more are incomplete)" if self.incomplete else ""
        return f"{len(self.y):,} {what}{gaps}"


def bootstrap(
    x: ArrayLike,
    y: ArrayLike,
    degrees: Degrees = DEGREES,
    *,
    models: Models | None = None,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    trials: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Decomposition:
    """Split the error of fits to real data, by fitting resamples of its rows (Efron, 1979).

    Data alone cannot part bias² from noise, so `bias2` holds both and `noise` is NaN. A standard
    error is that of the resampling, for these rows. A row with a NaN is left out and counted.

    Args:
        x, y: `(n,)` each. With models, x may be `(n, features)`.
        degrees, models, seed, progress: as in `bias_variance`.
        test: `(x, y)` to test each fit on. By default, the rows that its resample left out.
        trials: how many resamples to draw. By default 2,000.

    >>> x = np.linspace(0, 1, 40)
    >>> result = bootstrap(x, np.sin(3 * x), [1, 2])
    >>> result.labels[result.mse.argmin()], bool(np.isnan(result.noise).all())
    ('degree 2', True)
    """
    started = time.perf_counter()
    experiment.refuse_tracers(x, y, test, degrees, trials, seed)
    dtype = experiment.as_dtype(None)
    degrees, learners = experiment.degrees_or_models(degrees, models)
    trials = experiment.MODEL_TRIALS if trials is None else trials
    trials = whole_number("trials", trials, 1, experiment.MAX_TRIALS)
    seed = whole_number("seed", seed, 0, math.inf)
    data = _rows(x, y, "")
    held_out = None if test is None else _test_rows(test, x, data)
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


def _rows(x: object, y: object, prefix: str) -> Rows:
    if not _same_labels(x, y, "index"):
        raise ValueError(f"{prefix}x and y have different indexes: align them first")
    points, values = _flattened(host_copy(f"{prefix}x", x)), _flattened(host_copy(f"{prefix}y", y))
    if values.ndim != 1 or points.ndim not in (1, 2) or len(points) != len(values):
        raise ValueError(
            f"{prefix}x must have shape (n,) or (n, features) and y (n,), but they have "
            f"{points.shape} and {values.shape}"
        )
    check_size(f"the number of {prefix}rows", len(values), experiment.MAX_FIXED_POINTS)
    check_size(f"{prefix}rows × features", points.size, MAX_VALUES)
    complete = ~np.isnan(values) & ~np.isnan(points).any(tuple(range(1, points.ndim)))
    points, values = points[complete], values[complete]
    if not points.size:
        raise ValueError(f"{prefix}x and y have no complete row")
    if np.isinf(points).any() or np.abs(values).max() > experiment.MAX_HEIGHT:
        raise ValueError(f"{prefix}x must be finite, and y below 1e100: use NaN to leave a row out")
    return Rows(points, values, len(complete) - len(values))


def _test_rows(test: object, x: object, data: Rows) -> Rows:
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise ValueError("test must be a pair (x, y)")
    rows = _rows(test[0], test[1], "test ")
    if rows.x.shape[1:] != data.x.shape[1:] or not _same_labels(x, test[0], "columns"):
        raise ValueError("test x must have the features of x, in the same order")
    return rows


def _flattened(array: np.ndarray) -> np.ndarray:
    return array[:, 0] if array.shape[1:] == (1,) else array


def _same_labels(one: object, other: object, axis: str) -> bool:
    """False only for two pandas objects whose labels along an axis differ."""
    first, second = getattr(one, axis, None), getattr(other, axis, None)
    if first is None or not hasattr(first, "equals") or not hasattr(second, "equals"):
        return True
    return bool(first.equals(second))
