"""`sweep`: one experiment at every combination of some settings."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Unpack

import numpy as np

from jaxpoly._lab.decompose import decompose
from jaxpoly._lab.experiment import DEGREES, Curve, Degrees, Options, Setup, checked
from jaxpoly._lab.general.engine import Progress
from jaxpoly._lab.result import Sweep
from jaxpoly._runtime.checks import check_size

MAX_COMBINATIONS = 200


def sweep(
    target: Curve = "1/(1+x)",
    degrees: Degrees = DEGREES,
    *,
    points: int | Iterable[int] = 5,
    ridge: float | Iterable[float] = 0.0,
    noise: Curve | Iterable[Curve] | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """`bias_variance` at every combination of `points`, `ridge` and `noise`, each one or a list.

    The result is a sequence of `Decomposition`s that prints as one table. Noise changes fastest
    along it, then ridge. Every combination is checked before any is run.

    >>> results = sweep("x", 1, design="grid", points=[5, 20], noise=[0.1, 0.2])
    >>> [round(row["variance"], 4) for row in results.rows()]
    [0.0033, 0.0133, 0.001, 0.0038]
    """
    setups = combinations(target, degrees, points, ridge, noise, **options)
    return Sweep(tuple(decompose(setup, progress) for setup in setups))


def combinations(
    target: Curve,
    degrees: Degrees,
    points: object,
    ridge: object,
    noise: object,
    **options: Unpack[Options],
) -> list[Setup]:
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
