"""Replace a long series by a short one that has the same least-squares fit.

Solving a block of points at degree d gives a tridiagonal matrix whose eigenvalues are d + 1 Gauss
nodes. With their Gauss weights, and the block's own fit as y, they have the same normal equations
as the block, up to degree d. So a long series is a batch of blocks, which fit a cache and use every
core, and then one short series.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoly._batch import LENGTHS, map_rows, pad_points
from jaxpoly._precision import Abscissa, Array
from jaxpoly._series import Model, Series, factor, is_present
from jaxpoly._solver import stacked

BLOCK = 4096


class Condensed(NamedTuple):
    series: Series
    misfit: float = 0.0  # the root of the χ² that the short series no longer shows


def condense(series: Series, degree: int, *, with_misfit: bool) -> Condensed:
    """Shorten one NumPy series as far as is useful. Blocks that resist are kept as they are."""
    misfit = 0.0
    while (points := len(series.y)) > LENGTHS[-1]:
        if np.isnan(series.x.high.max() + series.y.max()) or series.sigma is not None:
            present = is_present(np, series)
            series = series if present.all() else _take(series, present)
        series, lost = _condense_once(series, degree, with_misfit)
        misfit = np.hypot(misfit, lost)
        if len(series.y) <= LENGTHS[-1]:  # one length, whatever was left, so one compilation
            series = pad_points(series, np.nan, LENGTHS[-1])
        elif len(series.y) > points // 2:
            break
    return Condensed(series, misfit)


def _condense_once(series: Series, degree: int, with_misfit: bool) -> Condensed:
    count = len(series.y) // BLOCK
    blocks = jax.tree.map(lambda a: a[: count * BLOCK].reshape(count, BLOCK), series)
    static = Model(degree, complete=True, quick=True), with_misfit
    kept = (jax.tree.map(lambda _: True, blocks),)
    ok, summary = map_rows(np, _summarise, static, (blocks,), kept, count)
    frame, steps, amounts, unit, misfit = _take(summary, ok)

    size = np.arange(degree + 1)
    jacobi = np.zeros((ok.sum(), degree + 1, degree + 1))
    jacobi[:, size, size] = steps.alpha
    jacobi[:, size[1:], size[:-1]] = np.sqrt(steps.beta[:, 1:] / steps.gain[:, :-1])
    nodes, vectors = np.linalg.eigh(jacobi)
    roots = np.sqrt(steps.norm)
    root_weight = vectors[:, 0] * roots[:, :1]
    high, low, scale = (part[:, None] for part in frame)
    short = Series(
        Abscissa(high + 0 * nodes, low + scale * nodes),
        np.einsum("bk,bkj->bj", amounts * roots, vectors) / root_weight,
        unit[:, None] / np.abs(root_weight),
    )
    parts = [short, _take(blocks, ~ok), _take(series, slice(count * BLOCK, None))]
    joined = jax.tree.map(lambda *arrays: np.concatenate(arrays, axis=None), *map(_filled, parts))
    return Condensed(joined, float(np.hypot.reduce(misfit, initial=0)))


def _summarise(model: Model, with_misfit: bool, block: Series) -> tuple[Array, Any]:
    solved = factor(model, block, None)
    steps, amounts = solved.solution[:2]
    misfit = solved.misfit / solved.unit if with_misfit else 0.0
    return solved.ok, (solved.frame, stacked(steps), stacked(amounts), solved.unit, misfit)


def _take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda array: array[index], tree)


def _filled(series: Series) -> Series:
    (high, low), y, sigma = series
    low = np.zeros_like(y) if low is None else low
    return Series(Abscissa(high, low), y, np.ones_like(y) if sigma is None else sigma)
