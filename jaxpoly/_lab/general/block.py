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

from jaxpoly._lab.general.models import Learner, check_predictions
from jaxpoly._lab.general.sources import Datasets, Pool
from jaxpoly._lab.result import SAMPLE_CURVES
from jaxpoly._lab.tally import Sums
from jaxpoly._runtime.reduce import sums
from jaxpoly._types import Array

LARGEST_ARRAY = 2**21  # numbers in any one array of a learner's, over the datasets fitted at once
FAINT_EXPONENT = 1.4  # a squared error below this power of the dtype's eps is no sign of a tail


class Block(NamedTuple):
    """Datasets along the first axis."""

    datasets: Datasets
    seeds: Array  # (datasets, 2), for what is random in a learner
    counted: Array  # whether each is a trial, or only fills the block


class Shared(NamedTuple):
    """What all the blocks of all the models share."""

    pool: Pool
    x: Array  # where fits are tested
    weights: Array
    truth: Array
    inverse_unit: Array  # errors are divided by a typical |y|, so that their squares stay in range


class Stage(NamedTuple):
    """What all the blocks of one model share."""

    shared: Shared
    centre: Array  # a typical fit
    hyperparameters: list[Array]  # of a built-in learner, which can change without compiling again


class Predictions(NamedTuple):
    test: Array
    train: Array


class Outcome(NamedTuple):
    """Of one block, in the typical size of y. A fit that is not finite everywhere is dropped."""

    sums: Sums
    error: Array  # (datasets,): the mean squared error against the truth; NaN if there is none
    spread: Array  # (datasets,): its part of `sums.square`, averaged over x; 0 if only rounding
    curves: Array  # the first few fits, in y's own unit


# From (hyperparameters, seed, x, y, x_test), for one dataset. Equal ones share a program.
type Fitter = Callable[[list[Array], Array, Array, Array, Array], Predictions]


@dataclasses.dataclass(frozen=True)
class BuiltinFitter:
    structure: jax.tree_util.PyTreeDef

    def __call__(
        self, hyperparameters: list[Array], seed: Array, x: Array, y: Array, x_test: Array
    ) -> Predictions:
        predict = jax.tree.unflatten(self.structure, hyperparameters).fitted(x, y)
        return Predictions(predict(x_test), predict(x))


def predictions_of(
    learner: Learner, seed: jax.Array, x: jax.Array, y: jax.Array, x_test: jax.Array
) -> Predictions:
    """A learner is pure, so two calls make the same fit. XLA merges all but its factorisations.

    One call on both sets of x would repeat for each dataset all that depends on `x_test` alone.
    """

    def at(points: jax.Array) -> Array:
        result = learner(jax.random.wrap_key_data(seed, impl="threefry2x32"), x, y, points)
        if not isinstance(result, jax.Array | np.ndarray):
            raise ValueError(f"it must return an array of predictions, not {type(result).__name__}")
        check_predictions(result, len(points))
        return jnp.asarray(result, y.dtype)

    return Predictions(at(x_test), at(x))


def fit_and_sum(fitter: Fitter, left_out: bool, stage: Stage, block: Block) -> Outcome:
    """`left_out` says that a fit is tested only on the rows of the pool that it did not see."""
    pool, x_test = stage.shared.pool, stage.shared.x

    def one(own: Block) -> Predictions:
        return fitter(stage.hyperparameters, own.seeds, *pool.dataset(own.datasets), x_test)

    # A learner may hold an array of points × points. Then only a few fit in memory at once.
    together = jax.make_jaxpr(jax.vmap(one))(block)
    if (excess := _largest_array(together.jaxpr) / LARGEST_ARRAY) <= 1:  # so reuse that trace
        predictions = Predictions(*core.jaxpr_as_fun(together)(*jax.tree.leaves(block)))
        return only_sum(left_out, stage, block, predictions)
    at_once = max(len(block.seeds) >> math.ceil(math.log2(excess)), 1)
    return only_sum(left_out, stage, block, lax.map(one, block, batch_size=at_once))


def only_sum(left_out: bool, stage: Stage, block: Block, predictions: Predictions) -> Outcome:
    pool, _, weights, truth, inverse_unit = stage.shared
    y = jax.vmap(pool.dataset)(block.datasets)[1]
    train_mse = sums(((predictions.train - y) * inverse_unit) ** 2)[0] / y.shape[1]
    predictions = optimization_barrier(predictions)
    deviation = (predictions.test - stage.centre) * inverse_unit
    miss = (predictions.test - truth) * inverse_unit

    tested = jax.vmap(_unseen)(block.datasets) if left_out else jnp.ones((len(y), 1), bool)
    weights = jnp.where(tested, weights, 0)
    error, spread, weight = sums(weights * miss**2, weights * deviation**2, weights)
    kept = block.counted & jnp.isfinite(error + spread + train_mse)
    tested &= kept[:, None]
    deviation = optimization_barrier(jnp.where(tested, deviation, 0))
    each = kept, jnp.where(kept, train_mse, 0), block.counted & ~kept
    count, train_mse, dropped = sums(*[a.astype(y.dtype) for a in each])
    total, square = sums(deviation, deviation**2, axis=0)
    return Outcome(
        Sums(
            deviation=total,
            square=square,
            tested=tested.sum(0) if left_out else None,
            kept=count,
            train_mse=train_mse,
            dropped=dropped,
            dropped_weight=dropped,  # each dataset has a weight of 1
        ),
        error=jnp.where(kept, error / weight, jnp.nan),
        spread=jnp.where(kept & (spread > jnp.finfo(y.dtype).eps ** FAINT_EXPONENT), spread, 0),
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
