"""One way to run a model on blocks of datasets, whatever kind of model it is."""

import functools
from collections.abc import Iterator

import jax
import numpy as np

from jaxpoly._lab.general import estimators
from jaxpoly._lab.general.block import (
    Block,
    BuiltinFitter,
    Fitter,
    Stage,
    Sums,
    fit_and_sum,
    only_sum,
    predictions_of,
)
from jaxpoly._lab.general.builtin import Builtin
from jaxpoly._lab.general.models import Estimator, Learner, Model, blaming
from jaxpoly._lab.general.sources import Source
from jaxpoly._lab.general.workers import on_workers
from jaxpoly._lab.traced import Unrepeatable, traced_twice
from jaxpoly._types import Tree

FEW_TRIALS = 64  # not worth starting processes for


class Runner:
    """A model, checked and made ready. Set `centre` to a typical fit before the sums matter."""

    def __init__(self, model: Model, source: Source, dtype: np.dtype, trials: int) -> None:
        self.label, self.centre = model.label, source.truth
        self._source, self._dtype, self._parallel = source, dtype, trials > FEW_TRIALS
        self._numbers: list[np.ndarray] = []
        with blaming(self.label):
            if isinstance(model.learner, Estimator):
                self._method: Estimator | Fitter = estimators.unfitted(model.learner)
            else:
                self._method = self._fitter(model.learner)

    def sums(self, blocks: list[Block]) -> Iterator[Sums]:
        source, x64 = self._source, self._dtype == np.float64
        x, weights = source.average.x, source.average.weights
        scale = np.array(1 / source.unit)
        stage = Stage(source.pool, x, weights, source.truth, self.centre, scale, [*self._numbers])
        stage = self._cast(stage)
        with blaming(self.label):
            if not isinstance(self._method, Estimator):
                static = self._method, source.left_out
                yield from on_workers(fit_and_sum, static, stage, self._cast(blocks), x64=x64)
                return
            pool_x, x = source.frames or (source.pool.x, x)
            pool = source.pool._replace(x=pool_x)
            found = estimators.predictions(self._method, pool, x, blocks, self._parallel)
            for fitted in zip(blocks, found, strict=True):
                shares = [self._cast(fitted)]
                yield from on_workers(only_sum, (source.left_out,), stage, shares, x64=x64)

    def _fitter(self, learner: Learner) -> Fitter:
        if isinstance(learner, Builtin):
            learner = learner.suited_to(*self._source.span)
        leaves, structure = jax.tree.flatten(learner)
        if isinstance(learner, Builtin) and not any(map(callable, leaves)):
            self._numbers = [np.asarray(leaf) for leaf in leaves]
            return BuiltinFitter(structure)
        shapes = self._source.shape, self._source.shape[:1], self._source.average.x.shape
        try:
            return traced_twice(
                functools.partial(predictions_of, learner),
                jax.ShapeDtypeStruct((2,), np.uint32),
                *(jax.ShapeDtypeStruct(shape, self._dtype) for shape in shapes),
                x64=self._dtype == np.float64,
            )
        except Unrepeatable:
            raise ValueError(
                "it draws from NumPy's or Python's generators, and compiling would freeze that one "
                "draw: take all randomness from its key, with jax.random"
            ) from None

    def _cast(self, tree: Tree) -> Tree:
        def cast(array: np.ndarray) -> np.ndarray:
            return array.astype(self._dtype, copy=False) if array.dtype.kind == "f" else array

        with np.errstate(over="ignore"):  # such a fit is dropped and counted
            return tree if self._dtype == np.float64 else jax.tree.map(cast, tree)
