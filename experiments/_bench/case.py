"""One row of the benchmark, and the data that most rows use."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Makes its data, and returns the call to time. Each side runs in a process of its own.
type Side = Callable[[], Callable[[], object]]


class Case(NamedTuple):
    work: str
    ours: Side
    peer_name: str
    peer: Side
    peer_share: float = 1.0  # a slow peer does this share of the work, and its time is scaled up


def side(function: Callable, *args: object, on: Callable = tuple, **options: object) -> Side:
    """`function(*on(), *args, **options)`, where `on` makes the data and is not timed."""
    return lambda: functools.partial(function, *on(), *args, **options)


def data(*shape: int, gaps: float = 0.0, one_x: bool = False) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, shape[-1:] if one_x else shape)
    y = np.exp(x) + 0.1 * rng.normal(size=shape)
    y[rng.random(shape) < gaps] = np.nan
    return x, y
