"""Answers found without jaxpoly."""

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
