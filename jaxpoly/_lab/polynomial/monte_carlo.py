"""The Monte Carlo for polynomials: `jax.vmap` of a function that draws and fits one dataset.

It is `experiments/by_hand.py`, with four changes:

- The x come from importance sampling, so each dataset has a weight (`sampling`).
- In place of `jp.solve`, one pass fits every degree, and noise is averaged out (`fitting`).
- Fits are evaluated at a few nodes, which stand for the whole grid (`nodes`).
- Only sums are kept, so that memory does not grow with the trials (`terms`, `tally`).

`prepare` compiles a loop over blocks of datasets, tunes the sampler on a pilot run, and runs it.
"""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxpoly._lab import verdict
from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.plan import Progress
from jaxpoly._lab.polynomial import fitting, pilot, sampling
from jaxpoly._lab.polynomial.blocks import Blocks
from jaxpoly._lab.polynomial.inputs import Kernel, Numbers, Outcome, Trial, kernel_and_numbers
from jaxpoly._lab.polynomial.reference import Reference, reference
from jaxpoly._lab.polynomial.terms import weighted_terms
from jaxpoly._lab.result import Decomposition, curve_points
from jaxpoly._lab.tally import Tally, Truth
from jaxpoly._lab.target import values
from jaxpoly._runtime.devices import device_name
from jaxpoly._runtime.layout import barrier


def one_dataset(kernel: Kernel, numbers: Numbers, trial: Trial) -> Outcome:
    """Draw a dataset, fit every degree to it, and return what is to be summed.

    `barrier` returns its argument. It only tells XLA to compute that once.
    """
    drawn = sampling.draw(kernel.sampler, numbers.proposal, trial.seed, trial.number)
    x = barrier(numbers.problem.to_x(drawn.t))
    y = kernel.target(jnp, x) * numbers.inverse_unit
    y = barrier(y if trial.noise_draws is None else y + trial.noise_draws)
    fits = fitting.fit(kernel.method, numbers.problem, x, y)
    weight = jnp.where(trial.counted, drawn.weight, 0)
    return Outcome(*weighted_terms(numbers, fits, weight), drawn.before_vegas)


def many_datasets(kernel: Kernel, numbers: Numbers, trials: Trial) -> Outcome:
    """The same for a block of datasets, which run along the last axis of every array."""
    return jax.vmap(functools.partial(one_dataset, kernel, numbers), -1, -1)(trials)


def prepare(setup: Setup) -> Callable[[Progress | None], Decomposition]:
    """Start compiling, and return the function that runs the experiment."""
    known = reference(setup)  # the nodes, and the target's best fit there, in `setup.unit`
    kernel, numbers = kernel_and_numbers(setup, known)
    blocks = Blocks(many_datasets, kernel, numbers, setup)

    def run(progress: Progress | None) -> Decomposition:
        tuned = pilot.tune(setup, known, numbers, blocks)
        best_fit = known.best_fit * setup.unit
        tally = Tally(setup, Truth(known.nodes.rule, best_fit, setup.noise**2, setup.unit))
        blocks.run(tuned.numbers, tally, progress)
        return _decomposition(setup, known, tuned, tally)

    return run


def _decomposition(
    setup: Setup, known: Reference, tuned: pilot.Tuned, tally: Tally
) -> Decomposition:
    """The tally's figures, with its curves carried from the nodes to every x."""
    # Where the rules promise a finite variance, drawing clusters ends a tail that still looks long.
    promised = tuned.clustered and pilot.magnifies_noise(setup)
    x, unit, exact = curve_points(setup), setup.unit, known.on_domain.exact
    at_nodes = tally.decomposition(
        np.where(exact[:, None], known.centre, tuned.numbers.centre) * unit,
        count=tally.effective_count(tuned.median_error),
        more_bias2=known.rest,
        allowance=verdict.ALLOWANCE * (4 if promised else 1),
        median_mse=tuned.median_mse * unit**2 + setup.noise**2,
        sample_curves=known.nodes.interpolate(tuned.sample_curves * unit, x),
        device=device_name(),
    )
    truth, mean_curve = values(setup.target, x), known.nodes.interpolate(at_nodes.mean_curve, x)
    result = dataclasses.replace(
        at_nodes,
        x=x,
        truth=truth,
        noise_curve=np.full(len(x), setup.noise**2),
        mean_curve=mean_curve,
        bias2_curve=(mean_curve - truth) ** 2,
        variance_curve=known.nodes.interpolate(at_nodes.variance_curve, x).clip(0),
    )
    return verdict.with_rules(result, setup, tail_is_sampled=tuned.clustered)
