"""Ridge regression on any features, which with no ridge is least squares of least norm."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular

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
    scale = lax.stop_gradient(jnp.maximum(jnp.abs(features).max(0), ridge**0.5))
    scale = jnp.where(scale > 0, scale, 1)
    if size > min(points, MOST_COLUMNS):
        return _by_svd(features, y, ridge, scale)
    # A ridge is least squares with the rows √ridge · I appended.
    columns = jnp.hstack([features.T, ridge**0.5 * jnp.eye(size, dtype=y.dtype)])
    factors = qr.factorise(columns / scale[:, None], jnp.pad(y, (0, size)))
    coef = qr.back_substitute(factors.r, factors.z) / scale
    independent = (factors.squared_norms >= epsilon(y) ** DEPENDENT_EXPONENT).all()
    return lax.cond(
        _all_in_batch(independent),
        lambda: coef,
        lambda: jnp.where(independent, coef, _by_svd(features, y, ridge, scale)),
    )


def _by_svd(features: Array, y: Array, ridge: Array, scale: Array) -> Array:
    """With features / scale = U S Vᵀ, solve S Vᵀ (scale · c) + √ridge · e = Uᵀ y for least (c, e).

    The SVD only finds which equations are independent: those whose s is above rounding. It is of
    the scaled features, or a large one would make all the others look like rounding.
    """
    finite = jnp.isfinite(features).all()
    u, s, vt = jnp.linalg.svd(jnp.where(finite, features / scale, 0), full_matrices=False)
    kept = s > s[0] * epsilon(y) * max(features.shape)
    # An equation that is not kept becomes e = Uᵀ y, which leaves c alone.
    for_c = jnp.where(kept, s, 0)[:, None] * vt * scale
    for_e = jnp.diag(jnp.where(kept, ridge**0.5, 1))
    found = _least_norm(jnp.hstack([for_c, for_e]), jnp.matmul(y, u, precision="highest"))
    return jnp.where(finite, found[: len(scale)], jnp.nan)


def _least_norm(matrix: Array, right: Array) -> Array:
    """The least c with matrix c = right, for independent rows: Q R⁻ᵀ right, where matrixᵀ = Q R.

    The largest columns go first, or Householder's QR would lose the digits of the small ones.
    """
    order = jnp.argsort(-jnp.abs(matrix).max(0))
    q, r = jnp.linalg.qr(matrix[:, order].T)
    found = jnp.matmul(q, solve_triangular(r, right, trans="T"), precision="highest")
    return found[jnp.argsort(order)]


@jax.custom_batching.custom_vmap
def _all_in_batch(ok: Array) -> Array:
    """`ok`, or under `vmap` whether all are. A `cond` on a batch would run both branches."""
    return ok


@_all_in_batch.def_vmap
def _batch_rule(size: int, batched: list[bool], ok: Array) -> tuple[Array, bool]:
    return _all_in_batch(ok.all(0)), False
