"""Run any model on datasets that are drawn from a known curve."""

import dataclasses
from collections.abc import Callable

import numpy as np

from jaxpoly import learners
from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup, degree_labels
from jaxpoly._lab.general import engine, sources
from jaxpoly._lab.general.models import Model
from jaxpoly._lab.noise import Sigma, noise_at
from jaxpoly._lab.plan import Progress
from jaxpoly._lab.result import Decomposition


def prepare(setup: Setup) -> Callable[[Progress | None], Decomposition]:
    """Start compiling, and return the function that runs the experiment."""
    models = setup.models or polynomials(setup.degrees, setup.ridge, setup.intercept, setup.sigma)
    sample = engine.Run(sources.simulated(setup), models, setup)

    def run(progress: Progress | None) -> Decomposition:
        found = verdict.with_rules(sample(progress), setup)
        # Noise has no part in a polynomial's mean, but where it makes the variance infinite it
        # would drown the estimate.
        if setup.noise and (rows := np.flatnonzero(found.status == "infinite")).size:
            quiet = prepare(_without_noise(setup, [models[row] for row in rows]))(None)
            for name in "bias2", "bias2_se", "bias2_curve", "mean_curve":
                getattr(found, name)[rows] = getattr(quiet, name)
        noise_curve = noise_at(setup.noise_curve, setup.noise, found.x) ** 2
        return dataclasses.replace(found, noise_curve=noise_curve)

    return run


def polynomials(
    degrees: tuple[int, ...], ridge: float = 0.0, intercept: bool = True, sigma: Sigma | None = None
) -> tuple[Model, ...]:
    """Degrees, as models."""
    fits = [learners.polynomial(degree, ridge=ridge, intercept=intercept) for degree in degrees]
    fits = [dataclasses.replace(fit, _sigma=sigma) for fit in fits]  # type: ignore[type-var]
    return tuple(map(Model, degree_labels(degrees), fits, strict=True))


def _without_noise(setup: Setup, models: list[Model]) -> Setup:
    labels = tuple(model.label for model in models)
    return dataclasses.replace(
        setup,
        labels=labels,
        degrees=(),
        models=tuple(models),
        noise=0.0,
        noise_curve=None,
        sigma=None,
    )
