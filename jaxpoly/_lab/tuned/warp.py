"""Learn a smooth map of the interval that moves points toward where the errors are.

As in VEGAS (Lepage, A new algorithm for adaptive multidimensional integration, 1978), but with one
map for all the points, since their order does not matter.
"""

import functools
import math

import numpy as np
from numpy.polynomial import polynomial

from jaxpoly._lab.tuned.sampling import Warp

BINS = 64
DEGREE = 12
# The new distribution is mostly that of the errors. Some of the old one steadies the estimate, and
# the rest is uniform, so that no region is starved.
WANTED_SHARE, OLD_SHARE = 0.7, 0.14
TAME_SQUARE = 2.5  # the most that a tamed warp multiplies the mean square of a weight by

_EDGES = np.linspace(-1, 1, BINS + 1)
_KNOTS = np.linspace(-1, 1, DEGREE + 1)
_AT_EDGES = polynomial.polyvander(_EDGES, DEGREE)


def through(quantiles: np.ndarray = _KNOTS) -> Warp:
    """The Bernstein polynomial of `DEGREE + 1` quantiles, which is smooth and increasing."""
    return Warp(*(_bernstein() @ quantiles))


def improved(warp: Warp, unwarped: np.ndarray, errors: np.ndarray) -> Warp:
    """From datasets `(points, datasets)` drawn with `warp`, and each degree's weighted errors."""
    # Each degree gets an equal say, or the one with the largest errors would be served alone.
    totals = errors.sum(1, keepdims=True)
    score = (errors / np.where(totals > 0, totals, 1)).sum(0)
    if not score.sum() > 0:
        return warp
    drawn, wanted = np.ones(BINS), np.zeros(BINS)
    for bins in (unwarped * (BINS / 2 - 1e-3) + BINS / 2).astype(np.intp):
        drawn += np.bincount(bins, minlength=BINS)
        wanted += np.bincount(bins, score, BINS)
    drawn, wanted = (np.concatenate([[0], np.cumsum(a)]) / a.sum() for a in (drawn, wanted))
    edges = _AT_EDGES @ warp.value
    uniform = (1 - WANTED_SHARE - OLD_SHARE) * (edges + 1) / 2
    mixture = WANTED_SHARE * wanted + OLD_SHARE * drawn + uniform
    quantiles = np.interp(np.interp(_KNOTS, _EDGES, drawn), mixture, edges)
    # Rounded, so that the pilot's last bits, which differ between devices, move no later point.
    return through(quantiles.round(6))


def tamed(warp: Warp, points: int) -> Warp:
    """Pull a warp toward none, since a weight is a product over the points and soon runs wild."""
    unevenness = np.var(polynomial.polyval((_EDGES[1:] + _EDGES[:-1]) / 2, warp.slope))
    allowed = TAME_SQUARE ** (1 / points) - 1
    strength = math.sqrt(allowed / unevenness) if unevenness > allowed else 1
    return Warp(*(strength * np.array(warp) + (1 - strength) * np.array(through())))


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
