"""`bias_variance`: check an experiment, hand it to an engine, and wrap up what that finds."""

import dataclasses
import time
from collections.abc import Sequence

import jax
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxpoly import learners
from jaxpoly._lab.experiment import DEGREES, Curve, Degrees, Design, Models, Setup, checked
from jaxpoly._lab.findings import Findings
from jaxpoly._lab.general import engine, sources
from jaxpoly._lab.general.engine import Progress
from jaxpoly._lab.general.models import Model
from jaxpoly._lab.general.rules import with_rules
from jaxpoly._lab.noise import Sigma, noise_at
from jaxpoly._lab.record import degree_labels, record_of
from jaxpoly._lab.result import Decomposition
from jaxpoly._lab.tuned import estimate as tuned
from jaxpoly._runtime import processes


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
    return decompose(setup, progress)


def decompose(setup: Setup, progress: Progress | None = None) -> Decomposition:
    started = time.perf_counter()
    plain = setup.noise_curve is None and setup.distribution is None and setup.sigma is None
    record = record_of(setup, tuned=not setup.models and (plain or setup.design is not None))
    if jax.process_count() > 1 and not record.exact:
        processes.check_agreement(record.identity)
    findings = tuned.estimate(setup, progress) if record.tuned else _in_general(setup, progress)
    return Decomposition(
        **findings._asdict(),
        noise_curve=noise_at(setup.noise_curve, setup.noise, findings.x) ** 2,
        seconds=time.perf_counter() - started,
        record=record,
    )


def polynomials(
    degrees: tuple[int, ...], ridge: float = 0.0, intercept: bool = True, sigma: Sigma | None = None
) -> list[Model]:
    fits = [learners.polynomial(degree, ridge=ridge, intercept=intercept) for degree in degrees]
    fits = [dataclasses.replace(fit, _sigma=sigma) for fit in fits]  # type: ignore[type-var]
    return list(map(Model, degree_labels(degrees), fits, strict=True))


def _in_general(setup: Setup, progress: Progress | None) -> Findings:
    def run(setup: Setup, models: Sequence[Model], progress: Progress | None) -> Findings:
        source = sources.simulated(setup)
        found = engine.estimate(source, models, setup.trials, setup.seed, setup.dtype, progress)
        return with_rules(found, setup, models)

    models = setup.models or polynomials(setup.degrees, setup.ridge, setup.intercept, setup.sigma)
    found = run(setup, models, progress)
    # Noise has no part in a polynomial's mean, but where it makes the variance infinite it would
    # drown the estimate.
    if setup.noise and (drowned := np.flatnonzero(found.status == "infinite")).size:
        silent = setup._replace(noise=0.0, noise_curve=None, sigma=None)
        quiet = run(silent, [models[k] for k in drowned], None)
        for name in "bias2", "bias2_se", "bias2_curve", "mean_curve":
            getattr(found, name)[drowned] = getattr(quiet, name)
    return found
