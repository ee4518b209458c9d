"""The arguments of `sweep`, as a list of checked experiments."""

import itertools
import math
from collections.abc import Iterator
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxpoly._lab.experiment import Curve, Degrees, Design, Models, Setup, checked
from jaxpoly._runtime.checks import check_size

MAX_COMBINATIONS = 200


class Options(TypedDict, total=False):
    """The arguments of `bias_variance` that a sweep holds fixed."""

    models: Models | None
    domain: ArrayLike | None
    trials: int | None
    intercept: bool
    design: Design
    sampler: str
    test_x: ArrayLike | None
    seed: int
    dtype: DTypeLike | None


def combinations(
    target: Curve,
    degrees: Degrees,
    points: object,
    ridge: object,
    noise: object,
    **options: Unpack[Options],
) -> list[Setup]:
    """One experiment for each number of points, ridge and noise. Each may be one or a list."""
    counts = _listed("points", points)
    lists = counts, _listed("ridge", ridge), _listed("noise", noise)
    check_size(
        "the number of combinations in a sweep", math.prod(map(len, lists)), MAX_COMBINATIONS
    )
    if isinstance(degrees, Iterator):
        degrees = _listed("degrees", degrees)  # an iterator would serve one combination alone
    setups = [
        checked(target, degrees, points=count, ridge=penalty, noise=sd, **options)
        for count, penalty, sd in itertools.product(*lists)
    ]
    given = setups[0].design is not None and not isinstance(options.get("design"), str)
    if given and len(counts) > 1:
        raise ValueError("an array design has its own number of points, so they cannot be swept")
    return setups


def _listed(name: str, value: object) -> list:
    if isinstance(value, str) or callable(value) or not np.iterable(value):
        return [value]
    if not (listed := list(itertools.islice(value, MAX_COMBINATIONS + 1))):
        raise ValueError(f"{name} must hold at least one value")
    return listed
