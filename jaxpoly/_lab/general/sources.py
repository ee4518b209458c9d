"""Where datasets come from: a known curve, or the rows of real data.

They are drawn by NumPy, which is faster at it than XLA on a CPU, and gives every kind of model on
every device the same ones.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.general import averaging
from jaxpoly._lab.general.frames import Frame
from jaxpoly._lab.noise import noise_at
from jaxpoly._lab.quadrature import over_points
from jaxpoly._lab.tally import Truth
from jaxpoly._lab.target import values
from jaxpoly._types import Array


class Datasets(NamedTuple):
    """What differs between datasets, each `(datasets, points)`. The rest is None."""

    x: Array | None = None
    y: Array | None = None
    picks: Array | None = None  # rows of the pool


class Pool(NamedTuple):
    """What all datasets share: a fixed design's x, or the real data."""

    x: Array | None = None
    y: Array | None = None

    def dataset(self, own: Datasets) -> tuple[Array, Array]:
        """The x and y of one dataset."""
        x = self.x if own.x is None else own.x
        y = self.y if own.y is None else own.y
        assert x is not None and y is not None
        return (x, y) if own.picks is None else (x[own.picks], y[own.picks])


class Source(NamedTuple):
    draw: Callable[[np.random.Generator, int], Datasets]  # this many
    pool: Pool
    shape: tuple[int, ...]  # of one dataset's x
    span: tuple[float, float]  # its range
    truth: Truth
    left_out: bool = False  # whether each fit is tested only on the rows that it did not see
    frames: tuple[Frame, Frame] | None = None  # the pool's x and the test x, if given as such


def simulated(setup: Setup) -> Source:
    target = functools.partial(values, setup.target)
    noise_sd = functools.partial(noise_at, setup.noise_curve, setup.noise)

    def draw(rng: np.random.Generator, count: int) -> Datasets:
        shape = count, setup.points
        if setup.design is not None:
            x = setup.design[None]
        elif setup.distribution is not None:
            x = setup.distribution.draw(rng, shape)
        else:
            x = rng.uniform(*setup.domain, shape)
        y, sd = (curve(x.ravel()).reshape(x.shape) for curve in (target, noise_sd))
        if setup.sigma is not None:
            sd = np.multiply(setup.sigma.scale, setup.sigma.at(np, x))
        y = y + sd * rng.standard_normal(shape) if sd.any() else np.broadcast_to(y, shape)
        return Datasets(x if setup.design is None else None, y)

    curves = [target] if setup.noise_curve is None else [target, noise_sd]
    if setup.test_x is not None:
        rule = over_points(setup.test_x)
    elif setup.distribution is not None:
        rule = averaging.over_distribution(curves, setup.domain, setup.distribution)
    else:
        rule = averaging.over_domain(curves, setup.domain, setup.design)
    noise = setup.noise**2 if setup.noise_curve is None else noise_sd(rule.x) ** 2 @ rule.weights
    truth = Truth(rule, target(rule.x), float(noise), setup.unit)
    span = setup.domain if setup.design is None else (setup.design.min(), setup.design.max())
    return Source(draw, Pool(setup.design), (setup.points,), span, truth)


def resampled(x: np.ndarray, y: np.ndarray, test: tuple[np.ndarray, np.ndarray] | None) -> Source:
    def draw(rng: np.random.Generator, count: int) -> Datasets:
        return Datasets(picks=rng.integers(len(y), size=(count, len(y)), dtype=np.int32))

    test_x, test_y = (x, y) if test is None else test
    unit = float(max(np.abs(y).max(), np.abs(test_y).max())) or 1.0
    truth = Truth(over_points(test_x), test_y, 0.0, unit)
    return Source(draw, Pool(x, y), x.shape, (x.min(), x.max()), truth, left_out=test is None)
