"""A fixed design, computed on the host from a single fit.

The fit of each degree is a partial sum of z·rows, where the rows are the solver's orthonormal
polynomials. The z are linear in y, so the noise gives them a known covariance.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.findings import Findings
from jaxpoly._lab.measure import Measure, mean_noise, measure, pieces
from jaxpoly._lab.noise import noise_at
from jaxpoly._lab.target import survey, values
from jaxpoly._solver.orthonormal import values_at
from jaxpoly._solver.points import Series
from jaxpoly._solver.summary import summarise

NOISY_DATASETS = 2**16  # behind the median, which leaves it an error of 1% at most
ONLY_ROUNDING = 1e-12  # of the height: a smaller miss is none, if the model holds the target


class Solved(NamedTuple):
    """y is in the measure's unit."""

    rows_at: Callable[[np.ndarray], np.ndarray]  # x -> (rows, x)
    z: np.ndarray  # without the noise
    weights: np.ndarray | float  # of the points, under which the rows are orthonormal


class Misses(NamedTuple):
    """Weighted sums over some x, where a miss is the fit without noise, less the truth."""

    squares: np.ndarray  # (degrees,): miss²
    overlaps: np.ndarray  # (degrees, rows): miss·row
    gram: np.ndarray  # (rows, rows): row·row


def exactly(setup: Setup, design: np.ndarray) -> Findings:
    """Only the median and the sample curves depend on the seed."""
    nodes, counts, n = measure(setup), setup.counts, len(design)
    unit, y = nodes.unit, values(setup.target, design) / nodes.unit
    sigma, sd = None, noise_at(setup.noise_curve, setup.noise, design) / unit
    if setup.sigma is not None:
        sigma = setup.sigma.at(np, design)
        sd = setup.sigma.scale * sigma / unit
    solved = _solve(
        setup, Series(design, y, sigma, np.array([setup.ridge]) if setup.ridge else None)
    )
    trained = _misses(solved, counts, design, y, np.ones(n))
    cov = _gram(solved, design, (solved.weights * sd) ** 2)
    if setup.test_x is None:
        seen = survey(setup.target, *setup.domain)
        tested = _misses(solved, counts, seen.x, seen.y / unit, seen.weights)
    else:
        equal = np.full(len(nodes.x), 1 / len(nodes.x))
        tested = _misses(solved, counts, nodes.x, nodes.truth / unit, equal)

    def trace(matrix: np.ndarray) -> np.ndarray:
        """Of each degree's part of `cov @ matrix`."""
        return np.array([np.sum(cov[:k, :k] * matrix[:k, :k]) for k in counts])

    def unless_rounding(squares: np.ndarray) -> np.ndarray:
        return np.where(nodes.exact & (squares < ONLY_ROUNDING**2), 0, squares)

    bias2, variance = unless_rounding(tested.squares), trace(tested.gram)
    followed = np.diag(cov if sigma is None else _gram(solved, design, solved.weights * sd**2))
    noise_left = sd @ sd + trace(trained.gram) - 2 * np.r_[0, followed.cumsum()][counts]
    training = unless_rounding(trained.squares / n) + np.maximum(noise_left, 0) / n
    training[(counts >= n) & (not setup.ridge)] = 0
    jolts = _jolts(cov, NOISY_DATASETS if cov.any() else nodes.sample_size, setup.seed)
    median = bias2 + [_median_rise(tested, row, jolts[:k]) for row, k in enumerate(counts)]

    mean_curve, variance_curve, sample_curves = _curves(solved, counts, nodes, cov, jolts)
    noise, zeros = np.full(len(counts), mean_noise(setup)), np.zeros(len(counts))
    return Findings(
        bias2=bias2 * unit**2,
        bias2_se=zeros.copy(),
        variance=variance * unit**2,
        variance_se=zeros.copy(),
        noise=noise,
        mse=(bias2 + variance) * unit**2 + noise,
        mse_se=zeros.copy(),
        median_mse=median * unit**2 + noise,
        train_mse=training * unit**2,
        train_mse_se=zeros.copy(),
        dropped=zeros.astype(int),
        status=np.full(len(counts), "exact"),
        points_needed=zeros.astype(int),
        x=nodes.x,
        truth=nodes.truth,
        mean_curve=mean_curve,
        bias2_curve=(mean_curve - nodes.truth) ** 2,
        variance_curve=variance_curve,
        sample_curves=sample_curves,
        device="cpu",
    )


def _solve(setup: Setup, series: Series) -> Solved:
    lowest = 0 if setup.intercept else 1
    powers = tuple(range(lowest, max(*setup.degrees, lowest) + 1))
    with np.errstate(all="ignore"):
        fit = summarise(powers, robust=False, refine=False, series=series)
    if not fit.ok and setup.counts.any():
        raise ValueError("the design's x are too close together for this degree: set a ridge")
    weights = 1.0 if series.sigma is None else np.asarray(fit.unit / series.sigma) ** 2

    def rows_at(x: np.ndarray) -> np.ndarray:
        return values_at(fit.basis, fit.in_newton, x - fit.origin, np.ones(len(x)))

    return Solved(rows_at, np.asarray(fit.z), weights)


def _in_pieces(solved: Solved, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    return ((piece, solved.rows_at(x[piece])) for piece in pieces(len(x)))


def _gram(solved: Solved, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    terms = [(rows * weights[piece]) @ rows.T for piece, rows in _in_pieces(solved, x)]
    return np.sum(terms, 0)


def _misses(
    solved: Solved, counts: np.ndarray, x: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> Misses:
    parts = []
    for piece, rows in _in_pieces(solved, x):
        miss = np.stack([solved.z[:k] @ rows[:k] for k in counts]) - truth[piece]
        weighted = (rows * weights[piece]).T
        parts.append(Misses(miss**2 @ weights[piece], miss @ weighted, rows @ weighted))
    return Misses._make(np.sum(field, 0) for field in zip(*parts, strict=True))


def _jolts(cov: np.ndarray, datasets: int, seed: int) -> np.ndarray:
    """What the noise adds to z, as `(rows, datasets)`."""
    variances, axes = np.linalg.eigh(cov)
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
    return root @ np.random.default_rng(seed).standard_normal((len(cov), datasets))


def _median_rise(tested: Misses, row: int, jolts: np.ndarray) -> float:
    """The median of what some jolts add to one degree's mean squared miss."""
    k = len(jolts)
    rises = 2 * tested.overlaps[row, :k] @ jolts + np.sum(tested.gram[:k, :k] @ jolts * jolts, 0)
    return float(np.median(rises))


def _curves(
    solved: Solved, counts: np.ndarray, nodes: Measure, cov: np.ndarray, jolts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the variance and some single fits at each x, in the units of y."""
    noisy = solved.z + jolts[:, : nodes.sample_size].T
    mean, variance = (np.empty((len(counts), len(nodes.x))) for _ in range(2))
    samples = np.empty((len(counts), len(noisy), len(nodes.x)))
    twice_below = np.tril(cov) + np.tril(cov, -1)
    for piece, rows in _in_pieces(solved, nodes.x):
        rows *= nodes.unit
        terms = rows * (twice_below @ rows)  # what each row adds to the variance
        for row, k in enumerate(counts):
            mean[row, piece] = solved.z[:k] @ rows[:k]
            variance[row, piece] = np.maximum(terms[:k].sum(0), 0)
            samples[row, :, piece] = noisy[:, :k] @ rows[:k]
    return mean, variance, samples
