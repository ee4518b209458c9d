"""Polynomials in Newton's form, on nodes that are the data's own x.

Replaying the recurrence at an isolated x is unstable, and powers of x cancel. Interpolating the
values that the solver found is neither, if the nodes are taken in Leja's order: each as far as
possible from those before it. L. Reichel (1990), Newton interpolation at Leja points, BIT 30.
"""

import functools
from typing import NamedTuple

import numpy as np

from jaxpoly._solver.factor import along
from jaxpoly._types import Array, Namespace, Stack


class Newton(NamedTuple):
    """Rows of polynomials in u: Σₖ coef[k, row] ωₖ, with ωₖ₊₁ = ωₖ · (u − nodes[k]) · gains[k].

    The last row has the full degree, and each row before it has one less than the next.
    """

    nodes: Array  # (degree + 1,)
    gains: Array  # (degree + 1,), which keep ωₖ near 1; the last is not used
    coef: Array  # (degree + 1, rows)


def horner(nodes: Array, gains: Array, coef: Array, u: Array) -> Array:
    """One polynomial at u."""
    if len(coef) == 1:
        return coef[0] + 0 * u
    total = (u - nodes[-2]) * (gains[-2] * coef[-1]) + coef[-2]
    for k in reversed(range(len(coef) - 2)):
        total *= u - nodes[k]  # in place for NumPy, and a new array for JAX
        total *= gains[k]
        total += coef[k]
    return total


def rows_at(form: Newton, u: Array) -> Array:
    """Every row at u, as `(rows, len(u))`."""
    return horner(form.nodes, form.gains, form.coef[:, :, None], u)


def rows_by_product(form: Newton, u: Array) -> np.ndarray:
    """The same for one NumPy series, as a matrix product, which for many rows is far quicker."""
    omegas = np.ones((len(form.nodes), len(u)))
    for k in range(len(omegas) - 1):
        np.multiply(omegas[k], (u - form.nodes[k]) * form.gains[k], out=omegas[k + 1])
    return np.dot(form.coef.T, omegas)


class _Node(NamedTuple):
    place: Array
    u: Array
    gain: Array


def interpolate(xp: Namespace, u: Array, trust: Array, rows: Stack, size: int) -> Newton:
    """Polynomials with `size` coefficients, from their values at the candidates u.

    `trust` is inversely proportional to the rounding error of the values at each candidate.
    """

    def chosen(product: Array) -> tuple:
        """`product` is of each candidate's trust and its distances to the nodes so far."""
        place, greatest = xp.arg_greatest(product)
        node = _Node(place, xp.stored(xp.pick(u, place)), 1 / xp.where(greatest > 0, greatest, 1.0))
        return (product, node), node

    def following(state: tuple, _: int) -> tuple:
        product, last = state
        return chosen(product * last.gain * xp.constant(xp.abs(u - last.u)))

    leja = xp.scan(following, *chosen(xp.constant(trust)), size)[1]
    nodes, gains = xp.stack(leja.u), xp.lowered(xp.stack(leja.gain))
    values = xp.pick_each(rows, xp.stack(leja.place))

    # Divided differences: step k takes out the term that is fixed by node k.
    gaps = (nodes - nodes[:, None]) * gains[:, None]
    later = along(_staircase(size, size, 1, u.dtype), gains[0])
    inverse_gaps = (later / (gaps + (gaps == 0)))[:, :, None]

    def divided(rest: Array, k: int) -> tuple[Array, Array]:
        rest = (rest - rest[k - 1]) * inverse_gaps[k - 1]
        return rest, rest[k]

    coef = xp.stack(xp.scan(divided, values, values[0], size)[1])
    # Above a row's own degree there is only rounding, which extrapolation would magnify.
    return Newton(
        nodes, gains, coef * along(_staircase(size, len(rows), len(rows) - size, u.dtype), gains[0])
    )


def derivative(xp: Namespace, form: Newton, bounds: Array) -> Newton:
    """Each row's derivative. A repeated root leaves too few nodes, so the `bounds` give more."""
    if (size := len(form.nodes)) == 1:
        return form._replace(coef=0 * form.coef)
    u, coef = xp.joined(form.nodes, between(xp, bounds, size)), form.coef[:, :, None]
    value, slope = coef[-1] + 0 * u, 0 * u
    for k in reversed(range(size - 1)):
        factor = (u - u[k]) * form.gains[k]
        value, slope = value * factor + coef[k], slope * factor + value * form.gains[k]
    return interpolate(xp, u, trust_in(xp, slope), slope, size - 1)


def integral(xp: Namespace, form: Newton, bounds: Array, start: Array) -> Newton:
    """Each row's integral from `start`. It needs one more node, from between the `bounds`.

    The way from `start` to the bounds comes last, so that its size costs the rest no digits.
    """
    size = len(form.nodes)
    first = xp.constant(xp.minimum(xp.maximum(start, bounds[0]), bounds[1]))
    u = xp.joined(first[None], form.nodes, between(xp, bounds, size + 1))
    places, weights = np.polynomial.legendre.leggauss(size // 2 + 1)
    half, area = (u - first) / 2, 0 * u
    for place, weight in zip(places.tolist(), weights.tolist(), strict=True):
        area = area + weight * half * rows_at(form, first + half * (1 + place))
    whole = interpolate(xp, u, trust_in(xp, area), area, size + 1)
    return whole._replace(coef=xp.add_to_first(whole.coef, -rows_at(whole, start[None])[:, 0]))


def in_powers_of(xp: Namespace, form: Newton, origin: Array, unit: Array) -> Array:
    """Each row's coefficients in powers of (u − origin) / unit, as `(degree + 1, rows)`."""
    total = xp.zeros_like(form.coef)
    for k in reversed(range(len(total))):
        total = (xp.raised(total) * unit + (origin - form.nodes[k]) * total) * form.gains[k]
        total = xp.add_to_first(total, form.coef[k])
    return total


def trust_in(xp: Namespace, rows: Array) -> Array:
    """Rounding errors go with the size of the values."""
    sizes = xp.constant(xp.total(xp.abs(rows)))
    least = xp.extremes(sizes, sizes > 0)[0]
    return xp.where(sizes > 0, least / xp.where(sizes > 0, sizes, 1.0), 1.0)


def spread_out(count: int) -> np.ndarray:
    """Chebyshev points of (0, 1), on which interpolation is well conditioned."""
    return (1 + np.polynomial.chebyshev.chebpts1(count)) / 2


def between(xp: Namespace, bounds: Array, count: int) -> Array:
    """Chebyshev points between two bounds."""
    first, width = bounds[0], xp.where(bounds[1] > bounds[0], bounds[1] - bounds[0], 1.0)
    return xp.constant(first + width * along(xp.like(spread_out(count), first), first))


@functools.cache
def _staircase(height: int, width: int, shift: int, dtype: np.dtype) -> np.ndarray:
    return np.triu(np.ones((height, width), dtype), shift)
