"""Shorten one long NumPy series. Its blocks form a batch, which fits a cache on every core."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from jaxpoly._runtime import numpy_ops, routes
from jaxpoly._runtime.compiling import Tree
from jaxpoly._runtime.routes import LONGEST_WHOLE
from jaxpoly._runtime.rows import from_rows
from jaxpoly._solver.condense import gauss_points, solve_block
from jaxpoly._solver.factor import Model
from jaxpoly._solver.points import Series, is_present
from jaxpoly._types import Array

BLOCK = 4096

_KERNELS = {wanted: functools.partial(solve_block, wanted) for wanted in (False, True)}


class Condensed(NamedTuple):
    """A series with the same fit, and what it no longer shows of the whole."""

    series: Series
    misfit: float = 0.0  # the root of the lost χ²
    points: int = 0  # how many fewer it has
    least: float = np.inf  # x
    greatest: float = -np.inf


def condensed(series: Series, degree: int, *, with_misfit: bool) -> Condensed:
    """Shorten as far as is useful. Blocks that the recurrence fails on are kept as they are."""
    so_far = Condensed(series._replace(ridge=None))
    while (length := len(so_far.series.y)) > LONGEST_WHOLE:
        so_far = _once_more(so_far, degree, with_misfit)
        if len(so_far.series.y) > length // 2:
            break
    if not len(so_far.series.y):  # it was all gaps, and one stands for them
        so_far = Condensed(_take(series._replace(ridge=None), slice(1)))
    return so_far._replace(series=so_far.series._replace(ridge=series.ridge))


def _once_more(so_far: Condensed, degree: int, with_misfit: bool) -> Condensed:
    series, count = so_far.series, len(so_far.series.y) // BLOCK
    rows = jax.tree.map(lambda a: a[: count * BLOCK].reshape(count, BLOCK), series)
    problem = routes.Problem(numpy_ops, Model(degree), rows, (count,))
    ladder = [attempt for attempt in routes.attempts(problem) if not attempt.passes]
    blocks = routes.settle(_KERNELS[with_misfit], problem.model, ladder, rows, count)
    blocks = from_rows(np, blocks, (count,))
    failed, blocks = ~blocks.ok, _take(blocks, blocks.ok)
    with np.errstate(all="ignore"):
        short = gauss_points(blocks)
    kept = [_take(rows, failed), _take(series, slice(count * BLOCK, None))]
    parts = [short, *(_take(part, is_present(np, *part[:3])) for part in kept)]
    joined = jax.tree.map(lambda *arrays: np.concatenate(arrays), *map(_filled, parts))
    return Condensed(
        joined,
        np.hypot.reduce(blocks.misfit, initial=so_far.misfit),
        so_far.points + blocks.used.sum() - is_present(np, *short[:3]).sum(),
        blocks.frame.least.min(initial=so_far.least),
        blocks.frame.greatest.max(initial=so_far.greatest),
    )


def _take(tree: Tree, index: Array | slice) -> Tree:
    return jax.tree.map(lambda array: array[index], tree)


def _filled(series: Series) -> Series:
    zeros = np.zeros(len(series.y))
    defaults = {"sigma": zeros + 1, "x_low": zeros, "y_low": zeros}
    return series._replace(**{k: v for k, v in defaults.items() if getattr(series, k) is None})
