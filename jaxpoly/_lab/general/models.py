"""What may stand in `models=`, and the one error that any of them gives."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

from jaxpoly._lab.traced import UNTRACEABLE
from jaxpoly._types import Array

MAX_MODELS = 200

type Learner = Callable[[jax.Array, jax.Array, jax.Array, jax.Array], Array]  # key, x, y, x_test


@runtime_checkable
class Estimator(Protocol):
    """As in scikit-learn: x has a row for each point."""

    def fit(self, x: np.ndarray, y: np.ndarray, /) -> object: ...

    def predict(self, x: np.ndarray, /) -> np.ndarray: ...


class Model(NamedTuple):
    label: str
    learner: Learner | Estimator


def as_models(models: Mapping) -> tuple[Model, ...]:
    if not isinstance(models, Mapping) or not 0 < len(models) <= MAX_MODELS:
        raise ValueError(
            f"models must be a dict of 1 to {MAX_MODELS} learners by label, such as "
            "{'3 nearest': jp.learners.neighbours(3)}"
        )
    found = tuple(Model(str(label), learner) for label, learner in models.items())
    if len({model.label for model in found}) < len(found):
        raise ValueError("two of the models' labels read the same: give each its own")
    for label, learner in found:
        if isinstance(learner, type):
            raise ValueError(f"model {label!r} is a class: pass {learner.__name__}() instead")
        if not isinstance(learner, Estimator) and not callable(learner):
            raise ValueError(
                f"model {label!r} must be a function (key, x, y, x_test), or have fit and predict"
            )
    return found


def all_estimators(models: Sequence[Model]) -> bool:
    """Whether there are models, and all have `fit` and `predict`. Those run on the CPU."""
    return bool(models) and all(isinstance(model.learner, Estimator) for model in models)


@contextlib.contextmanager
def blaming(label: str) -> Iterator[None]:
    """Turn whatever a model raises into a `ValueError` that names it."""
    try:
        yield
    except UNTRACEABLE as error:
        raise ValueError(
            f"model {label!r} cannot be traced by JAX: write it with jax.numpy, and jnp.where for "
            "`if`, or give it fit and predict. Nor can it depend on an argument of jax.jit, "
            "jax.vmap or jax.grad"
        ) from error
    except Exception as error:
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"model {label!r} failed: {kind}{reason}") from error


def check_predictions(predictions: Array, count: int) -> None:
    if predictions.shape != (count,):
        raise ValueError(
            f"it must return one prediction for each test point, of shape ({count},), "
            f"not {predictions.shape}"
        )
    if predictions.dtype.kind not in "fiubV":  # V is bfloat16
        raise ValueError(f"its predictions must be real numbers, not {predictions.dtype}")
