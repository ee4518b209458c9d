"""Short runs before the real one, to learn where the datasets that matter lie."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.measure import Measure
from jaxpoly._lab.tuned import devices
from jaxpoly._lab.tuned.kernel import SAMPLE, Numbers, Plan, Sample
from jaxpoly._lab.tuned.sampling import WINDOW_SHARE, WINDOWS, Draws, fresh_draws
from jaxpoly._types import Array

ROUNDS = 3
FEW = 6  # up to this many exact points, the warp alone finds the clusters, and more precisely
BINS = 64
WARP_DEGREE = 12

_EDGES = np.linspace(-1, 1, BINS + 1)
_KNOTS = np.linspace(-1, 1, WARP_DEGREE + 1)


class Tuned(NamedTuple):
    numbers: Numbers
    draws: Draws
    median_mse: np.ndarray  # less the noise's own variance
    median_error: np.ndarray  # about the new centre


def tune(setup: Setup, measure: Measure, plan: Plan, numbers: Numbers, finite: np.ndarray) -> Tuned:
    """Choose the centre and the distribution for the real run, whose draws are all new."""
    rng = np.random.default_rng(setup.seed)

    def redrawn(draws: Draws) -> Draws:
        return fresh_draws(rng, setup.points, draws, setup.dtype)

    adaptive = setup.sampler == "adaptive"
    widths = _window_widths(setup, finite) if adaptive else None
    draws = redrawn(Draws(None, None, None, _warp(_KNOTS) if adaptive else None, widths, 0.0))
    seen = devices.sample(plan, numbers, draws)
    shift, median_mse, median_error = _typical(seen, measure)
    numbers = numbers._replace(
        centre=(numbers.centre + shift).astype(setup.dtype),
        # Where the noise makes the variance infinite, the run is for the bias alone.
        noise=None if numbers.noise is None else numbers.noise * finite,
    )
    draws = draws._replace(share=0.0 if widths is None else WINDOW_SHARE)
    for index in range(ROUNDS if adaptive else 0):
        if index or widths is not None or setup.noise:  # otherwise the first sample serves again
            draws = redrawn(draws)
            seen = devices.sample(plan, numbers, draws)
        warp = _better_warp(draws.warp, seen)
        draws = draws._replace(warp=warp if widths is None else _tamed(warp, setup.points))
    return Tuned(numbers, redrawn(draws), median_mse, median_error)


def _typical(seen: Sample, measure: Measure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From unweighted datasets: the mean fit of the better half, and the two medians."""

    def median(values: np.ndarray) -> np.ndarray:
        return np.partition(values, SAMPLE // 2)[:, SAMPLE // 2]

    def plus_slope(slope: np.ndarray) -> np.ndarray:
        return error + np.einsum("dn,dnk->dk", slope, deviation)

    deviation = np.where(seen.kept[:, None], seen.deviation, 0)
    error = np.where(seen.kept, seen.error, np.inf)
    better = seen.kept & (error <= median(error)[:, None])
    shift = np.einsum("dnk,dk->dn", deviation, better / np.maximum(better.sum(1, keepdims=True), 1))
    about_shift = median(plus_slope(-2 * shift * measure.weights)) + shift**2 @ measure.weights
    return shift, measure.error + median(plus_slope(measure.slope)), about_shift


def _window_widths(setup: Setup, finite: np.ndarray) -> np.ndarray | None:
    """Windows down to the narrowest that matters, or None where the warp does better alone."""
    n, degree = setup.points, max(np.array(setup.degrees)[finite], default=0)
    if not degree or n == 1 or (not setup.noise and n <= FEW):
        return None
    # A window of width e⁻ˢ adds a share of the variance that peaks, then falls as e⁻ˢᵖᵃʳᵉ·ˢ.
    spare = n - 1 - 2 * degree
    depth = min(-math.log(1 - (2 * degree / n) ** 2) + 7 / spare, 6) if spare > 0 else 4
    return np.exp(-depth * np.arange(1, WINDOWS + 1) / WINDOWS)


def _better_warp(warp: Array, seen: Sample) -> np.ndarray:
    """Move the points' distribution toward that of the points that carry the error."""
    score = np.where(seen.kept, seen.error, 0) * seen.weight.astype(float)
    # Each degree gets an equal say, or the one with the largest errors would be served alone.
    score = (score / np.maximum(score.sum(1, keepdims=True), 1e-300)).sum(0)
    if not score.sum() > 0:
        return warp
    bins = np.minimum(((seen.unwarped + 1) * (BINS / 2)).astype(np.intp), BINS - 1).ravel()
    drawn = np.bincount(bins, minlength=BINS) + 1.0
    wanted = np.bincount(bins, np.tile(score, len(seen.unwarped)), BINS)
    drawn, wanted = (np.concatenate([[0], np.cumsum(a)]) / a.sum() for a in (drawn, wanted))
    edges = chebyshev.chebval(_EDGES, warp[0])
    # Some of the old distribution steadies the estimate, and some uniform starves no region.
    mixture = 0.64 * wanted + 0.2 * drawn + 0.16 * (edges + 1) / 2
    return _warp(np.interp(np.interp(_KNOTS, _EDGES, drawn), mixture, edges))


def _tamed(warp: np.ndarray, points: int) -> np.ndarray:
    """Pull a warp toward none, so that it cannot starve the windows' datasets."""
    unevenness = np.var(chebyshev.chebval((_EDGES[1:] + _EDGES[:-1]) / 2, warp[1]))
    allowed = 2.5 ** (1 / points) - 1  # a dataset's weight then has a mean square of 2.5
    strength = math.sqrt(allowed / unevenness) if unevenness > allowed else 1
    return strength * warp + (1 - strength) * _warp(_KNOTS)


def _warp(quantiles: np.ndarray) -> np.ndarray:
    """The Bernstein polynomial of some quantiles, which is smooth and increasing, and its slope."""
    return _bernstein() @ quantiles


@functools.cache
def _bernstein() -> np.ndarray:
    k = np.arange(WARP_DEGREE + 1)
    choose = [math.comb(WARP_DEGREE, j) / 2**WARP_DEGREE for j in k]
    t = chebyshev.chebpts1(WARP_DEGREE + 1)
    coef = chebyshev.chebfit(
        t, choose * (1 + t[:, None]) ** k * (1 - t[:, None]) ** k[::-1], WARP_DEGREE
    )
    return np.stack([coef, np.vstack([chebyshev.chebder(coef), 0 * k])])
