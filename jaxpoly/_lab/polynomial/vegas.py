"""A VEGAS map: a smooth, increasing map of [−1, 1] that moves points to where the errors are.

Each point t becomes g(t), and the dataset's weight is the Jacobian ∏ᵢ g′(tᵢ). One map serves all
the points, since their order does not matter. It is learnt from the datasets of a pilot run.

G. P. Lepage (1978), A new algorithm for adaptive multidimensional integration.
"""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.polynomial import polynomial

from jaxpoly._runtime.layout import barrier
from jaxpoly._types import Array

BINS = 64
DEGREE = 12
# A new map mostly follows the errors. Some of the old one steadies the estimate, and the rest is
# uniform, so that no region is starved.
FROM_ERRORS, FROM_OLD = 0.7, 0.14
DAMPED_MEAN_SQUARE = 2.5  # of the weights of a damped map, at most

_EDGES = np.linspace(-1, 1, BINS + 1)
_KNOTS = np.linspace(-1, 1, DEGREE + 1)
_AT_EDGES = polynomial.polyvander(_EDGES, DEGREE)


class Map(NamedTuple):
    """g and g′, in rising powers of t."""

    value: Array
    slope: Array


def apply(g: Map, t: Array) -> tuple[Array, Array]:
    """The mapped points of one dataset, and its weight."""
    value, slope = (functools.reduce(lambda p, c: p * t + c, jnp.unstack(a)[::-1]) for a in g)
    jacobian = lax.reduce(barrier(slope), np.ones((), t.dtype), lax.mul, [0])
    return jnp.clip(value, -1, 1), jacobian


def through(quantiles: np.ndarray = _KNOTS) -> Map:
    """The Bernstein polynomial of `DEGREE + 1` quantiles. By default it is the identity."""
    return Map(*(_bernstein() @ quantiles))


def improved(g: Map, t: np.ndarray, errors: np.ndarray) -> Map:
    """A map under which the density of points follows their datasets' errors.

    Args:
        g: the map that was used.
        t: `(points, datasets)`, before the map.
        errors: `(degrees, datasets)`, times the weights.
    """
    # Each degree gets an equal say, or the one with the largest errors would be served alone.
    totals = errors.sum(1, keepdims=True)
    score = (errors / np.where(totals > 0, totals, 1)).sum(0)
    if not score.sum() > 0:
        return g
    drawn, wanted = np.ones(BINS), np.zeros(BINS)
    for bins in (t * (BINS / 2 - 1e-3) + BINS / 2).astype(np.intp):
        drawn += np.bincount(bins, minlength=BINS)
        wanted += np.bincount(bins, score, BINS)
    drawn, wanted = (np.concatenate([[0], np.cumsum(a)]) / a.sum() for a in (drawn, wanted))
    edges = _AT_EDGES @ g.value
    uniform = (1 - FROM_ERRORS - FROM_OLD) * (edges + 1) / 2
    cdf = FROM_ERRORS * wanted + FROM_OLD * drawn + uniform
    quantiles = np.interp(np.interp(_KNOTS, _EDGES, drawn), cdf, edges)
    # Rounded, so that the pilot's last bits, which differ between devices, move no later point.
    return through(quantiles.round(6))


def damped(g: Map, points: int) -> Map:
    """Pull a map toward the identity, since a product of many slopes soon varies wildly."""
    variance = np.var(polynomial.polyval((_EDGES[1:] + _EDGES[:-1]) / 2, g.slope))
    allowed = DAMPED_MEAN_SQUARE ** (1 / points) - 1
    strength = math.sqrt(allowed / variance) if variance > allowed else 1
    return Map(*(strength * np.array(g) + (1 - strength) * np.array(through())))


@functools.cache
def _bernstein() -> np.ndarray:
    """Takes quantiles to the coefficients of the map and of its slope, which stay small."""
    ends = [[-1] * k + [1] * (DEGREE - k) for k in range(DEGREE + 1)]
    terms = [
        math.comb(DEGREE, k) * (-1) ** (DEGREE - k) * polynomial.polyfromroots(roots)
        for k, roots in enumerate(ends)
    ]
    coef = np.transpose(terms) / 2**DEGREE
    return np.stack([coef, np.vstack([polynomial.polyder(coef), np.zeros(DEGREE + 1)])])
