"""Fit datasets `(points, lanes)` at every degree at once, with the solver's own recurrences.

A fit is held as its few coordinates (see `measure`), so its error is a plain sum of squares.
Noise is never drawn for it: given the x, what noise adds to the variance is known exactly.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxpoly._runtime import jax_ops
from jaxpoly._runtime.routes import CAREFUL_AT_ONCE, Attempt
from jaxpoly._solver.arnoldi import POWERS, Metric, after_recurrence, arnoldi
from jaxpoly._solver.orthogonal import SPAN, Solution, Space, by_recurrence
from jaxpoly._solver.points import Frame
from jaxpoly._types import Array, Namespace, Stack

xp: Namespace = jax_ops

# Rounding in y acts as noise. Where its variance could be this share of a fit's error (a third of
# it in size), the fit means nothing, and is dropped.
MOST_ROUNDING = 1 / 9


class Method(NamedTuple):
    """What is compiled in."""

    counts: tuple[int, ...]  # the unknowns at each degree
    intercept: bool
    passes: int  # as in the solver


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


def solved(xp: Namespace, method: Method, numbers: Numbers, x: Array, y: Array) -> Solution:
    """The basis is written at the points, in powers of x under a ridge, and as coordinates."""
    (high, low), size, gain = numbers.middle, max(*method.counts, 1), SPAN / 2 / numbers.half_width
    nodes, roots = numbers.nodes[:, None], numbers.root_weights[:, None]
    t, start, slope = xp.stored(((x - high) - low) * gain), xp.ones_like(x), 1.0
    if not method.intercept:
        slope = 1 / (abs(high) + numbers.half_width)
        start, roots = x * slope, roots * (high + numbers.half_width * nodes) * slope
    others: list[Space] = [Space(roots, SPAN / 2 * nodes)]
    if not method.passes and numbers.ridge is None:
        return by_recurrence(xp, t, start, y, None, size, others)
    if numbers.ridge is not None:
        lowest = 0 if method.intercept else 1
        first = xp.one_hot(lowest, lowest + size, t[0, :1]) * slope
        others.insert(0, Frame(high, low, gain, high, high).powers(first))
    penalty = (
        None if numbers.ridge is None else xp.full((size + 1 - method.intercept, 1), numbers.ridge)
    )
    metric = Metric(None, penalty, lowest=0 if method.intercept else 1)
    if not method.passes:
        return after_recurrence(xp, t, start, others, y, metric, size, with_values=False)
    return arnoldi(xp, [Space(start, t), *others], y, metric, size, method.passes)


def fit_lanes(method: Method, numbers: Numbers, x: Array, y: Array) -> Fits:
    with xp.unrolling((CAREFUL_AT_ONCE if method.passes > 1 else Attempt(method.passes)).unrolled):
        solution = solved(xp, method, numbers, x, y)
    basis, inverse_norms = solution.basis[-1], solution.inverse_norms

    def up_to_each_degree(terms: Stack) -> Array:
        """Higher terms may be NaN, and do no harm."""
        return _at_counts(method.counts, _running(terms))

    # A failed fit is given a size that no other has, which a weight of 0 can still wipe out.
    huge, inexact = float(jnp.finfo(y.dtype).max) ** 0.45, numbers.inexact[:, None]
    fitted = up_to_each_degree(_each(jnp.multiply, solution.amounts, basis))
    deviation = (fitted - numbers.centre[..., None]) * inexact[..., None]
    deviation = xp.stored(jnp.where(abs(deviation) < huge, deviation, huge))
    error, training = (
        xp.row_squares(deviation),
        _residual_squares(method, numbers, solution) * inexact,
    )
    partners = _each(jnp.multiply, inverse_norms, basis)
    # Where rounding matters at all, the highest term magnifies it most, and at the outer nodes.
    gain = _at_counts(
        method.counts,
        _each(lambda q, p: sum(q[k] * p[k] for k in range(min(len(q), 2))), basis, partners),
    )
    if numbers.noise is not None:
        noise = numbers.noise[:, None]
        if numbers.ridge is not None:
            partners, leftovers = _under_ridge(solution)
            training += noise * (len(y) + up_to_each_degree(leftovers))
        error += jnp.where(
            noise > 0, noise * up_to_each_degree(xp.stored(_each(_dot, basis, partners))), 0
        )
    error = xp.stored(
        jnp.where(error < huge**2, error, huge**2) if numbers.noise is not None else error
    )
    rounding = numbers.rounding * inexact * gain
    kept = (rounding <= MOST_ROUNDING * (error + numbers.floor[:, None])) & (error < huge**2 / 2)
    if method.passes or numbers.ridge is not None:
        kept &= ~_at_counts(method.counts, _each(jnp.logical_not, solution.alive))
    return Fits(deviation, error, training / len(y), kept, xp.stack(basis), xp.stack(partners))


def _residual_squares(method: Method, numbers: Numbers, solution: Solution) -> Array:
    """Σ residual² at each degree, by Pythagoras from the highest down."""
    size, left = len(solution.shares), _dot(*[xp.stored(solution.residual)] * 2)
    if numbers.ridge is None and size >= len(solution.residual):  # all that is left is rounding
        left = jnp.zeros_like(left)
    above = _running(solution.shares[::-1])
    squares = left + _at_counts([size - k for k in method.counts], above)
    if numbers.ridge is None:
        return squares
    # The theorem holds for the whole loss, of which the penalty is the other part.
    coefs = _running(_each(jnp.multiply, solution.amounts, solution.basis[POWERS]))
    sizes = xp.stored(xp.row_squares(xp.stored(_at_counts([*method.counts, size], coefs))))
    return jnp.maximum(squares + numbers.ridge * (sizes[-1] - sizes[:-1]), 0)


def _under_ridge(solution: Solution) -> tuple[Stack, Stack]:
    """The partners, and what each qₖ adds to tr H² − 2 tr H for the hat matrix H.

    Under a ridge the qₖ are not orthogonal on the data alone, so noise correlates their amounts.
    """
    values, basis, inverses = solution.basis[0], solution.basis[-1], solution.inverse_norms

    def row(
        k: int, values: Stack, basis: Stack, inverses: Stack, twice: Sequence[int] | Array
    ) -> tuple[Array, Array]:
        """`twice` is 2 below the diagonal, 1 on it and 0 above."""
        gram = xp.stored(xp.overlaps(None, values[k], values))
        shares = xp.each(
            lambda g, inverse, factor: g * inverse * (factor * inverses[k]), gram, inverses, twice
        )
        leftover = xp.combine(shares, gram) - 2 * gram[k] * inverses[k]
        return xp.stored((xp.combine(shares, basis), leftover))

    if isinstance(basis, tuple):
        values = xp.stored(values)
        parts = [
            (k, values[: k + 1], basis[: k + 1], inverses[: k + 1], (2,) * k + (1,))
            for k in range(len(values))
        ]
        return tuple(zip(*(row(*part) for part in parts), strict=True))  # type: ignore[return-value]
    ks, values = jnp.arange(len(values)), xp.stack(values)
    return lax.map(lambda k: row(k, values, basis, inverses, 1 + jnp.sign(k - ks)[:, None]), ks)


def _at_counts(counts: Sequence[int], terms: Stack) -> Array:
    """The last of the first `count` terms, or zeros, for each count."""
    return xp.stack([terms[k - 1] if k else jnp.zeros_like(terms[0]) for k in counts])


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
        tuple(itertools.accumulate(terms))
        if isinstance(terms, tuple)
        else xp.running_sums(terms, 0.0)
    )
