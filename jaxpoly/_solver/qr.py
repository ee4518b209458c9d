"""Least squares on any columns, by the QR factorisation of modified Gram-Schmidt.

It takes only products and sums, so it vectorises across a batch, and its gradients are right on
symmetric x, where those of an SVD are not. Matrices are held a column at a time: `columns[k]` is
column k. Å. Björck (1996), Numerical Methods for Least Squares Problems, section 2.4.
"""

from typing import NamedTuple

from jaxpoly._runtime.loops import Arrays, Stack, dots, for_each, peel, scan, stack, upper_triangle
from jaxpoly._runtime.ops import shared, stop_gradient, total
from jaxpoly._solver.arithmetic import epsilon, identity, reciprocal
from jaxpoly._types import Array

# A column whose squared norm is below epsilon to this power is taken for zeros, and not divided by.
# That is far below rounding, yet the gradient of its reciprocal does not overflow in float32.
ZERO_EXPONENT = 2.4


class QR(NamedTuple):
    """A = Q (I + R) and y = Q z + residual. The qₖ are orthogonal, but not of length 1."""

    q: Stack  # (terms, rows)
    r: Array  # (terms, terms), strictly upper triangular: I + R is the usual unit triangle
    squared_norms: Array  # (terms,): ⟨qₖ, qₖ⟩
    z: Array  # (terms,)
    residual: Array  # (rows,), orthogonal to every qₖ


def factorise(
    columns: Stack, y: Array, weights: Array | None = None, rounding: Array | None = None
) -> QR:
    """Take each column in turn out of the later ones, and out of y.

    For k = 0, 1, …: qₖ is what is left of column k. Each later column aⱼ loses r[k, j] · qₖ, where
    r[k, j] = ⟨qₖ, aⱼ⟩ / ⟨qₖ, qₖ⟩. In the same way, y loses z[k] · qₖ.

    Args:
        columns: `(terms, rows)`, the matrix A. Its largest entries should be about 1.
        y: `(rows,)`.
        weights: `(rows,)`, of the inner product ⟨a, b⟩ = Σ weights · a · b.
        rounding: the squared norm of a column's rounding errors. A qₖ within it is not taken out.
    """
    negligible = epsilon(y) ** ZERO_EXPONENT if rounding is None else rounding

    def step(state: tuple, k: int) -> tuple[tuple, tuple]:
        residual, remaining = state
        q, later = peel(remaining, k)
        weighted = q if weights is None else weights * q
        squared_norm, with_y, with_later = dots(weighted, q, residual, later)
        inverse = reciprocal(squared_norm, squared_norm > negligible)
        later = for_each(lambda column, dot: column - dot * inverse * q, later, with_later)
        residual = residual - with_y * inverse * q
        return (residual, later), (q, squared_norm, inverse, with_y, with_later)

    (residual, _), outputs = scan(step, (y, columns), len(columns))
    q, squared_norms, inverses, with_y, with_later = outputs
    squared_norms, inverses, with_y = stack(squared_norms), stack(inverses), stack(with_y)
    r = upper_triangle(with_later, zero=0 * inverses[0]) * inverses[:, None]
    return QR(q, r, squared_norms, with_y * inverses, residual)


def back_substitute(r: Array, z: Array) -> Array:
    """The c for which (I + r) c = z. It turns coordinates in Q into coordinates in A."""

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        (c,), last = state, len(z) - 1 - k
        return (c - r[:, last] * c[last],), ()

    (c,), _ = scan(step, (z,), len(z) - 1)
    return c


def orthogonalise(r: Array, columns: Array) -> Array:
    """Do to any `(terms, n)` columns what took A to Q, which is to multiply them by (I + r)⁻¹."""

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        (columns,) = state
        return (columns - r[k][:, None] * columns[k],), ()

    (columns,), _ = scan(step, (columns,), len(r) - 1)
    return columns


def without_dependent(factors: QR, rounding: Array) -> QR:
    """Give a norm and a z of 0 to each qₖ that is only rounding, as where columns are collinear.

    qₖ = Σⱼ w[k, j] aⱼ, so its rounding errors have the squared norm `rounding` · Σⱼ w[k, j]².
    """
    w = orthogonalise(stop_gradient(factors.r), shared(identity(len(factors.z)), rounding))
    independent = factors.squared_norms > rounding * total(w * w, axis=1)
    return factors._replace(
        squared_norms=factors.squared_norms * independent, z=factors.z * independent
    )
