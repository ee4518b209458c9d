"""One way to run a model on blocks of datasets, whatever kind of model it is."""

import functools
from collections.abc import Callable, Iterator

import jax
import numpy as np

from jaxpoly._lab.general import estimators
from jaxpoly._lab.general.block import (
    Block,
    BuiltinFitter,
    Fitter,
    Outcome,
    Predictions,
    Shared,
    Stage,
    fit_and_sum,
    only_sum,
    predictions_of,
)
from jaxpoly._lab.general.builtin import Builtin
from jaxpoly._lab.general.models import Estimator, Learner, Model, blaming
from jaxpoly._lab.general.sources import Source
from jaxpoly._lab.settings import Settings
from jaxpoly._lab.traced import Unrepeatable, traced_twice
from jaxpoly._runtime import devices
from jaxpoly._runtime.compiling import program
from jaxpoly._types import Tree

FEW_TRIALS = 64  # not worth starting processes for

type Runner = Callable[[list[Block], np.ndarray], Iterator[Outcome]]


class Runners:
    """Makes each model's `Runner`: a function from some blocks and a centre to their outcomes.

    Args:
        example: a block of the shape that all will have.
        accelerators: those for JAX's learners. The data that all blocks share go there once.
        at_once: the most blocks in a call.
    """

    def __init__(
        self, source: Source, settings: Settings, example: Block, accelerators: list, at_once: int
    ) -> None:
        self._source, self._settings, self._accelerators = source, settings, accelerators
        self._example, self._x64 = self._cast(example), settings.dtype == np.float64
        self._per_device = -(-at_once // max(len(accelerators), 1))
        rule, y, _, unit = source.truth
        self._on_host = self._cast(Shared(source.pool, rule.x, rule.weights, y, np.array(1 / unit)))
        self._sent = devices.send(self._on_host, accelerators)

    def of(self, model: Model) -> Runner:
        """Check a model, and start compiling for it."""
        with blaming(model.label):
            if isinstance(model.learner, Estimator):
                outcomes = self._estimator(model.learner)
            else:
                outcomes = self._learner(model.learner)

        def run(blocks: list[Block], centre: np.ndarray) -> Iterator[Outcome]:
            with blaming(model.label):
                yield from outcomes(blocks, self._cast(centre))

        return run

    def _learner(self, learner: Learner) -> Runner:
        fitter, hyperparameters = self._fitter(learner)
        hyperparameters = self._cast(hyperparameters)
        workers = devices.Workers(
            fit_and_sum,
            (fitter, self._source.left_out),
            Stage(self._on_host, self._on_host.truth, hyperparameters),
            self._example,
            x64=self._x64,
            devices=self._accelerators,
            per_device=self._per_device,
        )
        return lambda blocks, centre: iter(
            workers(Stage(self._sent, centre, hyperparameters), self._cast(blocks))
        )

    def _estimator(self, estimator: Estimator) -> Runner:
        """It predicts on the CPU, so its sums are taken there."""
        source, template, shared = self._source, estimators.unfitted(estimator), self._on_host
        pool_x, x = source.frames or (source.pool.x, source.truth.rule.x)
        pool, parallel = source.pool._replace(x=pool_x), self._settings.trials > FEW_TRIALS
        length, dtype = len(self._example.seeds), self._settings.dtype
        blank = Predictions._make(np.zeros((length, n), dtype) for n in (len(x), source.shape[0]))
        stage, static = Stage(shared, shared.truth, []), (source.left_out,)
        summed = program(only_sum, static, (stage, self._example, blank), x64=self._x64)

        def outcomes(blocks: list[Block], centre: np.ndarray) -> Iterator[Outcome]:
            found = estimators.predictions(template, pool, x, blocks, parallel)
            for fitted in zip(blocks, found, strict=True):
                yield summed(stage._replace(centre=centre), *self._cast(fitted))

        return outcomes

    def _fitter(self, learner: Learner) -> tuple[Fitter, list[np.ndarray]]:
        """What is compiled in, and the hyperparameters, which are not."""
        source = self._source
        if isinstance(learner, Builtin):
            learner = learner.suited_to(*source.span)
        leaves, structure = jax.tree.flatten(learner)
        if isinstance(learner, Builtin) and not any(map(callable, leaves)):
            return BuiltinFitter(structure), [np.asarray(leaf) for leaf in leaves]
        if isinstance(learner, Builtin):  # with the user's own features
            fitter = functools.partial(BuiltinFitter(structure), leaves)
        else:
            fitter = functools.partial(predictions_of, learner)
        shapes = source.shape, source.shape[:1], source.truth.rule.x.shape
        try:
            return traced_twice(
                fitter,
                jax.ShapeDtypeStruct((2,), np.uint32),
                *(jax.ShapeDtypeStruct(shape, self._settings.dtype) for shape in shapes),
                x64=self._x64,
            ), []
        except Unrepeatable:
            raise ValueError(
                "it draws from NumPy's or Python's generators, and compiling would freeze that one "
                "draw: take all randomness from its key, with jax.random"
            ) from None

    def _cast(self, tree: Tree) -> Tree:
        dtype = self._settings.dtype

        def cast(array: np.ndarray) -> np.ndarray:
            return array.astype(dtype, copy=False) if array.dtype.kind == "f" else array

        with np.errstate(over="ignore"):  # such a fit is dropped and counted
            return tree if dtype == np.float64 else jax.tree.map(cast, tree)
