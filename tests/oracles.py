"""Answers found without jaxpoly."""

from typing import NamedTuple

import mpmath
import numpy as np


def exact_fit(x, y, degree, sigma=None, ridge=0.0, intercept=True, at=()):
    """Coefficients, and values at `at`, from the normal equations in 300-digit arithmetic."""
    with mpmath.workdps(300):
        sigma = np.ones(len(x)) if sigma is None else sigma
        powers = range(0 if intercept else 1, degree + 1)
        columns = (np.asarray(a).tolist() for a in (x, y, sigma))
        rows = [list(map(mpmath.mpf, row)) for row in zip(*columns, strict=True)]
        design = mpmath.matrix([[a**k / s for k in powers] for a, _, s in rows])
        normal = design.T * design + ridge * mpmath.eye(len(powers))
        coef = mpmath.lu_solve(normal, design.T * mpmath.matrix([b / s for _, b, s in rows]))
        values = [
            sum(c * mpmath.mpf(a) ** k for c, k in zip(coef, powers, strict=True))
            for a in np.asarray(at).tolist()
        ]
        return np.array([0] * (not intercept) + list(coef), float), np.array(values, float)


def finite_differences(function, at, step=1e-6):
    at = np.asarray(at, float)
    nudges = step * np.eye(at.size).reshape(at.size, *at.shape)
    slopes = [(function(at + nudge) - function(at - nudge)) / (2 * step) for nudge in nudges]
    return np.reshape(slopes, at.shape)


def reciprocal_target(a, lo, hi, points, x):
    """Bias² and variance at x of the polynomial through uniform random points of 1/(a+x)."""
    u, mean_log = a + x, np.log((a + hi) / (a + lo)) / (hi - lo)
    bias2 = (1 - u * mean_log) ** (2 * points) / u**2
    return bias2, (u**2 / ((a + lo) * (a + hi)) - 2 * u * mean_log + 1) ** points / u**2 - bias2


def noisy_line_variance(points):
    """The variance of a line through uniform random points with unit noise, by quadrature.

    It is 1/n + E[(1/12 + (x̄ − ½)²) / Sxx]. The range R of the points has density
    n (n − 1) Rⁿ⁻² (1 − R), and it and their place are integrated out, which leaves a smooth
    integral over the n − 2 points in between.
    """
    n, (nodes, weights) = points, np.polynomial.legendre.leggauss(24)
    nodes, weights = (nodes + 1) / 2, weights / 2
    *inner, span, place = np.meshgrid(*[nodes] * n, indexing="ij")
    shape = np.stack([0 * span, 1 + 0 * span, *inner])
    mean = place * (1 - span) + span * shape.mean(0)
    terms = (1 / 12 + (mean - 0.5) ** 2) / (n * shape.var(0)) * span ** (n - 4) * (1 - span)
    for _ in range(n):
        terms = terms @ weights
    return 1 / n + n * (n - 1) * terms


def noise_variance(degree, points, trials=100_000):
    """The same at any degree, and its standard error.

    Only the gaps between the points are sampled, from a mixture in which up to three at the ends
    are made wide. Given those, the integrand is a polynomial in the range, the place and x.
    """
    n, rng, legendre = points, np.random.default_rng(1), np.polynomial.legendre
    nodes, weights = legendre.leggauss(n + 2)
    span, place, x = np.meshgrid(*[(nodes + 1) / 2] * 3, indexing="ij")
    mass = np.einsum("i,j,k", *[weights / 2] * 3) * n * (n - 1) * span ** (n - 2) * (1 - span)
    at_x = legendre.legvander((2 * (x - place * (1 - span)) / span - 1).ravel(), degree)
    root = np.linalg.qr(at_x * np.sqrt(mass.reshape(-1, 1)), "r")

    gap = np.arange(n - 1)
    wide = [(gap < i) | (gap >= n - 1 - k + i) for k in (1, 2, 3) for i in range(k + 1)]
    rates = np.array([np.where(w, rate, 1) for w in wide for rate in (1, 0.1, 0.02, 0.004)])
    gaps = rng.exponential(size=(trials, n - 1)) / rng.choice(rates, trials)
    gaps /= gaps.sum(1, keepdims=True)
    density = np.mean(rates.prod(1) / (gaps @ rates.T) ** (n - 1), 1)
    t = 2 * np.pad(gaps, [(0, 0), (1, 0)]).cumsum(1) - 1
    inverse = np.linalg.inv(np.linalg.qr(legendre.legvander(t, degree), "r"))
    terms = ((root @ inverse) ** 2).sum((1, 2)) / density
    return terms.mean(), terms.std() / trials**0.5


class Sampled(NamedTuple):
    bias2: float
    variance: float
    train_mse: float
    bias2_se: float
    variance_se: float
    train_mse_se: float
    median_mse: float


def numpy_bias_variance(
    f, degree, domain, points, noise=0.0, ridge=0.0, intercept=True, trials=40_000
):
    """The figures of an experiment, from plain draws and a QR of each dataset."""
    (lo, hi), rng = domain, np.random.default_rng(0)
    grid = lo + (hi - lo) * (np.arange(4000) + 0.5) / 4000

    def basis(x):
        if ridge or not intercept:
            return x[..., None] ** np.arange(0 if intercept else 1, degree + 1)
        return np.polynomial.legendre.legvander((2 * x - lo - hi) / (hi - lo), degree)

    x, at_grid = rng.uniform(lo, hi, (20, trials // 20, points)), basis(grid)
    size, gram = at_grid.shape[1], at_grid.T @ at_grid / len(grid)
    penalty = np.broadcast_to(ridge**0.5 * np.eye(size), (*x.shape[:2], size, size))
    q, r = np.linalg.qr(np.concatenate([basis(x), penalty], -2))
    hat = np.linalg.solve(r, q[..., :points, :].mT)
    coef = (hat @ f(x)[..., None])[..., 0]
    spread = coef - coef.mean((0, 1))
    variance = (spread @ gram * spread).sum(-1) + noise**2 * (gram @ hat * hat).sum((-1, -2))
    miss = at_grid @ coef.mean((0, 1)) - f(grid)
    moved = spread.mean(1) @ at_grid.T
    bias2_se = np.hypot(np.std(2 * moved @ miss / len(grid)) / 19**0.5, np.mean(moved**2) / 19)
    y = f(x) + noise * rng.standard_normal(x.shape)
    noisy = hat @ y[..., None]
    training = np.mean((y - (basis(x) @ noisy)[..., 0]) ** 2, -1)
    off = noisy[..., 0] - coef.mean((0, 1))
    errors = (off @ gram * off).sum(-1) + 2 * off @ (miss @ at_grid) / len(grid) + np.mean(miss**2)
    return Sampled(
        *(np.mean(a) for a in (miss**2, variance, training)),
        bias2_se,
        *(a.std() / trials**0.5 for a in (variance, training)),
        np.median(errors) + noise**2,
    )
