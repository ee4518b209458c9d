"""Ridge regression on any features, which with no ridge is least squares of least norm.

Three methods are tried, each slower and surer than the last: Cholesky's, QR and the SVD (Björck,
Numerical Methods for Least Squares Problems, 1996). Each works on the features or their transpose,
whichever is tall. The first two invert a triangle, which also bounds their own rounding error.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxpoly._types import Array

# Cholesky's method loses the square of the condition number, and must keep half the digits. QR
# loses only that number itself, and gives way where the SVD would begin to drop a direction.
CHOLESKY_DIGITS = 0.5
QR_DIGITS = 0.15

_dot = functools.partial(jnp.matmul, precision="highest")


class Attempt(NamedTuple):
    coef: Array
    ok: Array


def least_squares(features: Array, y: Array, ridge: Array | float) -> Array:
    """The c of least norm that minimises ‖y − features c‖² + ridge ‖c‖²."""
    attempt = _by_cholesky(features, y, ridge)
    for method in _by_qr, _by_svd:
        attempt = _mended(attempt, functools.partial(method, features, y, ridge))
    return attempt.coef


def _mended(attempt: Attempt, retry: Callable[[], Attempt]) -> Attempt:
    def mend() -> Attempt:
        again = retry()
        return Attempt(jnp.where(attempt.ok, attempt.coef, again.coef), attempt.ok | again.ok)

    return lax.cond(_throughout(attempt.ok), lambda: attempt, mend)


@jax.custom_batching.custom_vmap
def _throughout(ok: Array) -> Array:
    """`ok`, or under `vmap` whether all are. A `cond` on a batch would run both branches."""
    return ok


@_throughout.def_vmap
def _throughout_batch(size: int, batched: list[bool], ok: Array) -> tuple[Array, bool]:
    return _throughout(ok.all(0)), False


def _by_cholesky(features: Array, y: Array, ridge: Array | float) -> Attempt:
    wide = features.shape[0] < features.shape[1]
    tall = features.T if wide else features
    gram = _dot(tall.T, tall) + ridge * jnp.eye(tall.shape[1], dtype=y.dtype)
    factor = lax.linalg.cholesky(gram, symmetrize_input=False).T
    inverse, ok = _inverted(factor, jnp.finfo(y.dtype).eps ** ((CHOLESKY_DIGITS - 1) / 2))
    if wide:
        return Attempt(_dot(tall, _dot(inverse, _dot(y, inverse))), ok)
    return Attempt(_dot(inverse, _dot(_dot(y, tall), inverse)), ok)


def _by_qr(features: Array, y: Array, ridge: Array | float) -> Attempt:
    wide = features.shape[0] < features.shape[1]
    tall = features.T if wide else features
    penalty = ridge**0.5 * jnp.eye(tall.shape[1], dtype=y.dtype)
    basis, factor = jnp.linalg.qr(jnp.concatenate([tall, penalty]))
    inverse, ok = _inverted(factor, jnp.finfo(y.dtype).eps ** (QR_DIGITS - 1))
    if wide:
        return Attempt(_dot(basis[: len(tall)], _dot(y, inverse)), ok)
    return Attempt(_dot(inverse, _dot(y, basis[: len(tall)])), ok)


def _by_svd(features: Array, y: Array, ridge: Array | float) -> Attempt:
    finite = jnp.isfinite(features).all()
    left, sizes, right = jnp.linalg.svd(jnp.where(finite, features, 0), full_matrices=False)
    kept = sizes > sizes[0] * jnp.finfo(y.dtype).eps * max(features.shape)
    gain = jnp.where(kept, sizes, 0) / jnp.where(kept, sizes**2 + ridge, 1)
    return Attempt(jnp.where(finite, _dot(gain * _dot(y, left), right), jnp.nan), finite)


def _inverted(upper: Array, worst: float) -> tuple[Array, Array]:
    """A triangle's inverse, and whether its condition is below `worst` with columns of size 1."""
    inverse = lax.linalg.triangular_solve(
        upper, jnp.eye(len(upper), dtype=upper.dtype), left_side=True
    )
    squared = len(upper) * _dot((upper**2).sum(0), (inverse**2).sum(1))
    ok = squared < worst**2
    return jnp.where(ok, inverse, 0), ok
