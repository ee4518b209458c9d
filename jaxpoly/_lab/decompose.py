"""`bias_variance` and `sweep`: check each experiment, and hand it to an engine."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Unpack

from numpy.typing import ArrayLike, DTypeLike

from jaxpoly._lab.combinations import Options, combinations
from jaxpoly._lab.experiment import DEGREES, Curve, Degrees, Design, Models, Setup, checked
from jaxpoly._lab.plan import Progress
from jaxpoly._lab.polynomial import fixed, monte_carlo
from jaxpoly._lab.result import Decomposition, Sweep
from jaxpoly._runtime import processes
lazy from jaxpoly._lab.general import simulation

SIDE_BY_SIDE = 4  # numbers of points in a sweep whose programs compile at once


def bias_variance(
    target: Curve = "1/(1+x)",
    degrees: Degrees = DEGREES,
    *,
    models: Models | None = None,
    domain: ArrayLike | None = None,
    points: int = 5,
    trials: int | None = None,
    noise: Curve | None = None,
    ridge: float = 0.0,
    intercept: bool = True,
    design: Design = "random",
    sampler: str = "adaptive",
    test_x: ArrayLike | None = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    progress: Progress | None = None,
) -> Decomposition:
    """Split the error of fits to `target` into bias², variance and noise.

    Args:
        target: a formula in x, a function of x, or a `Fit`.
        degrees: the degrees of the polynomials to fit to each dataset.
        models: `{label: learner}`, in place of degrees; all see the same datasets. A learner is a
            pure JAX function `(key, x, y, x_test) -> predictions`, or has `fit` and `predict`.
        domain: `(low, high)`. By default the range of an array design or of a distribution, else
            of a `Fit`'s data, else `(0, 5)`.
        points: in each dataset. An array design has its own number.
        trials: how many datasets to draw. By default 100,000 for degrees and 2,000 for models.
        noise: the standard deviation of the noise on y: a number, a formula or a function of x. By
            default 0, or what a `Fit` expects of a new point; degrees are then weighted as it was.
        ridge, intercept: for degrees, as in `solve`.
        design: `"random"` for x uniform on the domain, or a SciPy distribution of x; `"grid"` or an
            array of x for a fixed design, which for degrees is computed exactly.
        sampler: `"adaptive"`, or `"plain"` for the textbook's independent draws. Models, a
            distribution and noise that varies are always drawn plainly.
        test_x: where errors are averaged. By default over the distribution, or else the domain.
        seed: the same seed gives the same answer.
        dtype: `"float32"` or `"float64"`. By default float64, wherever the device has it.
        progress: called now and then with the number of trials done since the last call.

    >>> result = bias_variance()
    >>> result.variance.round(3), result.status.tolist()
    (array([0.008, 0.346]), ['ok', 'ok'])
    >>> from jaxpoly import learners
    >>> nearest = {"3 nearest": learners.neighbours(3)}
    >>> bias_variance(models=nearest, design="grid", points=25, noise=0.3).variance.round(2)
    array([0.03])
    """
    setup = checked(
        target,
        degrees,
        models=models,
        domain=domain,
        points=points,
        trials=trials,
        noise=noise,
        ridge=ridge,
        intercept=intercept,
        design=design,
        sampler=sampler,
        test_x=test_x,
        seed=seed,
        dtype=dtype,
    )
    return decompose([setup], progress)[0]


def sweep(
    target: Curve = "1/(1+x)",
    degrees: Degrees = DEGREES,
    *,
    points: int | Iterable[int] = 5,
    ridge: float | Iterable[float] = 0.0,
    noise: Curve | Iterable[Curve] | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """`bias_variance` at every combination of `points`, `ridge` and `noise`, each one or a list.

    The result is a sequence of `Decomposition`s that prints as one table. Noise changes fastest
    along it, then ridge. Every combination is checked before any is run.

    >>> results = sweep("x", 1, design="grid", points=[5, 20], noise=[0.1, 0.2])
    >>> [round(row["variance"], 4) for row in results.rows()]
    [0.0033, 0.0133, 0.001, 0.0038]
    """
    return decompose(combinations(target, degrees, points, ridge, noise, **options), progress)


def decompose(setups: Sequence[Setup], progress: Progress | None = None) -> Sweep:
    """Run each experiment. The next few are prepared first, so that they compile side by side."""
    sizes = [list(group) for _, group in itertools.groupby(setups, lambda setup: setup.points)]
    results, clock = [], time.perf_counter()
    for groups in itertools.batched(sizes, SIDE_BY_SIDE, strict=False):
        for run in [_prepare(setup) for group in groups for setup in group]:
            result, now = run(progress), time.perf_counter()
            results.append(dataclasses.replace(result, seconds=now - clock))
            clock = now
    return Sweep(tuple(results))


def _prepare(setup: Setup) -> Callable[[Progress | None], Decomposition]:
    """The function that runs an experiment. Its program starts compiling now."""
    if setup.engine == "exact":  # degrees on a fixed design
        return lambda progress: fixed.exactly(setup)
    processes.check_agreement(vars(setup.plain()))
    if setup.engine == "polynomial":  # degrees on uniform x, with constant noise: the main job
        return monte_carlo.prepare(setup)
    return simulation.prepare(setup)  # any other model, design or noise
