"""A fixed design, computed exactly from a single fit on the host.

The fit of each degree is a partial sum of z[k] · qₖ, for orthonormal polynomials qₖ. The z are
linear in y, so noise gives them a known covariance C, and the fit has the variance q(x)ᵀ C q(x).
"""

from typing import NamedTuple

import numpy as np

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.noise import noise_at
from jaxpoly._lab.polynomial.projection import Projection, project
from jaxpoly._lab.polynomial.reference import best_fits, check_settled
from jaxpoly._lab.quadrature import Rule, over_points
from jaxpoly._lab.result import Decomposition, curve_points, sample_size
from jaxpoly._lab.target import survey, values
from jaxpoly._solver.points import Series

NOISY_DATASETS = 2**16  # behind the median, which leaves it an error of 1% at most
ONLY_ROUNDING = 1e-12  # of the height: a smaller miss is none, if the model holds the target


class Misses(NamedTuple):
    """Averages over some x, where a miss is the fit without noise, less the truth."""

    squares: np.ndarray  # (degrees,): miss²
    overlaps: np.ndarray  # (degrees, terms): miss · qₖ
    gram: np.ndarray  # (terms, terms): qⱼ · qₖ


def exactly(setup: Setup) -> Decomposition:
    """Only the median and the sample curves depend on the seed."""
    design = np.asarray(setup.design)
    best, counts, unit, n = best_fits(setup), setup.counts, setup.unit, len(design)
    y, x = values(setup.target, design) / unit, curve_points(setup)
    sigma, sd = None, noise_at(setup.noise_curve, setup.noise, design) / unit
    if setup.sigma is not None:
        sigma = setup.sigma.at(np, design)
        sd = setup.sigma.scale * sigma / unit
    series = Series(design, y, sigma, np.array([setup.ridge]) if setup.ridge else None)
    fit = project(series, max(setup.degrees), setup.intercept, "without a ridge, the design's x")
    weights = 1.0 if sigma is None else (sigma.min() / sigma) ** 2  # make the qₖ orthonormal
    cov = _gram(fit, design, (weights * sd) ** 2)

    truth, noise_curve = values(setup.target, x), noise_at(setup.noise_curve, setup.noise, x) ** 2
    trained = _misses(fit, counts, over_points(design), y)
    if setup.test_x is None:
        tested, noise = _misses(fit, counts, best.seen.rule, best.seen.y / unit), setup.noise**2
        if setup.noise_curve is not None:
            check_settled(survey(setup.noise_curve, *setup.domain, "noise"), setup.noise, "noise")
    else:
        tested, noise = _misses(fit, counts, over_points(x), truth / unit), noise_curve.mean()

    def trace(matrix: np.ndarray) -> np.ndarray:
        """Of each degree's part of `cov @ matrix`."""
        return np.array([np.sum(cov[:k, :k] * matrix[:k, :k]) for k in counts])

    def unless_rounding(squares: np.ndarray) -> np.ndarray:
        return np.where(best.exact & (squares < ONLY_ROUNDING**2), 0, squares)

    bias2, variance = unless_rounding(tested.squares), trace(tested.gram)
    # For the noise ε and the hat matrix H, ‖ε − Hε‖² = ‖ε‖² − 2 εᵀHε + ‖Hε‖².
    followed = np.diag(cov if sigma is None else _gram(fit, design, weights * sd**2))
    noise_left = (sd @ sd - 2 * np.r_[0, followed.cumsum()][counts]) / n + trace(trained.gram)
    training = unless_rounding(trained.squares) + np.maximum(noise_left, 0)
    training[(counts >= n) & (not setup.ridge)] = 0

    shown = sample_size(setup)
    z_noise = _normal(cov, NOISY_DATASETS if cov.any() else shown, setup.seed)
    median = bias2 + [_median_rise(tested, row, z_noise[:k]) for row, k in enumerate(counts)]
    mean_curve, variance_curve, sample_curves = _curves(fit, setup, x, cov, z_noise[:, :shown])
    return Decomposition(
        bias2=bias2 * unit**2,
        bias2_se=np.zeros(len(counts)),
        variance=variance * unit**2,
        variance_se=np.zeros(len(counts)),
        noise=np.full(len(counts), noise),
        mse=(bias2 + variance) * unit**2 + noise,
        mse_se=np.zeros(len(counts)),
        median_mse=median * unit**2 + noise,
        train_mse=training * unit**2,
        train_mse_se=np.zeros(len(counts)),
        dropped=np.zeros(len(counts), int),
        status=np.full(len(counts), "exact"),
        points_needed=np.zeros(len(counts), int),
        x=x,
        truth=truth,
        noise_curve=noise_curve,
        mean_curve=mean_curve,
        bias2_curve=(mean_curve - truth) ** 2,
        variance_curve=variance_curve,
        sample_curves=sample_curves,
        device="cpu",
        settings=setup.plain(),
    )


def _gram(fit: Projection, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sum([(q * weights[piece]) @ q.T for piece, q in fit.in_pieces(x)], 0)


def _misses(fit: Projection, counts: np.ndarray, rule: Rule, truth: np.ndarray) -> Misses:
    parts = []
    for piece, q in fit.in_pieces(rule.x):
        miss = np.stack([fit.z[:k] @ q[:k] for k in counts]) - truth[piece]
        weighted = (q * rule.weights[piece]).T
        parts.append(Misses(miss**2 @ rule.weights[piece], miss @ weighted, q @ weighted))
    return Misses._make(np.sum(field, 0) for field in zip(*parts, strict=True))


def _normal(cov: np.ndarray, datasets: int, seed: int) -> np.ndarray:
    """What the noise adds to z, as `(terms, datasets)`."""
    variances, axes = np.linalg.eigh(cov)
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
    return root @ np.random.default_rng(seed).standard_normal((len(cov), datasets))


def _median_rise(tested: Misses, row: int, z_noise: np.ndarray) -> float:
    """The median of what the noise adds to one degree's mean squared miss."""
    k = len(z_noise)
    squares = np.sum(tested.gram[:k, :k] @ z_noise * z_noise, 0)
    return float(np.median(2 * tested.overlaps[row, :k] @ z_noise + squares))


def _curves(
    fit: Projection, setup: Setup, x: np.ndarray, cov: np.ndarray, z_noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the variance and some single fits at each x, in the units of y."""
    noisy, counts = fit.z + z_noise.T, setup.counts
    mean, variance = (np.empty((len(counts), len(x))) for _ in range(2))
    samples = np.empty((len(counts), len(noisy), len(x)))
    twice_below = np.tril(cov) + np.tril(cov, -1)
    for piece, q in fit.in_pieces(x):
        q *= setup.unit
        terms = q * (twice_below @ q)  # what each qₖ adds to the variance
        for row, k in enumerate(counts):
            mean[row, piece] = fit.z[:k] @ q[:k]
            variance[row, piece] = np.maximum(terms[:k].sum(0), 0)
            samples[row, :, piece] = noisy[:, :k] @ q[:k]
    return mean, variance, samples
