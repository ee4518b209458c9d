"""Objects with `fit` and `predict`: copied, seeded and run in processes. None need be sklearn's."""

import contextlib
import copy
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import joblib

from jaxpoly._lab.general.block import Block, Predictions
from jaxpoly._lab.general.frames import is_frame, take_rows
from jaxpoly._lab.general.models import Estimator, check_predictions
from jaxpoly._lab.general.sources import Datasets, Pool
from jaxpoly._runtime.threads import cores

STOPS_EARLY_FROM = 10_001  # rows, at which scikit-learn's early_stopping="auto" turns on
NO_REGRESSOR = "it is a classifier or the like, whose labels have no squared error: use a regressor"


def unfitted(estimator: Estimator) -> Estimator:
    """A copy that remembers no earlier fit, where scikit-learn can tell what that means."""
    kind = getattr(estimator, "_estimator_type", None)
    with contextlib.suppress(AttributeError):
        kind = estimator.__sklearn_tags__().estimator_type  # type: ignore[attr-defined]
    if kind in ("classifier", "clusterer", "outlier_detector"):
        raise ValueError(NO_REGRESSOR)
    if hasattr(estimator, "get_params") and "sklearn.base" in sys.modules:
        return sys.modules["sklearn.base"].clone(estimator)
    return copy.deepcopy(estimator)


def refuse_own_validation(model: Any, rows: int) -> None:
    """A resample repeats rows, so a model that holds some out would test on rows that it knows."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    for name, value in settings.items():
        setting = name.rpartition("__")[2]
        if setting == "early_stopping":
            validates = rows >= STOPS_EARLY_FROM if value == "auto" else bool(value)
        elif setting == "n_iter_no_change":  # which alone turns it on in gradient boosting
            validates = value and name.replace(setting, "early_stopping") not in settings
        else:
            validates = setting == "cv" and not (isinstance(value, str) and value == "prefit")
        if validates:
            raise ValueError(
                f"with {name}={value!r} it validates itself, and the repeated rows of a resample "
                "would leak into that and favour overfitting. Tune it on the data first, and pass "
                "a model with those settings fixed, such as a search's best_estimator_"
            )


def predictions(
    estimator: Estimator, pool: Pool, x_test: np.ndarray, blocks: list[Block], parallel: bool
) -> Iterator[Predictions]:
    """For each block in turn. Small fits hold the GIL, so threads would not help."""
    config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else {}
    if not parallel or len(blocks) == 1:
        return (_fit_block(estimator, pool, x_test, block, config) for block in blocks)
    # The backend is named because seeding NumPy's own generator is safe only between processes.
    run = joblib.Parallel(cores(), "loky", return_as="generator", batch_size=1, pre_dispatch="all")
    fit_block = joblib.delayed(_fit_block)
    return run(fit_block(estimator, pool, x_test, block, config) for block in blocks)


def _fit_block(
    template: Estimator, pool: Pool, x_test: np.ndarray, block: Block, config: dict
) -> Predictions:
    """`config` is the caller's settings of scikit-learn, which a new process lacks."""
    rows, unseeded = [], _unseeded(template)
    with contextlib.ExitStack() as stack:
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        stack.callback(random.setstate, random.getstate())
        sklearn = sys.modules.get("sklearn") if config else None
        if sklearn:
            stack.enter_context(sklearn.config_context(**config))
        for index in np.flatnonzero(block.counted):
            own = Datasets._make(None if a is None else a[index] for a in block.datasets)
            estimator = _seeded_copy(template, unseeded, np.asarray(block.seeds[index]))
            rows.append(_fit_one(estimator, pool, own, x_test))
            if sklearn:  # its parameters have passed once
                sklearn.set_config(skip_parameter_validation=True)
    every = np.zeros((len(block.counted), len(rows[0])))
    every[block.counted] = rows
    return Predictions(every[:, : len(x_test)], every[:, len(x_test) :])


def _fit_one(estimator: Estimator, pool: Pool, own: Datasets, x_test: np.ndarray) -> np.ndarray:
    """Predictions at the test points, then at the training points. It gets copies of the data."""
    if is_frame(pool.x):
        picks = np.asarray(own.picks)
        x, y = take_rows(pool.x, picks), np.asarray(pool.y)[picks]
        asked = [take_rows(x_test, np.arange(len(x_test))), take_rows(pool.x, picks)]
    else:
        x, y = (np.array(a) for a in pool.dataset(own))
        x = x.reshape(len(x), -1)
        asked = [np.concatenate([x_test.reshape(len(x_test), -1), x])]
    estimator.fit(x, y)
    if getattr(estimator, "classes_", None) is not None:
        raise ValueError(NO_REGRESSOR)
    return np.concatenate([_predict(estimator, points) for points in asked])


def _predict(estimator: Estimator, x: np.ndarray) -> np.ndarray:
    result = np.asarray(estimator.predict(x))
    result = result[:, 0] if result.shape[1:] == (1,) else result
    check_predictions(result, len(x))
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
    random.seed(int(seed[0]))
    copies: dict[int, object] = {}
    estimator = copy.deepcopy(template, copies)
    # A generator that it holds would otherwise start each dataset from the same state.
    for k, part in enumerate(copies.values()):
        if isinstance(part, np.random.BitGenerator):
            part.state = type(part)([*seed, k]).state
        elif isinstance(part, np.random.RandomState | random.Random):
            part.seed((int(seed[1]) + k) % 2**32)
    seeds = {name: (int(seed[1]) + k) % 2**31 for k, name in enumerate(unseeded)}
    if seeds and hasattr(estimator, "set_params"):
        estimator.set_params(**seeds)
    elif seeds:
        vars(estimator).update(seeds)
    return estimator
