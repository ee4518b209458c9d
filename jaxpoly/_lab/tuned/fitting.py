"""Fit datasets `(points, lanes)` at every degree at once.

A fit is held as its few coordinates (see `measure`), so its error is a plain sum of squares.
Noise is never drawn for it: given the x, what noise adds to the variance is known exactly.
"""

import itertools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.lax import optimization_barrier as barrier

from jaxpoly._lab.tuned.expansion import Expansion, by_recurrence, by_solver
from jaxpoly._runtime.loops import Stack, for_each, stack
from jaxpoly._runtime.ops import dot, matvec, total, vecmat
from jaxpoly._runtime.reduce import sums
from jaxpoly._solver.points import Series
from jaxpoly._types import Array

# Rounding in y acts as noise. Where its variance could be this share of a fit's error (a third of
# it in size), the fit means nothing, and is dropped.
MOST_ROUNDING = 1 / 9


class Method(NamedTuple):
    """What is compiled in."""

    counts: tuple[int, ...]  # the unknowns at each degree
    intercept: bool
    recurrence: bool  # whether Forsythe's is accurate enough to stand in for the solver


class Numbers(NamedTuple):
    """What can change without compiling again. y is in the measure's unit."""

    middle: Array  # of the domain, as high and low parts
    half_width: Array
    inverse_unit: Array
    ridge: Array | None
    noise: Array | None  # its variance, for each degree
    nodes: Array
    root_weights: Array
    centre: Array  # (degrees, nodes): deviations are from here, so large weights meet small numbers
    inexact: Array  # 0 for a degree whose fits reproduce the target, else 1
    floor: Array  # a lower bound on each degree's mean squared error
    rounding: Array  # the variance of the rounding error in y


class Fits(NamedTuple):
    """An entry for each degree, up to `kept`, without which they are meaningless."""

    deviation: Array  # (nodes, lanes)
    error: Array  # its sum of squares, plus what the noise adds
    training: Array  # the mean squared residual; without a ridge, less the noise's known part
    kept: Array
    # Noise of variance 1 gives the coordinates the covariance Σₖ basis[k] ⊗ partners[k], once that
    # is made symmetric, where k runs over a degree's unknowns.
    basis: Array
    partners: Array


def expand(method: Method, numbers: Numbers, x: Array, y: Array) -> Expansion:
    (high, low), half_width, size = numbers.middle, numbers.half_width, max(*method.counts, 1)
    nodes, roots = numbers.nodes[:, None], numbers.root_weights[:, None]
    if not method.recurrence:
        powers = tuple(range(size) if method.intercept else range(1, size + 1))
        ridge = None if numbers.ridge is None else numbers.ridge.reshape(1, 1)
        series = Series(x, y, ridge=ridge, complete=True)
        return by_solver(powers, series, high, low + half_width * nodes, roots)
    t = barrier(((x - high) - low) * (2 / half_width))
    first: Array = jnp.ones_like(x)
    if not method.intercept:
        slope = 1 / (abs(high) + half_width)
        first, roots = x * slope, roots * (high + half_width * nodes) * slope
    return by_recurrence(t, first, y, 2 * nodes, roots, size)


def fit_lanes(method: Method, numbers: Numbers, x: Array, y: Array) -> Fits:
    solution = expand(method, numbers, x, y)
    basis, inverse_norms = solution.coordinates, solution.inverse_norms

    def up_to_each_degree(terms: Stack) -> Array:
        """Higher terms may be NaN, and do no harm."""
        return _at_counts(method.counts, _running(terms))

    # A failed fit is given a size that no other has, which a weight of 0 can still wipe out.
    huge, inexact = float(jnp.finfo(y.dtype).max) ** 0.45, numbers.inexact[:, None]
    fitted = up_to_each_degree(for_each(jnp.multiply, solution.z, basis))
    deviation = (fitted - numbers.centre[..., None]) * inexact[..., None]
    deviation = barrier(jnp.where(abs(deviation) < huge, deviation, huge))
    error, training = (
        total(deviation**2, axis=1),
        _residual_squares(method, numbers, solution) * inexact,
    )
    partners = for_each(jnp.multiply, inverse_norms, basis)
    # Where rounding matters at all, the highest term magnifies it most, and at the outer nodes.
    gain = _at_counts(
        method.counts,
        for_each(lambda q, p: sum(q[k] * p[k] for k in range(min(len(q), 2))), basis, partners),
    )
    if numbers.noise is not None:
        noise = numbers.noise[:, None]
        if numbers.ridge is not None:
            partners, leftovers = _under_ridge(solution)
            training += noise * (len(y) + up_to_each_degree(leftovers))
        error += jnp.where(
            noise > 0, noise * up_to_each_degree(barrier(for_each(dot, basis, partners))), 0
        )
    error = barrier(
        jnp.where(error < huge**2, error, huge**2) if numbers.noise is not None else error
    )
    rounding = numbers.rounding * inexact * gain
    kept = (rounding <= MOST_ROUNDING * (error + numbers.floor[:, None])) & (error < huge**2 / 2)
    if solution.determined is not None:
        kept &= ~_at_counts(method.counts, for_each(jnp.logical_not, solution.determined))
    return Fits(deviation, error, training / len(y), kept, stack(basis), stack(partners))


def _residual_squares(method: Method, numbers: Numbers, solution: Expansion) -> Array:
    """Σ residual² at each degree, by Pythagoras from the highest down."""
    size, left = len(solution.explained), dot(*[barrier(solution.residual)] * 2)
    if numbers.ridge is None and size >= len(solution.residual):  # all that is left is rounding
        left = jnp.zeros_like(left)
    above = _running(solution.explained[::-1])
    squares = left + _at_counts([size - k for k in method.counts], above)
    if numbers.ridge is None:
        return squares
    # The theorem holds for the whole loss, of which the penalty is the other part.
    coefs = _running(for_each(jnp.multiply, solution.z, solution.in_powers))
    sizes = barrier(total(barrier(_at_counts([*method.counts, size], coefs)) ** 2, axis=1))
    return jnp.maximum(squares + numbers.ridge * (sizes[-1] - sizes[:-1]), 0)


def _under_ridge(solution: Expansion) -> tuple[Stack, Stack]:
    """The partners, and what each qₖ adds to tr H² − 2 tr H for the hat matrix H.

    Under a ridge the qₖ are not orthogonal on the data alone, so noise correlates the z[k].
    """
    values, basis, inverses = solution.values, solution.coordinates, solution.inverse_norms

    def short_row(k: int) -> tuple[Array, Array]:
        gram = barrier(sums(*[values[k] * values[j] for j in range(k + 1)], axis=0))
        weights = [g * inverses[j] * ((1 + (j < k)) * inverses[k]) for j, g in enumerate(gram)]
        partner, leftover = (  # the weights stop at k, and the basis goes on
            sum(map(operator.mul, weights, terms, strict=False)) for terms in (basis, gram)
        )
        return barrier((partner, leftover - 2 * gram[k] * inverses[k]))

    def long_row(k: Array) -> tuple[Array, Array]:
        twice = 1 + jnp.sign(k - jnp.arange(len(values)))[:, None]  # 2 below the diagonal, 0 above
        gram = barrier(matvec(values, values[k]))
        weights = gram * inverses * (twice * inverses[k])
        return barrier((vecmat(weights, basis), dot(weights, gram) - 2 * gram[k] * inverses[k]))

    if isinstance(basis, tuple):
        partners, leftovers = zip(*map(short_row, range(len(basis))), strict=True)
        return partners, leftovers
    return lax.map(long_row, jnp.arange(len(basis)))


def _at_counts(counts: Sequence[int], terms: Stack) -> Array:
    """The last of the first `count` terms, or zeros, for each count."""
    return stack(tuple(terms[k - 1] if k else jnp.zeros_like(terms[0]) for k in counts))


def _running(terms: Stack) -> Stack:
    if isinstance(terms, tuple):
        return tuple(itertools.accumulate(terms))
    return lax.scan(lambda so_far, term: (so_far + term,) * 2, jnp.zeros_like(terms[0]), terms)[1]
