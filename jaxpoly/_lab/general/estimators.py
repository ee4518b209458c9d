"""Objects with `fit` and `predict`: copied, seeded and run in processes. None need be sklearn's."""

import contextlib
import copy
import sys
from collections.abc import Iterator

import numpy as np

from jaxpoly._lab.general.block import Block, Predictions
from jaxpoly._lab.general.models import Estimator, check_predictions
from jaxpoly._lab.general.sources import Datasets, Pool
from jaxpoly._runtime.threads import cores


def unfitted(estimator: Estimator) -> Estimator:
    """A copy that remembers no earlier fit, where scikit-learn can tell what that means."""
    if hasattr(estimator, "get_params") and "sklearn.base" in sys.modules:
        return sys.modules["sklearn.base"].clone(estimator)
    return copy.deepcopy(estimator)


def predictions(
    estimator: Estimator, pool: Pool, x_test: np.ndarray, blocks: list[Block], parallel: bool
) -> Iterator[Predictions]:
    """For each block in turn. Small fits hold the GIL, so threads would not help."""
    if not parallel or len(blocks) == 1:
        return (_fit_block(estimator, pool, x_test, block) for block in blocks)
    import joblib

    # The backend is named because seeding NumPy's own generator is safe only between processes.
    run = joblib.Parallel(cores(), "loky", return_as="generator", batch_size=1, pre_dispatch="all")
    return run(joblib.delayed(_fit_block)(estimator, pool, x_test, block) for block in blocks)


def _fit_block(template: Estimator, pool: Pool, x_test: np.ndarray, block: Block) -> Predictions:
    rows, unseeded = [], _unseeded(template)
    with contextlib.ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        for index in np.flatnonzero(block.counted):
            own = Datasets._make(None if a is None else a[index] for a in block.datasets)
            x, y = pool.dataset(own)
            estimator = _seeded_copy(template, unseeded, np.asarray(block.seeds[index]))
            rows.append(_fit_one(estimator, np.array(x), np.array(y), x_test))
            if len(rows) == 1 and "sklearn" in sys.modules:  # its parameters have passed once
                checks_off = sys.modules["sklearn"].config_context(skip_parameter_validation=True)
                stack.enter_context(checks_off)
    every = np.zeros((len(block.counted), len(rows[0])))
    every[block.counted] = rows
    return Predictions(every[:, : len(x_test)], every[:, len(x_test) :])


def _fit_one(estimator: Estimator, x: np.ndarray, y: np.ndarray, x_test: np.ndarray) -> np.ndarray:
    """Predictions at the test points, then at the training points."""
    both = np.concatenate([x_test, x])
    estimator.fit(x.reshape(len(x), -1), y)
    result = np.asarray(estimator.predict(both.reshape(len(both), -1)))
    result = result[:, 0] if result.shape[1:] == (1,) else result
    check_predictions(result, len(both))
    return result


def _unseeded(estimator: Estimator) -> list[str]:
    """Each `random_state` that the user left open, at any depth."""
    if not hasattr(estimator, "get_params"):
        return ["random_state"] if getattr(estimator, "random_state", 0) is None else []
    names = [name for name, value in estimator.get_params().items() if value is None]
    if type(estimator).__module__.startswith("sklearn."):
        # Left open, its own means NumPy's generator, which is far quicker to seed than to build.
        names = [name for name in names if name != "random_state"]
    return [name for name in names if name.rpartition("__")[2] == "random_state"]


def _seeded_copy(template: Estimator, unseeded: list[str], seed: np.ndarray) -> Estimator:
    np.random.seed(seed[0])  # noqa: NPY002
    estimator = copy.deepcopy(template)
    seeds = {name: (int(seed[1]) + k) % 2**31 for k, name in enumerate(unseeded)}
    if seeds and hasattr(estimator, "set_params"):
        estimator.set_params(**seeds)
    elif seeds:
        vars(estimator).update(seeds)
    return estimator
