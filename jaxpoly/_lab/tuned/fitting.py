"""Fit datasets `(points, lanes)` at every degree at once, with the solver's own recurrences.

A fit is held as its few coordinates (see `measure`), so its error is a plain sum of squares.
Noise is never drawn for it: given the x, what noise adds to the variance is known exactly.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpoly._runtime import jax_ops as xp
from jaxpoly._solver.arnoldi import Metric, arnoldi
from jaxpoly._solver.orthogonal import SPAN, Solution, Space, at_points, by_recurrence
from jaxpoly._solver.points import Frame
from jaxpoly._types import Array, Namespace, Stack

# Rounding in y acts as noise. Where its variance could be this share of a fit's error (a third of
# it in size), the fit means nothing, and is dropped.
MOST_ROUNDING = 1 / 9


class Method(NamedTuple):
    """What is compiled in."""

    counts: tuple[int, ...]  # the unknowns at each degree
    intercept: bool
    passes: int  # as in the solver
    unrolled: int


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

    deviation: Stack  # (nodes, lanes)
    error: Stack  # its sum of squares, plus what the noise adds
    training: Stack  # the mean squared residual; without a ridge, less the noise's known part
    kept: Stack
    # Noise of variance 1 gives the coordinates the covariance Σₖ basis[k] ⊗ partners[k], once that
    # is made symmetric, where k runs over a degree's unknowns.
    basis: Stack
    partners: Stack


def solved(xp: Namespace, method: Method, numbers: Numbers, x: Array, y: Array) -> Solution:
    """The basis is written at the points, in powers of x under a ridge, and as coordinates."""
    (high, low), size, gain = numbers.middle, max(*method.counts, 1), SPAN / 2 / numbers.half_width
    nodes, roots = numbers.nodes[:, None], numbers.root_weights[:, None]
    t, start, slope = xp.stored((xp.opaque(x - high) - low) * gain), xp.ones_like(x), 1.0
    if not method.intercept:
        slope = 1 / (abs(high) + numbers.half_width)
        start, roots = x * slope, roots * (high + numbers.half_width * nodes) * slope
    others: list[Space] = [at_points(SPAN / 2 * nodes, roots)]
    if not method.passes:
        return by_recurrence(xp, t, start, y, None, size, others)
    if numbers.ridge is not None:
        lowest = 0 if method.intercept else 1
        first = xp.one_hot(lowest, lowest + size, t[0, :1]) * slope
        others.insert(0, Frame(high, low, gain, high, high).powers(xp, first))
    penalty = (
        None if numbers.ridge is None else xp.full((size + 1 - method.intercept, 1), numbers.ridge)
    )
    metric = Metric(None, penalty, lowest=0 if method.intercept else 1)
    return arnoldi(xp, [at_points(t, start), *others], y, metric, size, method.passes)


def fit_lanes(method: Method, numbers: Numbers, x: Array, y: Array) -> Fits:
    with xp.unrolling(method.unrolled):
        solution = solved(xp, method, numbers, x, y)
    basis, inverse_norms = solution.basis[-1], solution.inverse_norms

    def up_to_each_degree(terms: Stack) -> list[Array]:
        """Higher terms may be NaN, and do no harm."""
        totals = _running(terms)
        return [totals[k - 1] if k else jnp.zeros_like(totals[0]) for k in method.counts]

    fitted = up_to_each_degree(_each(lambda amount, q: amount * q, solution.amounts, basis))
    partners = _each(lambda inverse, q: inverse * q, inverse_norms, basis)
    gains = up_to_each_degree(_each(_dot, basis, partners))
    residuals, spreads = _residual_squares(method, numbers, solution), gains
    if numbers.ridge is not None and numbers.noise is not None:
        partners, leftovers = _under_ridge(solution)
        spreads = up_to_each_degree(_each(_dot, basis, partners))
        left = zip(residuals, numbers.noise, up_to_each_degree(leftovers), strict=True)
        residuals = [squares + noise * (len(y) + more) for squares, noise, more in left]

    deviations, errors, kept = [], [], []
    for row, count in enumerate(method.counts):
        inexact = numbers.inexact[row]
        deviations.append(xp.stored((fitted[row] - numbers.centre[row, :, None]) * inexact))
        error = _dot(deviations[row], deviations[row])
        if numbers.noise is not None:
            error += jnp.where(numbers.noise[row] > 0, numbers.noise[row] * spreads[row], 0)
        errors.append(xp.stored(error))
        rounding = numbers.rounding * inexact * gains[row]
        sound = (rounding <= MOST_ROUNDING * (errors[row] + numbers.floor[row])) & (
            errors[row] < np.inf
        )
        kept.append(sound & solution.alive[count - 1] if method.passes and count else sound)
    training = [squares * numbers.inexact[row] / len(y) for row, squares in enumerate(residuals)]
    return Fits(deviations, errors, training, kept, basis, partners)


def _residual_squares(method: Method, numbers: Numbers, solution: Solution) -> list[Array]:
    """Σ residual² at each degree, by Pythagoras from the highest down."""
    shares = _each(
        lambda c, inverse: c * c * xp.reciprocal(inverse, inverse > 0),
        solution.amounts,
        solution.inverse_norms,
    )
    size, left = len(shares), _dot(solution.residual, solution.residual)
    if numbers.ridge is None and size >= len(solution.residual):  # all that is left is rounding
        left = jnp.zeros_like(left)
    above = _running(shares[::-1])
    squares = [left + above[size - 1 - k] if k < size else left for k in method.counts]
    if numbers.ridge is None:
        return squares
    # The theorem holds for the whole loss, of which the penalty is the other part.
    coefs = _running(_each(lambda amount, p: amount * p, solution.amounts, solution.basis[1]))
    penalties = {
        k: numbers.ridge * _dot(coefs[k - 1], coefs[k - 1]) if k else 0
        for k in {*method.counts, size}
    }
    return [
        jnp.maximum(s + (penalties[size] - penalties[k]), 0)
        for s, k in zip(squares, method.counts, strict=True)
    ]


def _under_ridge(solution: Solution) -> tuple[Stack, Stack]:
    """The partners, and what each qₖ adds to tr H² − 2 tr H for the hat matrix H.

    Under a ridge the qₖ are not orthogonal on the data alone, so noise correlates their amounts.
    """
    values, basis, inverses = solution.basis[0], solution.basis[-1], solution.inverse_norms

    def row(
        k: Array | int, values: Stack, basis: Stack, inverses: Stack, twice: Stack
    ) -> tuple[Array, Array]:
        """`twice` is 2 below the diagonal, 1 on it and 0 above."""
        hat = xp.each(jnp.multiply, xp.overlaps(None, values[k], values), inverses)
        shares = xp.each(lambda h, factor: h * factor * inverses[k], hat, twice)
        own = xp.combine(
            shares,
            xp.each(lambda h, inverse: h * xp.reciprocal(inverse, inverse > 0), hat, inverses),
        )
        return xp.stored(xp.combine(shares, basis)), own - 2 * hat[k]

    if isinstance(values, tuple):
        parts = [
            (k, values[: k + 1], basis[: k + 1], inverses[: k + 1], (2,) * k + (1,))
            for k in range(len(values))
        ]
        return tuple(zip(*(row(*part) for part in parts), strict=True))  # type: ignore[return-value]
    ks = jnp.arange(len(values))
    return lax.map(lambda k: row(k, values, basis, inverses, 1 + jnp.sign(k - ks)[:, None]), ks)


def _dot(a: Array, b: Array) -> Array:
    return xp.total(a * b)


def _each(function: Callable, *stacks: Stack) -> Stack:
    return (
        tuple(map(function, *stacks))
        if isinstance(stacks[0], tuple)
        else jax.vmap(function)(*stacks)
    )


def _running(terms: Stack) -> Stack:
    return (
        list(itertools.accumulate(terms))
        if isinstance(terms, tuple)
        else xp.running_sums(terms, 0.0)
    )
