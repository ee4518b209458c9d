"""Which degree? Exact leave-one-out cross-validation."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax

from jaxpoly import _checks, _dispatch
from jaxpoly._precision import Array
from jaxpoly._runtime.reduce import maxima, sums
from jaxpoly._series import Model, Series, basis_values, factor, safe_sqrt
from jaxpoly._solver import stacked


class CrossValidation(NamedTuple):
    """The leave-one-out error of each degree, its standard error, and the degree to choose."""

    degrees: Array
    mse: Array
    mse_se: Array
    best: Array


def cross_validate(
    x: Any, y: Any, max_degree: int, *, sigma: Any = None, ridge: Any = 0.0, intercept: bool = True
) -> CrossValidation:
    """Leave each point out in turn, at every degree up to `max_degree`, from one factorisation.

    `mse` is the mean of (left-out residual / sigma)², and is infinite for a degree that cannot be
    validated. `best` is the lowest degree within one standard error of the least `mse`. Shapes and
    gaps are as in `solve`; in a batch, a series with no valid degree has NaN and a `best` of −1.

    >>> x = [0, 1, 2, 3, 4, 5, 6, 7]
    >>> cross_validate(x, [0.2, 0.9, 4.1, 8.7, 16.3, 24.9, 35.8, 49.1], 4).best
    2
    """
    problem = _checks.problem(x, y, max_degree, sigma, ridge, intercept)
    _, (ok, mse, mse_se, best) = _dispatch.apply(_leave_one_out, problem)
    _checks.require(ok, problem, needed=2)
    single = not problem.batch and problem.xp is not jnp
    return CrossValidation(
        problem.xp.arange(mse.shape[-1]), mse, mse_se, int(best) if single else best
    )


def _leave_one_out(model: Model, series: Series, ridge: Array | None) -> Any:
    solved = factor(model, series, ridge)
    steps, weight = stacked(solved.solution.steps), solved.weight
    eps = jnp.finfo(weight.dtype).eps
    count = solved.present.sum().astype(weight.dtype)
    # Errors are in units of the largest y, so that their fourth powers cannot overflow.
    (size,) = maxima(jnp.abs(solved.y))
    size = jnp.where(size > 0, size, 1)

    def add_term(state: tuple[Array, Array], term: tuple[Array, ...]) -> tuple[Any, Any]:
        q, amount, norm, alive = term
        residual, slack = state[0] - amount * q, state[1] - weight * q * q / norm
        # Without point i, its residual is residual / (1 − leverage). At 1, it had set a term alone.
        alone = slack <= eps**0.75
        errors = weight * (residual / size / jnp.where(alone, 1, slack)) ** 2
        total, lonely = sums(errors, alone.astype(errors.dtype))
        mse = total / jnp.maximum(count, 1)
        (scatter,) = sums(jnp.where(solved.present, errors - mse, 0) ** 2)
        mse_se = safe_sqrt(scatter / jnp.maximum(count * (count - 1), 1))
        return (residual, slack), (mse, mse_se, alive & (lonely == 0))

    solution = solved.solution
    terms = [basis_values(solution), stacked(solution.amounts), steps.norm, steps.alive]
    if not model.intercept:  # degree 0 is then the zero polynomial
        terms = [
            jnp.insert(a[: model.degree], 0, v, 0)
            for a, v in zip(terms, (0, 0, 1, True), strict=True)
        ]
    mse, mse_se, valid = lax.scan(add_term, (solved.y, jnp.ones_like(weight)), tuple(terms))[1]

    ok = solved.valid & valid[0] & (count > 1) & jnp.isfinite(mse[0])
    ranked = jnp.where(valid, mse, jnp.inf)
    least = jnp.argmin(ranked)
    # On exact data the errors of all sufficient degrees are rounding, and the lowest should win.
    bar = ranked[least] + mse_se[least] + (64 * eps) ** 2 * weight.sum() / jnp.maximum(count, 1)
    best = jnp.where(ok, jnp.argmax(ranked <= bar), -1)
    mse, mse_se = (
        jnp.where(ok, jnp.where(valid, value * (size / solved.unit) ** 2, jnp.inf), jnp.nan)
        for value in (mse, mse_se)
    )
    return (), (ok, mse, mse_se, best)
