"""The compiled step: fit a block of datasets, and sum what the fits predict."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core
from jax.lax import optimization_barrier

from jaxpoly._lab.findings import SAMPLE_CURVES
from jaxpoly._lab.general.models import Learner, check_predictions
from jaxpoly._lab.general.sources import Datasets, Pool
from jaxpoly._runtime.reduce import sums
from jaxpoly._types import Array

LARGEST_ARRAY = 2**21  # numbers in any one array of a learner's, over the datasets fitted at once


class Block(NamedTuple):
    """Datasets along the first axis."""

    datasets: Datasets
    seeds: Array  # (datasets, 2), for what is random in a learner
    counted: Array  # whether each is a trial, or only fills the block


class Stage(NamedTuple):
    """What every block of one model shares."""

    pool: Pool
    x: Array  # where fits are tested
    weights: Array
    truth: Array
    centre: Array  # a typical fit. Sums about it lose no digits when the variance is taken
    inverse_unit: Array
    numbers: list[Array]  # the leaves of a built-in learner


class Predictions(NamedTuple):
    test: Array
    train: Array


class Sums(NamedTuple):
    """Of one block, in the source's unit. A fit that is not finite everywhere adds nothing."""

    tested: Array  # how many fits: at each x, or one number for all
    deviation: Array  # from the centre, at each x
    square: Array
    kept: Array  # for each dataset, as are the next three
    train_error: Array
    error: Array  # against the truth; NaN if there is none
    spread: Array  # about the centre
    curves: Array  # the first few fits, in y's own unit


# From (numbers, seed, x, y, x_test), for one dataset. Equal ones share a compiled program.
type Fitter = Callable[[list[Array], Array, Array, Array, Array], Predictions]


@dataclasses.dataclass(frozen=True)
class BuiltinFitter:
    structure: jax.tree_util.PyTreeDef

    def __call__(
        self, numbers: list[Array], seed: Array, x: Array, y: Array, x_test: Array
    ) -> Predictions:
        predict = jax.tree.unflatten(self.structure, numbers).fitted(x, y)
        return Predictions(predict(x_test), predict(x))


def predictions_of(
    learner: Learner, seed: jax.Array, x: jax.Array, y: jax.Array, x_test: jax.Array
) -> Predictions:
    """A learner is pure, so two calls make the same fit. XLA merges them, but for factorisations.

    One call on both sets of x would repeat for each dataset all that depends on `x_test` alone.
    """

    def at(points: jax.Array) -> Array:
        result = learner(jax.random.wrap_key_data(seed, impl="threefry2x32"), x, y, points)
        if not isinstance(result, jax.Array | np.ndarray):
            raise ValueError(f"it must return an array of predictions, not {type(result).__name__}")
        check_predictions(result, len(points))
        return jnp.asarray(result, y.dtype)

    return Predictions(at(x_test), at(x))


def fit_and_sum(fitter: Fitter, left_out: bool, stage: Stage, block: Block) -> Sums:
    def one(own: Block) -> Predictions:
        return fitter(stage.numbers, own.seeds, *stage.pool.dataset(own.datasets), stage.x)

    # A learner may hold an array of points × points. Then only a few fit in memory at once.
    together = jax.make_jaxpr(jax.vmap(one))(block)
    if (excess := _largest_array(together.jaxpr) / LARGEST_ARRAY) <= 1:
        predictions = Predictions(*core.jaxpr_as_fun(together)(*jax.tree.leaves(block)))
        return only_sum(left_out, stage, (block, predictions))
    at_once = max(len(block.seeds) >> math.ceil(math.log2(excess)), 1)
    return only_sum(left_out, stage, (block, lax.map(one, block, batch_size=at_once)))


def only_sum(left_out: bool, stage: Stage, fitted: tuple[Block, Predictions]) -> Sums:
    block, predictions = fitted
    y = jax.vmap(stage.pool.dataset)(block.datasets)[1]
    train_error = sums(((predictions.train - y) * stage.inverse_unit) ** 2)[0] / y.shape[1]
    predictions = optimization_barrier(predictions)
    deviation = (predictions.test - stage.centre) * stage.inverse_unit
    miss = (predictions.test - stage.truth) * stage.inverse_unit

    tested = jax.vmap(_unseen)(block.datasets) if left_out else jnp.ones((len(y), 1), bool)
    weights = jnp.where(tested, stage.weights, 0)
    error, spread, weight = sums(weights * miss**2, weights * deviation**2, weights)
    kept = block.counted & jnp.isfinite(error + spread + train_error)
    tested &= kept[:, None]
    deviation = optimization_barrier(jnp.where(tested, deviation, 0))
    total, square = sums(deviation, deviation**2, axis=0)
    return Sums(
        tested=tested.sum(0),
        deviation=total,
        square=square,
        kept=kept,
        train_error=jnp.where(kept, train_error, 0),
        error=jnp.where(kept, error / weight, jnp.nan),
        spread=jnp.where(kept, spread, 0),
        curves=jnp.where(kept[:, None], predictions.test, jnp.nan)[:SAMPLE_CURVES],
    )


def _unseen(dataset: Datasets) -> Array:
    assert dataset.picks is not None
    return jnp.ones(len(dataset.picks), bool).at[dataset.picks].set(False)


def _largest_array(jaxpr: core.Jaxpr) -> int:
    sizes = [1]
    for equation in jaxpr.eqns:
        sizes += [getattr(result.aval, "size", 0) for result in equation.outvars]
        sizes += map(_largest_array, core.jaxprs_in_params(equation.params))
    return max(sizes)
