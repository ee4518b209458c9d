"""Least squares in 300-digit arithmetic, from the normal equations."""

import functools
from typing import NamedTuple

import mpmath
import numpy as np

DIGITS = 300


class Exact(NamedTuple):
    powers: list
    coef: mpmath.matrix
    inverse: mpmath.matrix  # of the normal matrix
    chi2: mpmath.mpf

    def coefficients(self):
        full = np.zeros(max(self.powers) + 1)
        full[self.powers] = [float(c) for c in self.coef]
        return full

    def linear(self, row):
        """A linear function of the coefficients, and its standard error with absolute sigmas."""
        with mpmath.workdps(DIGITS):
            row = mpmath.matrix([[row(k) for k in self.powers]])
            return float((row * self.coef)[0]), float(mpmath.sqrt((row * self.inverse * row.T)[0]))

    def at(self, x, derivative=0):
        """The values and their standard errors, as two arrays."""

        def row(u):
            return lambda k: mpmath.ff(k, derivative) * mpmath.mpf(u) ** max(k - derivative, 0)

        return np.transpose([self.linear(row(u)) for u in np.asarray(x).tolist()])

    def on_surface(self, x):
        """The values and their standard errors at some points in several variables."""
        points = np.transpose(list(x.values())).tolist()
        return np.transpose([self.linear(functools.partial(monomial, u)) for u in points])

    def between(self, a, b):
        return self.linear(
            lambda k: (mpmath.mpf(b) ** (k + 1) - mpmath.mpf(a) ** (k + 1)) / (k + 1)
        )


def exact(x, y, powers, sigma=None, ridge=0.0):
    """`powers` may be a degree."""
    powers = list(powers) if np.iterable(powers) else list(range(powers + 1))
    sigma = np.ones(len(x)) if sigma is None else sigma
    ridge = np.broadcast_to(ridge, max(powers) + 1)[powers].tolist()
    return _solved([x], y, powers, lambda u, k: u[0] ** k, sigma, ridge)


def exact_surface(x, y, terms, sigma=None, ridge=0.0):
    """x maps names to arrays, and each term has an exponent for each."""
    sigma = np.ones(len(y)) if sigma is None else sigma
    ridge = np.broadcast_to(ridge, len(terms)).tolist()
    return _solved(list(x.values()), y, terms, monomial, sigma, ridge)


def monomial(point, term):
    return mpmath.fprod(mpmath.mpf(u) ** k for u, k in zip(point, term, strict=True))


def _solved(xs, y, powers, feature, sigma, ridge):
    with mpmath.workdps(DIGITS):
        rows = zip(*(map(mpmath.mpf, np.asarray(a).tolist()) for a in (*xs, y, sigma)), strict=True)
        table = [[feature(u, k) / s for k in powers] + [v / s] for *u, v, s in rows if v == v]
        columns = list(zip(*table, strict=True))
        gram = mpmath.matrix([[mpmath.fdot(a, b) for b in columns] for a in columns])
        n = len(powers)
        # mpmath takes a small pivot for a singular matrix, so the columns are scaled first.
        scale = mpmath.diag([1 / mpmath.sqrt(gram[k, k] + ridge[k]) for k in range(n)])
        inverse = scale * (scale * (gram[:n, :n] + mpmath.diag(ridge)) * scale) ** -1 * scale
        coef = inverse * gram[:n, n]
        chi2 = gram[n, n] - 2 * (coef.T * gram[:n, n])[0] + (coef.T * gram[:n, :n] * coef)[0]
        return Exact(powers, coef, inverse, chi2)
