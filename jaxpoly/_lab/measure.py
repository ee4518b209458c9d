"""Averages over x, from a polynomial's values at a few nodes.

A fit of degree d, and its square, are fixed by their values at 2d + 1 nodes. So the Monte Carlo
evaluates each fit there alone, and every curve and average follows by interpolation.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.target import values

PANELS = (128, 256, 2048, 16384)  # of an 8-point Gauss rule; more are used until two agree
CURVE_POINTS = 501

_gauss = functools.cache(legendre.leggauss)


class Measure(NamedTuple):
    """Curves are rows of values at the nodes, less the reference, and in units of `unit`."""

    unit: float
    nodes: np.ndarray  # as t on [−1, 1]
    weights: np.ndarray  # the average over x of a polynomial is `weights @` its values
    probes: np.ndarray  # a low, a middle and a high test point, as t
    reference: np.ndarray  # (degrees, nodes): the target's best fit on the domain
    floor: np.ndarray  # its mean squared error on the domain
    exact: np.ndarray  # whether every fit of that degree reproduces the target
    error: np.ndarray  # its mean squared error at the test points
    slope: np.ndarray  # the derivative of that by the values at the nodes
    x: np.ndarray  # where curves are reported
    truth: np.ndarray
    to_x: np.ndarray  # (nodes, x): interpolates

    def bias2(self, mean: np.ndarray) -> np.ndarray:
        """The mean squared error of curves `(..., degrees, nodes)`."""
        return np.maximum(self.error + (mean * self.slope).sum(-1) + mean**2 @ self.weights, 0)


def measure(setup: Setup) -> Measure:
    """Choose the nodes, and work out all that depends on the target but on no dataset."""
    lo, hi = setup.domain
    middle, half = lo / 2 + hi / 2, hi / 2 - lo / 2
    degree, unit = max(setup.degrees), max(setup.height, setup.noise) or 1.0
    nodes, node_weights = _gauss(2 * degree + 1)
    best, whole, floor = _best_fits(setup, middle, half, unit)
    # Row k takes values at the nodes to the coefficient of the Legendre polynomial of degree k.
    to_legendre = _legendre(nodes, 2 * degree) * node_weights / 2

    x = np.linspace(lo, hi, CURVE_POINTS) if setup.test_x is None else setup.test_x
    t, truth = (x - middle) / half, values(setup.target, x)
    at_x = _legendre(t, 2 * degree)
    to_x = to_legendre.T @ at_x
    if setup.test_x is None:
        weights, error = node_weights / 2, floor
        slope = 2 * (best - whole) @ to_legendre[: degree + 1]
    else:
        if len(t) <= len(nodes):  # nothing need be lost to interpolation
            nodes, to_x = np.resize(t, len(nodes)), np.eye(len(nodes), len(t))
        miss = best @ at_x[: degree + 1] - truth / unit
        weights, error, slope = to_x.mean(1), np.mean(miss**2, 1), 2 * miss @ to_x.T / len(t)
    exact = (floor < (64 * np.finfo(float).eps * setup.height / unit) ** 2) & (not setup.ridge)
    error = np.where(exact & (error < 1e-24), 0, error)
    reference = best @ _legendre(nodes, degree)
    probes = np.sort(t)[[len(t) // 10, len(t) // 2, -1 - len(t) // 10]]
    return Measure(
        unit, nodes, weights, probes, reference, floor, exact, error, slope, x, truth, to_x
    )


def _legendre(t: np.ndarray, degree: int) -> np.ndarray:
    """Polynomials that are orthonormal under the average over [−1, 1], as `(degree + 1, t)`."""
    return legendre.legvander(t, degree).T * np.sqrt(2 * np.arange(degree + 1) + 1)[:, None]


@functools.lru_cache(maxsize=8)
def _rule(panels: int, degree: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    nodes, weights = _gauss(8)
    t = ((2 * np.arange(panels)[:, None] + 1 + nodes) / panels - 1).ravel()
    return t, np.tile(weights, panels) / (2 * panels), _legendre(t, degree)


def _best_fits(setup: Setup, middle: float, half: float, unit: float) -> tuple[np.ndarray, ...]:
    """Legendre coefficients of each degree's best fit and of the target, and each fit's error."""
    degree, last = max(setup.degrees), np.inf
    for panels in PANELS:
        t, weights, basis = _rule(panels, degree)
        y = values(setup.target, middle + half * t) / unit
        whole = basis @ (weights * y)
        whole += basis @ (weights * (y - whole @ basis))
        rest = weights @ (y - whole @ basis) ** 2
        if abs(rest - last) <= 1e-6 * rest + 1e-30:
            break
        last = rest
    kept = np.arange(degree + 1) <= np.array(setup.degrees)[:, None]
    best = kept * whole
    if not setup.intercept:  # take out the part that does not vanish at x = 0
        origin = kept * _legendre(np.array([-middle / half]), degree)[:, 0]
        origin /= np.abs(origin).max(1, keepdims=True)
        best -= origin * ((best * origin).sum(1) / (origin**2).sum(1))[:, None]
    return best, whole, rest + ((best - whole) ** 2).sum(1)
