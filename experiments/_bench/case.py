"""One row of the benchmark, and the data that most rows use."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    work: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    peer_share: float = 1.0  # a slow peer does this share of the work, and its time is scaled up


def data(*shape: int, gaps: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, shape)
    y = np.exp(x) + 0.1 * rng.normal(size=shape)
    y[rng.random(shape) < gaps] = np.nan
    return x, y
