"""Ridge regression on any features, which with no ridge is least squares of least norm."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxpoly._solver import qr
from jaxpoly._solver.arithmetic import epsilon
from jaxpoly._solver.least_squares import DEPENDENT_EXPONENT
from jaxpoly._types import Array

MOST_COLUMNS = 100  # past which the SVD is faster than Gram-Schmidt


@jax.jit  # so that it is traced once for each shape
def least_squares(features: Array, y: Array, ridge: Array) -> Array:
    """The c of least norm that minimises ‖y − features c‖² + ridge ‖c‖².

    The solver's QR finds it, unless the features are many or depend on one another.
    """
    points, size = features.shape
    if size > min(points, MOST_COLUMNS):
        return _by_svd(features, y, ridge)
    columns = jnp.hstack([features.T, ridge**0.5 * jnp.eye(size, dtype=y.dtype)])
    scale = lax.stop_gradient(abs(columns).max(1))
    scale = jnp.where(scale > 0, scale, 1)
    factors = qr.factorise(columns / scale[:, None], jnp.pad(y, (0, size)))
    coef = qr.back_substitute(factors.r, factors.z) / scale
    independent = (factors.squared_norms >= epsilon(y) ** DEPENDENT_EXPONENT).all()
    return lax.cond(
        _throughout(independent),
        lambda: coef,
        lambda: jnp.where(independent, coef, _by_svd(features, y, ridge)),
    )


def _by_svd(features: Array, y: Array, ridge: Array) -> Array:
    """c = V diag(s / (s² + ridge)) Uᵀ y, for features = U diag(s) Vᵀ. A tiny s counts as 0."""
    finite = jnp.isfinite(features).all()
    u, s, vt = jnp.linalg.svd(jnp.where(finite, features, 0), full_matrices=False)
    kept = s > s[0] * epsilon(y) * max(features.shape)
    gain = jnp.where(kept, s, 0) / jnp.where(kept, s**2 + ridge, 1)
    coef = jnp.matmul(gain * jnp.matmul(y, u, precision="highest"), vt, precision="highest")
    return jnp.where(finite, coef, jnp.nan)


@jax.custom_batching.custom_vmap
def _throughout(ok: Array) -> Array:
    """`ok`, or under `vmap` whether all are. A `cond` on a batch would run both branches."""
    return ok


@_throughout.def_vmap
def _throughout_batch(size: int, batched: list[bool], ok: Array) -> tuple[Array, bool]:
    return _throughout(ok.all(0)), False
