"""Least squares on any columns, by the QR factorisation of modified Gram-Schmidt.

It takes only products and sums, so it vectorises across a batch, and its gradients are right on
symmetric x, where those of an SVD are not. Matrices are held a column at a time: `columns[k]` is
column k. Å. Björck (1996), Numerical Methods for Least Squares Problems, section 2.4.
"""

from typing import NamedTuple

from jaxpoly._runtime.loops import Arrays, peel, scan
from jaxpoly._runtime.ops import barrier, dot, matvec, namespace, shared
from jaxpoly._solver.arithmetic import epsilon, reciprocal, triangle
from jaxpoly._types import Array

NEGLIGIBLE = 2.4  # a squared norm below epsilon to this power counts as 0


class QR(NamedTuple):
    """A = Q (I + R), where the columns of Q are orthogonal, but not of length 1."""

    q: Array  # (terms, rows)
    r: Array  # (terms, terms), strictly upper triangular
    squared_norms: Array  # (terms,): ⟨qₖ, qₖ⟩
    inverse_norms: Array  # their reciprocals, or 0 for a column that depends on those before it
    weights: Array | None  # (rows,), of the inner product ⟨a, b⟩ = Σ weights · a · b


def factorise(columns: Array, weights: Array | None = None) -> QR:
    """Take each column in turn out of those after it. They should have entries of about 1."""
    xp, size, negligible = namespace(columns), len(columns), epsilon(columns) ** NEGLIGIBLE
    zeros = xp.zeros((size, *columns.shape[2:]), columns.dtype)

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        q, rest = peel(state[0], k)
        weighted = q if weights is None else weights * q
        squared_norm = dot(weighted, q)
        inverse = reciprocal(squared_norm, squared_norm > negligible)
        r = matvec(rest, weighted) * inverse
        rest -= r[:, None] * q  # in place for NumPy, and a new array for JAX
        return (rest,), (q, xp.concatenate([zeros[len(r) :], r]), squared_norm, inverse)

    q, r, squared_norms, inverse_norms = scan(step, (barrier(xp.array(columns)),), size)[1]
    return QR(q, r * shared(triangle(size).T, r[0, 0]), squared_norms, inverse_norms, weights)


def project(qr: QR, y: Array) -> tuple[Array, Array]:
    """The `(terms,)` coordinates z that minimise the residual y − Σₖ z[k] · qₖ, and that residual.

    Each qₖ is taken out of what the earlier ones left, which is what makes the method stable.
    """

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        (residual,), q = state, qr.q[k]
        z = dot(q if qr.weights is None else qr.weights * q, residual) * qr.inverse_norms[k]
        return (residual - z * q,), (z,)

    (residual,), (z,) = scan(step, (y,), len(qr.r))
    return z, residual


def back_substitute(r: Array, z: Array) -> Array:
    """The c for which (I + r) c = z. It turns coordinates in Q into coordinates in A."""

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        (c,), last = state, len(z) - 1 - k
        return (c - r[:, last] * c[last],), ()

    return scan(step, (z,), len(z))[0][0]


def orthogonalise(r: Array, columns: Array) -> Array:
    """Do to any `(terms, n)` columns what took A to Q, which is to multiply them by (I + r)⁻¹."""

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        q, rest = peel(state[0], k)
        return (rest - r[k][len(r) - len(rest) :, None] * q,), (q,)

    return scan(step, (columns,), len(r))[1][0]
