"""One series as the solver wants it: x on [−1, 1], gaps as zero weights, a ridge as extra rows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxpoly._old_solver import Solution, Space, at_points, orthogonalise, stacked
from jaxpoly._precision import Abscissa, Array
from jaxpoly._runtime.reduce import maxima, sums


class Model(NamedTuple):
    """What is to be fitted, and which shortcuts to try. A shortcut that fails gives not `ok`."""

    degree: int
    intercept: bool = True
    complete: bool = False  # assume that no point is missing
    quick: bool = False  # assume that the three-term recurrence is accurate enough

    @property
    def unknowns(self) -> int:
        return self.degree + self.intercept


class Series(NamedTuple):
    """Data with points along the last axis. No `sigma` means equal weights."""

    x: Abscissa
    y: Array
    sigma: Array | None = None


class Frame(NamedTuple):
    """The map t = (x − high − low) / scale. `high` has few digits, so it survives float32."""

    high: Array
    low: Array
    scale: Array

    def values(self, x: Abscissa, model: Model) -> tuple[Array, Array]:
        """t, and the first polynomial: 1, or a multiple of x if there is no intercept."""
        low = 0 if x.low is None else x.low
        # The barrier keeps XLA from adding the two parts of a constant centre together.
        t = (x.high - lax.optimization_barrier(self.high) + (low - self.low)) * (1 / self.scale)
        return t, jnp.ones_like(t) if model.intercept else (x.high + low) * self._slope(model)

    def powers(self, model: Model, origin: Array = 0, unit: Array = 1) -> Space:
        """Polynomials as coefficients of the powers of (x − origin) / unit."""
        one, variable = jnp.eye(2, model.degree + 1, dtype=self.scale.dtype)
        start = one if model.intercept else (origin * one + unit * variable) * self._slope(model)
        centre, inverse = self.high - origin + self.low, 1 / self.scale

        def times_t(coef: Array) -> Array:
            raised = jnp.pad(coef[:-1], [(1, 0)] + [(0, 0)] * (coef.ndim - 1))
            return (unit * raised - centre * coef) * inverse

        return Space(start, times_t)

    def _slope(self, model: Model) -> Array:
        return min(model.degree, 1) / (jnp.abs(self.high) + self.scale)


class Factored(NamedTuple):
    """A solved series, with what it takes to draw conclusions from it."""

    frame: Frame
    solution: Solution
    bounds: Array  # the least and the greatest x
    x: Abscissa  # x, y and weight are zero at a gap
    y: Array
    weight: Array  # (unit / sigma)²
    unit: Array  # the least sigma, divided out so that weights cannot overflow
    penalty: Array | None  # ridge · unit²
    present: Array
    valid: Array  # no infinite data, and no sigma ≤ 0

    @property
    def ok(self) -> Array:
        steps, amounts = self.solution[:2]
        # Where gaps were assumed away, one in x shows in α and one in y shows in the amounts.
        alpha = steps[0].alpha if isinstance(steps, list) else steps.alpha[0]
        return self.valid & self.solution.ok & jnp.isfinite(alpha + amounts[-1])

    @property
    def misfit(self) -> Array:
        """√Σ weight·residual², with no overflow, and with a gradient at a perfect fit."""
        residual = self.solution.residual[0]
        (largest,) = maxima(jnp.abs(residual))
        scale = jnp.where(largest > 0, largest, 1)
        (total,) = sums(self.weight * (residual / scale) ** 2)
        return scale * safe_sqrt(total)


def safe_sqrt(value: Array) -> Array:
    """The square root, with a gradient of 0 at 0."""
    return jnp.where(value == 0, 0, jnp.sqrt(jnp.where(value == 0, 1, value)))


def factor(model: Model, series: Series, ridge: Array | None) -> Factored:
    """Solve one series of shape `(n,)`. Unless `model` has shortcuts, every result is finite."""
    x, y, sigma = series
    present = jnp.ones(y.shape, bool) if model.complete else is_present(jnp, series)
    good = present if sigma is None else (sigma > 0) & (sigma < jnp.inf)
    if not model.complete:
        good &= jnp.isfinite(x.high) & jnp.isfinite(y)
    valid = sums((present & ~good).astype(y.dtype))[0] == 0
    if not model.complete:
        present &= good
        # 0 * NaN is NaN, in values and in gradients, so the data go along with the weight.
        x, y = jax.tree.map(lambda column: jnp.where(present, column, 0), (x, y))
    frame, bounds = _frame(x, present)
    t, start = (jnp.where(present, column, 0) for column in frame.values(x, model))

    unit, weight, penalty = jnp.ones((), y.dtype), present.astype(y.dtype), None
    if sigma is not None:
        least = -maxima(jnp.where(present, -sigma, -jnp.inf))[0]
        unit = jnp.where(jnp.isfinite(least), least, 1)
        weight *= (unit / jnp.where(present, sigma, unit)) ** 2
    if ridge is not None:
        valid &= (ridge >= 0) & (ridge < jnp.inf)
        penalty = jnp.where(valid, ridge, 0) * unit**2
    # Equal weights need no multiplying: `start` is zero at a gap, and so is all that follows it.
    solution = project(model, frame, t, start, y, None if sigma is None else weight, penalty)
    if not model.unknowns:
        solution = solution._replace(ok=jnp.array(True))
    return Factored(frame, solution, bounds, x, y, weight, unit, penalty, present, valid)


def project(
    model: Model,
    frame: Frame,
    t: Array,
    start: Array,
    y: Array,
    weight: Array | None,
    ridge: Array | None,
) -> Solution:
    """Run the solver on clean points. Its vectors are pairs of values and coefficients of x.

    Only a ridge needs the coefficients, so without one they are None.
    """
    size = max(model.unknowns, 1)
    points = at_points(t, start)
    if ridge is None:
        space = Space((start, None), lambda q: (points.times_t(q[0]), None))
        weights = None if weight is None else (weight, None)
        return orthogonalise(space, (y, None), weights, size, 0 if model.quick else 1)
    powers = frame.powers(model)
    first = lax.broadcast_in_dim(powers.start, (model.degree + 1, *y.shape[1:]), [0])
    return orthogonalise(
        Space((start, first), lambda q: (points.times_t(q[0]), powers.times_t(q[1]))),
        (y, jnp.zeros_like(first)),
        (jnp.ones_like(y) if weight is None else weight, ridge),
        size,
        passes=2,
        penalised=ridge > 0,
    )


def basis_values(solution: Solution) -> Array:
    """qₖ at each of the points, as `(size, n)`."""
    return stacked(solution.basis)[0]


def is_present(xp: Any, series: Series) -> Array:
    """Which points count: those with no NaN in x or y, and a sigma short of infinite."""
    present = ~(xp.isnan(series.x.high) | xp.isnan(series.y))
    return present if series.sigma is None else present & (series.sigma != xp.inf)


def _frame(x: Abscissa, present: Array) -> tuple[Frame, Array]:
    def span(values: Array) -> tuple[Array, Array]:
        top, depth = maxima(*(jnp.where(present, v, -jnp.inf) for v in (values, -values)))
        return jnp.where(top >= -depth, -depth, 0), jnp.where(top >= -depth, top, 0)

    bottom, top = span(x.high)
    bounds, middle = jnp.stack([bottom, top]), top / 2 + bottom / 2
    high = lax.reduce_precision(middle, jnp.finfo(middle.dtype).nexp, 23)
    low = middle - high
    if x.low is not None:
        bottom, top = span(x.high - high + x.low)
        low = top / 2 + bottom / 2
    half = top / 2 - bottom / 2
    scale = jnp.where(half > 0, half, jnp.where(high == 0, 1, jnp.abs(high)))
    return Frame(high, low, scale), bounds
