"""Fit one dataset at every degree, in polynomials qₖ that are orthogonal on its x.

The fit with K unknowns is the partial sum Σₖ zₖ qₖ over k < K, where zₖ = ⟨qₖ, y⟩ / ⟨qₖ, qₖ⟩. It is
linear in y. So given the x, what noise adds to its variance is known, and need not be drawn.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxpoly._runtime import ops
from jaxpoly._runtime.layout import barrier, batch_last, stack, sums
from jaxpoly._runtime.ops import matvec, shared, total
from jaxpoly._solver.design import design_matrix
from jaxpoly._solver.points import Series, prepare
from jaxpoly._types import Array


class Method(NamedTuple):
    """What is compiled in."""

    counts: tuple[int, ...]  # the unknowns at each degree
    intercept: bool
    recurrence: bool  # whether Forsythe's is accurate enough


class Problem(NamedTuple):
    """The middle of the domain is origin + shift, so that float32 loses none of it."""

    origin: Array
    shift: Array
    half_width: Array
    nodes: Array  # less the origin
    ridge: Array | None  # (1,)

    def to_x(self, t: Array) -> Array:
        """From t on [−1, 1]."""
        return self.origin + (self.shift + self.half_width * t)


class Fits(NamedTuple):
    """Each has a row for each degree. A fit that the x do not determine has NaN or infinities."""

    curves: Array  # (degrees, nodes): the fit at the nodes
    unit_variance: Array  # (degrees, nodes): its variance there, under noise of variance 1
    train_mse: Array  # the mean squared residual
    unit_train_mse: Array  # what noise of variance 1 adds to that, on average


def fit(method: Method, problem: Problem, x: Array, y: Array) -> Fits:
    """x and y are `(points,)`."""
    if method.recurrence:
        return _by_recurrence(method, problem, x, y)
    return batch_last(functools.partial(_by_cholesky_qr, method))(problem, x, y)


class AtPoints(NamedTuple):
    """Before step k of the recurrence."""

    q: Array
    previous: Array  # qₖ₋₁
    previous_inverse: Array  # 1 / ⟨qₖ₋₁, qₖ₋₁⟩
    residual: Array


class AtNodes(NamedTuple):
    q: Array
    previous: Array
    curves: Array  # as in `Fits`, from the terms so far
    unit_variance: Array


def _by_recurrence(method: Method, problem: Problem, x: Array, y: Array) -> Fits:
    """By the three-term recurrence qₖ₊₁ = (s − αₖ) qₖ − βₖ qₖ₋₁, where s is x scaled to [−2, 2].

    The work grows only as points × degree. But it allows no ridge, and loses accuracy on clusters.
    G. E. Forsythe (1957), Generation and use of orthogonal polynomials for data-fitting, J. SIAM 5.
    """
    origin, shift, half_width, nodes, _ = problem

    def s_and_q0(u: Array) -> tuple[Array, Array]:
        """At x = origin + u. With no intercept, every qₖ has the factor x."""
        q0 = jnp.ones_like(u) if method.intercept else (origin + u) / (jnp.abs(origin) + half_width)
        return (u - shift) * (2 / half_width), q0

    @jax.jit  # so that it is traced once
    def on_points(s: Array, now: AtPoints) -> tuple[AtPoints, tuple]:
        """Take qₖ out of the residual, and find qₖ₊₁."""
        q, previous, previous_inverse, residual = now
        squared_norm, moment, overlap = sums(q * q, q * q * s, q * residual)
        inverse = 1 / squared_norm
        alpha, z = barrier(moment * inverse), barrier(overlap * inverse)
        beta = barrier(squared_norm * previous_inverse)
        following, residual = barrier((s - alpha) * q - beta * previous), barrier(residual - z * q)
        return AtPoints(following, q, inverse, residual), (alpha, beta, z, inverse)

    @jax.jit
    def on_nodes(s: Array, now: AtNodes, step: tuple, wanted: Array) -> AtNodes:
        """The same step at the nodes, where qₖ adds to each degree that is `wanted`."""
        (q, previous, curves, variance), (alpha, beta, z, inverse) = now, step
        curves = jnp.where(wanted[:, None], curves + z * q, curves)
        variance = jnp.where(wanted[:, None], variance + inverse * q * q, variance)
        return AtNodes((s - alpha) * q - beta * previous, q, curves, variance)

    (s, q0), (s_nodes, q0_nodes) = s_and_q0(x - origin), s_and_q0(nodes)
    counts, s = np.array(method.counts), barrier(s)
    zeros = jnp.zeros((len(counts), len(nodes)), y.dtype)
    at_points = AtPoints(q0, jnp.zeros_like(s), jnp.zeros((), y.dtype), residual=y)
    at_nodes, residuals = AtNodes(q0_nodes, jnp.zeros_like(nodes), zeros, zeros), [y]
    for k in range(counts.max()):
        at_points, step = on_points(s, at_points)
        at_nodes = on_nodes(s_nodes, at_nodes, step, wanted=k < counts)
        residuals.append(at_points.residual)
    none = jnp.zeros((), y.dtype)  # is left by an interpolant, but for rounding
    squares = stack(*[sums(residuals[k] ** 2)[0] if k < len(x) else none for k in counts])
    return Fits(
        curves=at_nodes.curves,
        unit_variance=at_nodes.unit_variance,
        train_mse=squares * (1 / len(x)),
        unit_train_mse=(1 - counts / len(x)).astype(y.dtype),
    )


def _by_cholesky_qr(method: Method, problem: Problem, x: Array, y: Array) -> Fits:
    """By the solver's design matrix, which allows a ridge and any x.

    Its columns A are well conditioned, so the qₖ can be the rows of L⁻¹ A, where L Lᵀ is their Gram
    matrix. That takes only matrix products, and is up to three times as fast as Gram-Schmidt.
    It is written as the solver is, with its `ops`, so every array may end in a batch axis.
    """
    counts, lowest = np.array(method.counts), 1 - method.intercept
    size, ridge, like = max(counts.max(), 1), problem.ridge, problem.origin
    points = prepare(Series(x, y, ridge=ridge, complete=True))
    basis, columns, _, in_powers, *_ = design_matrix(tuple(range(lowest, lowest + size)), points)
    gram = _matmul(columns, columns.swapaxes(0, 1))
    penalty = 0 * gram if ridge is None else ridge * _matmul(in_powers, in_powers.swapaxes(0, 1))
    to_q = _inverse_cholesky(gram + penalty)
    basis = basis._replace(nodes=basis.nodes - problem.origin)
    q = _matmul(to_q, basis.values(problem.nodes, jnp.ones_like(problem.nodes))[lowest:])

    z = matvec(to_q, matvec(columns, y))
    coef = matvec(to_q.swapaxes(0, 1), z)
    # One step of refinement wins back the digits that the Gram matrix lost.
    residual = ops.barrier(y - matvec(columns.swapaxes(0, 1), coef))
    z += matvec(to_q, matvec(columns, residual) - matvec(penalty, coef))

    def partial_sums(terms: Array) -> Array:
        """From a row for each k to one for each degree."""
        wanted = shared((np.arange(size)[:, None] < counts)[..., None], like)
        return total(jnp.where(wanted, terms[:, None], 0))

    # Noise of variance 1 gives z the covariance C, and the fit the variance qᵀ C q.
    cov = _matmul(_matmul(to_q, gram), to_q.swapaxes(0, 1))
    lower = cov * shared(np.tri(size) + np.tri(size, k=-1), like)
    residuals = y - _matmul(partial_sums(z[:, None] * to_q), columns)
    # For the hat matrix H, the residuals get tr (I − H)² = n + tr C² − 2 tr C.
    traces = total(cov * (lower - shared(2 * np.eye(size), like)), axis=1)
    interpolates = shared((counts == len(x)) & (ridge is None), like)
    return Fits(
        curves=partial_sums(z[:, None] * q),
        unit_variance=partial_sums(q * _matmul(lower, q)),
        train_mse=jnp.where(interpolates, 0, total(residuals**2, axis=1) / len(x)),
        unit_train_mse=jnp.where(interpolates, 0, 1 + partial_sums(traces[:, None])[:, 0] / len(x)),
    )


def _matmul(left: Array, right: Array) -> Array:
    return ops.barrier(ops.matmul(left, right))


def _inverse_cholesky(gram: Array) -> Array:
    """L⁻¹, by Gaussian elimination on [gram | I]. LAPACK takes longer on such small matrices."""
    size = len(gram)

    def eliminate(rows: Array, k: Array) -> tuple[Array, Array]:
        pivot = ops.barrier(rows[k] * lax.rsqrt(rows[k, k]))
        return rows - pivot[:size, None] * pivot, pivot[size:]

    rows = ops.join([gram, shared(np.eye(size), gram[0, 0])], axis=1)
    return lax.scan(eliminate, rows, jnp.arange(size))[1]
