"""`bias_variance`: check an experiment, hand it to an engine, and wrap up what that finds."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxpoly._lab.experiment import Setup, checked
from jaxpoly._lab.result import Decomposition
from jaxpoly._lab.tuned.estimate import estimate
from jaxpoly._runtime import processes


def bias_variance(
    target: Any = "1/(1+x)",
    degrees: Any = (1, 4),
    *,
    domain: Any = None,
    points: int = 5,
    trials: int = 100_000,
    noise: float | None = None,
    ridge: float = 0.0,
    intercept: bool = True,
    design: Any = "random",
    sampler: str = "adaptive",
    test_x: Any = None,
    seed: int = 0,
    dtype: Any = None,
    progress: Callable[[int], Any] | None = None,
) -> Decomposition:
    """Split the error of polynomial fits to `target` into bias², variance and noise.

    Args:
        target: a formula in x, a JAX-traceable function of x, or a `Fit`.
        degrees: the degrees to fit to each dataset.
        domain: `(low, high)`. By default the range of an array design, else of a `Fit`'s data,
            else `(0, 5)`.
        points: in each dataset. An array design has its own number.
        trials: how many datasets to draw.
        noise: the standard deviation of the noise on y. By default 0, or what a `Fit` expects of
            a new point.
        ridge, intercept: as in `solve`.
        design: `"random"` for x uniform on the domain; `"grid"` or an array of x for a fixed
            design, which is computed exactly.
        sampler: `"adaptive"`, or `"plain"` for the textbook's independent draws.
        test_x: where errors are averaged. By default, uniformly over the domain.
        seed: the same seed gives the same answer.
        dtype: `"float32"` or `"float64"`. By default float64, wherever the device has it.
        progress: called now and then with the number of trials done since the last call.

    >>> result = bias_variance()
    >>> result.variance.round(3), result.status.tolist()
    (array([0.008, 0.346]), ['ok', 'ok'])
    """
    options = {"domain": domain, "points": points, "trials": trials, "noise": noise, "ridge": ridge}
    options |= {"intercept": intercept, "design": design, "sampler": sampler, "test_x": test_x}
    return decompose(checked(target, degrees, **options, seed=seed, dtype=dtype), progress)


def decompose(setup: Setup, progress: Callable[[int], Any] | None = None) -> Decomposition:
    started = time.perf_counter()
    if setup.design is None:
        processes.check_agreement(setup.description)
    findings = estimate(setup, progress)
    return Decomposition(
        degrees=np.array(setup.degrees),
        **findings._asdict(),
        seconds=time.perf_counter() - started,
        _setup=setup,
    )
