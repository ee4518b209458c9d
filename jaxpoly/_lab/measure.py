"""What the Monte Carlo needs to know of the target, and of the x that errors are averaged over.

A polynomial is held as its coordinates at a few `nodes`, whose sum of squares is its mean square.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from jaxpoly._lab.experiment import Setup
from jaxpoly._lab.findings import SAMPLE_CURVES
from jaxpoly._lab.nodes import Nodes, of_points, uniform
from jaxpoly._lab.noise import noise_at
from jaxpoly._lab.quadrature import FAINT, ROUNDING, Survey
from jaxpoly._lab.target import survey, values
from jaxpoly._runtime.threads import slices

CURVE_POINTS = 501
PIECE = 2**12  # x at a time: 41 rows of them fit in a core's cache
SETTLED = 1e-6  # the most of a mean square that may be left to detail finer than the quadrature
CANCELLED = 1e-8  # of a curve's spread: finer detail is rounding, as in a cubic in calendar years
MOST_GROWTH = 100  # powers of ten, of a polynomial out to test_x, so that its square stays in range
# Sample curves give way where a result would pass this many numbers (800 MB). With 20 fits that
# takes more than 100,000 test points, at every degree up to 40.
MOST_VALUES = 10**8
OTHER_CURVES = 3  # the mean, the bias² and the variance


class Measure(NamedTuple):
    """Curves are rows of coordinates, less the reference, and in units of `unit`."""

    unit: float
    nodes: Nodes
    reference: np.ndarray  # (degrees, nodes): the target's best fit on the domain
    floor: np.ndarray  # its mean squared error on the domain
    exact: np.ndarray  # whether every fit of that degree reproduces the target
    error: np.ndarray  # its mean squared error at the test points
    slope: np.ndarray  # the derivative of that by the coordinates
    x: np.ndarray  # where curves are reported
    t: np.ndarray  # the same on [−1, 1], as the nodes are
    truth: np.ndarray

    @property
    def sample_size(self) -> int:
        """How many single fits to report for each degree."""
        room = MOST_VALUES // (len(self.floor) * len(self.x)) - OTHER_CURVES
        return min(max(room, 0), SAMPLE_CURVES)

    def bias2(self, mean: np.ndarray) -> np.ndarray:
        """The mean squared error of curves `(..., degrees, nodes)`."""
        return np.maximum(self.error + (mean * (self.slope + mean)).sum(-1), 0)

    def at_x(self, curves: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Curves `(..., nodes)` at each x, and the variances of `(degrees, nodes, nodes)` there."""
        found, variances = (
            np.empty((*shape, len(self.t))) for shape in (curves.shape[:-1], [len(covariance)])
        )
        for piece in pieces(len(self.t)):
            cardinals = self.nodes.cardinals(self.t[piece])
            found[..., piece] = curves @ cardinals
            for row, matrix in enumerate(covariance):
                variances[row, piece] = (matrix @ cardinals * cardinals).sum(0)
        return found, np.maximum(variances, 0, out=variances)


class _Projection(NamedTuple):
    """The target on the domain, in units of its height."""

    coef: np.ndarray  # of Legendre polynomials
    rest: float  # the mean square of what they leave


def measure(setup: Setup) -> Measure:
    """Choose the nodes, and work out all that depends on the target but on no dataset."""
    degree, unit = max(setup.degrees), max(setup.height, setup.noise) or 1.0
    best, whole, floor = _best_fits(setup, unit)
    x = np.linspace(*setup.domain, CURVE_POINTS) if setup.test_x is None else setup.test_x
    t, truth = _scaled(x, setup.domain), values(setup.target, x)
    if degree * np.log10(2 * np.abs(t).max() + 1) > MOST_GROWTH:
        raise ValueError(f"test_x is too far outside the domain for degree {degree}: fits overflow")
    size = degree + 1
    nodes = uniform(size) if setup.test_x is None else of_points(t, size)
    to_coordinates = _legendre(nodes.t, degree) * nodes.root_weights
    if setup.test_x is None:
        error, slope = floor, 2 * (best - whole) @ to_coordinates
    else:
        error, slope = _over_test_points(best, nodes, t, truth / unit)
    exact = (floor < (ROUNDING * setup.height / unit) ** 2) & (not setup.ridge)
    error = np.where(exact & (error < FAINT**2), 0, error)
    return Measure(unit, nodes, best @ to_coordinates, floor, exact, error, slope, x, t, truth)


def mean_noise(setup: Setup) -> float:
    """The variance of a new point's noise, averaged as the errors are."""
    if setup.test_x is not None:
        return float(np.mean(noise_at(setup.noise_curve, setup.noise, setup.test_x) ** 2))
    if setup.noise_curve is not None:
        _check_settled(survey(setup.noise_curve, *setup.domain, "noise"), setup.noise, "noise")
    return setup.noise**2


def pieces(length: int) -> list[slice]:
    """Cut up some x, so that a million of them take little memory."""
    return slices(length, PIECE)


def _check_settled(seen: Survey, size: float, name: str) -> None:
    """`size` is the root of the least mean square that will be reported."""
    if seen.unresolved <= SETTLED**0.5 * size:
        return
    spread = (seen.weights @ (seen.y - seen.weights @ seen.y) ** 2) ** 0.5
    if seen.unresolved > CANCELLED * spread:
        raise ValueError(
            f"the {name}'s average over the domain does not settle: it is too steep or changes "
            "too often. Narrow the domain, or smooth it"
        )


def _over_test_points(
    best: np.ndarray, nodes: Nodes, t: np.ndarray, truth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `error` and `slope` of a measure."""
    error, overlap = np.zeros(len(best)), np.zeros(best.shape)
    for piece in pieces(len(t)):
        miss = best @ _legendre(t[piece], best.shape[1] - 1) - truth[piece]
        error += (miss**2).sum(1)
        overlap += miss @ nodes.cardinals(t[piece]).T
    return error / len(t), 2 * overlap / len(t)


def _best_fits(setup: Setup, unit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Legendre coefficients of each degree's best fit and of the target, and each fit's error."""
    degree, seen = max(setup.degrees), survey(setup.target, *setup.domain)
    projection, scale = _project(seen, setup.domain, degree), seen.height / unit
    whole = projection.coef * scale
    kept = np.arange(degree + 1) <= np.array(setup.degrees)[:, None]
    best = kept * whole
    if not setup.intercept:  # take out the part that does not vanish at x = 0
        origin = kept * _legendre(_scaled(np.zeros(1), setup.domain), degree)[:, 0]
        origin /= np.abs(origin).max(1, keepdims=True)
        best -= origin * ((best * origin).sum(1) / (origin**2).sum(1))[:, None]
    floor = projection.rest * scale**2 + ((best - whole) ** 2).sum(1)
    if setup.test_x is None:  # otherwise any reference will do
        _check_settled(seen, floor.min() ** 0.5 * unit, "target")
    return best, whole, floor


@functools.lru_cache(maxsize=8)
def _project(seen: Survey, domain: tuple[float, float], degree: int) -> _Projection:
    basis, y = _legendre(_scaled(seen.x, domain), degree), seen.y / (seen.height or 1)
    coef = basis @ (seen.weights * y)
    coef += basis @ (seen.weights * (y - coef @ basis))  # removes the rounding in the first
    return _Projection(coef, seen.weights @ (y - coef @ basis) ** 2)


def _scaled(x: np.ndarray, domain: tuple[float, float]) -> np.ndarray:
    lo, hi = domain
    return (x - (lo / 2 + hi / 2)) / (hi / 2 - lo / 2)


def _legendre(t: np.ndarray, degree: int) -> np.ndarray:
    """Polynomials that are orthonormal under the average over [−1, 1], as `(degree + 1, t)`."""
    basis = legendre.legvander(t, degree).T
    basis *= np.sqrt(2 * np.arange(degree + 1) + 1)[:, None]
    return basis
