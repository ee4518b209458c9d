"""Where a curve equals y, and where its band does. In NumPy, with the batch along the last axis.

The interval is every x around the answer whose band holds y. C. Eisenhart (1939), The
interpretation of certain regression methods and their use in biological and industrial research,
Ann. Math. Statist. 10(2).
"""

from typing import NamedTuple

import numpy as np

from jaxpoly._fitting.bands import Band
from jaxpoly._fitting.roots import roots_within
from jaxpoly._runtime.loops import fixed_point
from jaxpoly._solver import sigmas
from jaxpoly._solver.arithmetic import norm
from jaxpoly._solver.newton import NewtonBasis
from jaxpoly._types import Array

ROUNDING = 16 * np.finfo(float).eps  # of the curve's height: a curve this near to y touches it
ON_THE_BAND = 1e-13  # of its half-width: this near its edge, the search for a bound has arrived
MOST_STEPS = 5000  # of that search; most take under ten


class Equation(NamedTuple):
    """p(u) − y = 0. Calling it gives the left side."""

    basis: NewtonBasis
    coef: Array  # of p, in that basis
    y: np.ndarray

    def __call__(self, u: np.ndarray) -> np.ndarray:
        return np.asarray(self.basis.evaluate(self.coef, u)) - self.y


class _Derivative(NamedTuple):
    """Of p, up to a positive factor."""

    equation: Equation
    span: np.ndarray
    order: int

    def __call__(self, u: np.ndarray) -> np.ndarray:
        return _taylor(self.equation.basis, self.equation.coef, u, self.span, self.order)[-1]


class Search(NamedTuple):
    """For the edge of a band."""

    equation: Equation
    in_newton: Array  # the fit's orthonormal polynomials
    band: Band
    span: np.ndarray  # the width of the data, negative to search downward


def crossings(equation: Equation, ends: np.ndarray) -> np.ndarray:
    """Each u between the ends at which the curve equals y, among NaNs. A constant has both ends."""
    edges = _monotonic_stretches(equation, ends)
    values = equation(edges)
    values[np.abs(values) < ROUNDING * (np.abs(equation.y) + np.abs(equation.coef).sum(0))] = 0
    touches = values == 0
    constant = touches.all(0) & (ends[1] > ends[0])
    # A run of touches is one crossing, but a constant must show as several.
    touches[1:] &= values[:-1] != 0
    touches[-1] |= constant
    found = np.where(touches, edges, np.nan)
    found[:-1] = np.fmin(found[:-1], roots_within(equation, edges, values))
    return found


def bounds(search: Search, u: np.ndarray) -> list[np.ndarray]:
    """The nearest u on each side at which the band stops holding y, or an infinity."""
    found = []
    for direction in -1, 1:
        one_way = search._replace(span=direction * search.span)
        place, arrived = fixed_point(_toward_bound, np.stack([u, 0 * u]), one_way, MOST_STEPS)
        found.append(np.where(arrived, place, np.nan))
    return found


def _taylor(
    basis: NewtonBasis, coef: Array, u: np.ndarray, span: np.ndarray, order: int
) -> np.ndarray:
    """The coefficients of t⁰ to t^order in p(u + span·t), along a new first axis.

    This is Horner's rule on the Newton form, so it stays accurate where the data are dense, however
    large p grows elsewhere.
    """
    nodes, gains = basis
    terms = np.zeros((order + 1, *np.broadcast_shapes(coef[0].shape, u.shape)))
    terms[0] = coef[-1]
    for k in reversed(range(len(coef) - 1)):
        raised = terms[:-1] * (span * gains[k])
        terms *= (u - nodes[k]) * gains[k]
        terms[1:] += raised
        terms[0] += coef[k]
    return terms


def _monotonic_stretches(equation: Equation, ends: np.ndarray) -> np.ndarray:
    """Rising u from end to end, between which the curve only rises or only falls.

    Each derivative is monotonic between the roots of the next, so they are found from the top down.
    """
    edges = ends = ends + np.zeros(equation.coef.shape[-1])
    for order in reversed(range(1, len(equation.coef) - 1)):
        slope = _Derivative(equation, ends[1] - ends[0], order)
        roots = roots_within(slope, edges, slope(edges))
        edges = np.concatenate([ends[:1], np.fmax(edges[:-1], roots), ends[1:]])
    return edges


def _toward_bound(state: np.ndarray, search: Search) -> tuple[np.ndarray, np.ndarray]:
    """Take a step that cannot cross the band's edge. `state` is u, and whether it has arrived.

    The band holds y while g = (p − y)² − half-width² < 0. About u, g is a polynomial Σ gₖ tᵏ, which
    stays below 0 while h(t) = Σ max(gₖ, 0) tᵏ / −g₀ < 1, over k ≥ 1. No one term may pass 1, which
    limits t to some T. As h is convex, T / h(T) is then safe. Near the edge that is Newton's step.
    """
    (u, _), (equation, in_newton, band, span) = state, search
    order = max(len(equation.coef) - 1, 1)
    curve = _taylor(equation.basis, equation.coef, u, span, order)
    curve[0] -= equation.y
    noise, knot = _noise_ahead(band, u, span)
    errors = np.zeros((order + 1, in_newton.shape[1] + 1, len(u)))
    errors[:, 1:] = _taylor(equation.basis, in_newton, u, span, order)
    errors[:2, 0] = noise
    size = norm(errors[0])  # divided out, so that squares do not overflow
    g = _squared((curve / (band.width * size))[:, None]) - _squared(errors / size)

    powers = np.arange(1, len(g))[:, None]
    rates = (np.maximum(g[1:], 0) / -g[0]) ** (1 / powers)
    limit = 1 / rates.max(0)
    step = np.where(limit < np.inf, limit / ((rates * limit) ** powers).sum(0), limit)
    further = np.sign(span) * (u + step * span)
    further = np.maximum(further, np.nextafter(np.sign(span) * u, np.inf))
    further = np.sign(span) * np.minimum(further, np.sign(span) * knot)
    on_edge = ~(g[0] < -ON_THE_BAND)
    done = on_edge | ~np.isfinite(further)
    return np.stack([np.where(on_edge, u, further), done]), done


def _squared(rows: np.ndarray) -> np.ndarray:
    """The sum of the squares of polynomials `(coefficients, rows, batch)`, as a polynomial."""
    total = np.zeros((2 * len(rows) - 1, rows.shape[-1]))
    for k, term in enumerate(rows):
        total[k : k + len(rows)] += np.einsum("rl,krl->kl", term, rows)
    return total


def _noise_ahead(band: Band, u: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A new point's sigma at u + span·t as the line a + b·t, and the u at which that line ends."""
    if not isinstance(band.noise, sigmas.Profile):
        return np.stack([band.noise + 0 * u, 0 * u]), np.inf * span
    ahead = np.sign(span) * band.noise.u
    knot = np.sign(span) * np.where(ahead > np.sign(span) * u, ahead, np.inf).min(0)
    third = np.minimum((knot - u) / span, 1) / 3  # sigma may jump at a knot, so look between them
    near, far = (sigmas.sigma_at(band.noise, u + k * third * span) for k in (1, 2))
    return np.stack([2 * near - far, (far - near) / third]), knot
