"""`Fit`: a fitted polynomial, and what follows from it."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxpoly import _batch, _checks, _equation
from jaxpoly._precision import Abscissa, Array, as_abscissa, as_array, cast, run, working_type
from jaxpoly._series import Frame, Model, safe_sqrt
from jaxpoly._solver import Step, at_points, combine, expand, stacked, unstacked

LEAST_DOF = 1e-6  # a ridge leaves a fraction, which below this is mostly rounding


class Design(NamedTuple):
    """What a fit knows of its x and sigma."""

    frame: Frame
    steps: Step
    bounds: Array  # the least and the greatest x
    unit: Array  # the sigma of a point of weight 1
    typical_sigma: Array  # the root mean square
    dof: Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The result of `fit`: a pytree, callable on new x. Every field has the batch's leading axes.

    `coef`, `stderr` and `cov` refer to powers of the caller's own x. A series that is not `ok` has
    NaN for all of them.
    """

    ok: Array
    coef: Array
    # These stay finite where `ok` is false, so that such a series cannot spoil a gradient.
    _amounts: Array
    _misfit: Array
    _design: Design
    _model: Model = dataclasses.field(metadata={"static": True})
    absolute_sigma: bool = dataclasses.field(metadata={"static": True})

    def __call__(self, x: Any) -> Array:
        """The polynomial at x, accurate even where `predict(coef, x)` cannot be.

        One fit takes x of any shape. A batch takes `(..., m)`, whose leading axes broadcast.
        """
        return self._at(_value, x)

    @property
    def degree(self) -> int:
        return self._model.degree

    @property
    def dof(self) -> Array:
        """Usable points less unknowns. Under a ridge, less the effective number of unknowns."""
        return self._design.dof

    @property
    def residual_sd(self) -> Array:
        """√(Σ (residual / sigma)² / dof). NaN when no degree of freedom is left."""
        xp = self._xp()
        spread, known = _spread(xp, self, absolute=False)
        return xp.where(known, spread / self._design.unit, xp.nan)[()]

    @property
    def cov(self) -> Array:
        """The covariance of `coef`, as `(..., degree + 1, degree + 1)`."""
        return self._each(_covariance)

    @property
    def stderr(self) -> Array:
        """The standard error of each coefficient."""
        return self._each(_in_powers)[1]

    def interval(
        self, x: Any, level: float = 0.95, kind: str = "confidence", sigma: Any = None
    ) -> tuple[Array, Array]:
        """The lower and upper bounds for the curve at x, or for a new y (`kind="prediction"`).

        Uses Student's t, or the normal with `absolute_sigma`. `sigma` is the new point's, by
        default the root mean square of the fit's. Not traceable.
        """
        from scipy import special  # slow to import, and needed only here

        if kind not in ("confidence", "prediction"):
            raise ValueError(f"kind must be 'confidence' or 'prediction', not {kind!r}")
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level}")
        centre = self(x)
        error = np.asarray(self._at(_error, x))

        def per_series(value: Array) -> np.ndarray:
            return (
                np.asarray(value)[..., None] if self.ok.ndim and np.ndim(x) else np.asarray(value)
            )

        if kind == "prediction":
            scatter = per_series(self._noise())
            if sigma is not None:
                if not np.all(np.isfinite(sigma) & np.greater_equal(sigma, 0)):
                    raise ValueError("the new point's sigma must be finite, and 0 or more")
                scatter = scatter * np.asarray(sigma) / per_series(self._design.typical_sigma)
            error = np.hypot(error, scatter)
        # Series mostly share their dof, and a quantile costs more than a fit.
        dofs, which = np.unique(np.inf if self.absolute_sigma else self.dof, return_inverse=True)
        quantile = special.stdtrit(dofs.astype(float), (1 + level) / 2)[which]
        half = per_series(quantile.reshape(() if self.absolute_sigma else self.ok.shape)) * error
        return centre - cast(half, centre.dtype), centre + cast(half, centre.dtype)

    def to_numpy(self) -> np.polynomial.Polynomial:
        """One fit as a NumPy polynomial. Not traceable.

        Its `coef` is this fit's where powers of x reproduce the curve. Where they cancel, it has a
        `domain` instead, and its coefficients are for the mapped variable.
        """
        if self.ok.ndim:
            raise ValueError("to_numpy takes one fit: pick it out with fit[index]")
        return _equation.as_polynomial(self._on_host())

    def __getitem__(self, index: Any) -> "Fit":
        """Some of a batch's fits."""
        if not self.ok.ndim:
            raise TypeError("this is one fit, not a batch: its coefficients are fit.coef")
        index = index if isinstance(index, tuple) else (index,)
        rank = self.ok.ndim
        return jax.tree.map(lambda a: a[index + (slice(None),) * (a.ndim - rank)], self)

    def __repr__(self) -> str:
        if not isinstance(self.ok, np.generic | np.ndarray | jax.Array) or isinstance(
            self.coef, jax.core.Tracer
        ):
            return f"Fit(degree={self.degree}, coef={self.coef})"
        if self.ok.ndim or not self.ok:
            return f"Fit(degree={self.degree}, shape={self.ok.shape}, ok: {np.sum(self.ok)} of {self.ok.size})"
        return _equation.describe(self._on_host())

    def _noise(self) -> Array:
        """The standard deviation that the fit expects of a new, typical point."""
        spread, known = _spread(np, self, self.absolute_sigma)
        return np.where(known, spread * self._design.typical_sigma / self._design.unit, np.nan)

    def _shifted(self, origin: float, unit: float) -> tuple[Array, Array]:
        """One NumPy fit's coefficients and standard errors for powers of (x − origin) / unit."""
        return run(np, _in_powers, (), _as_arrays(self), np.asarray(origin), np.asarray(unit))

    def _on_host(self) -> "Fit":
        return jax.tree.map(lambda a: np.asarray(a, float if a.dtype.kind == "f" else None), self)

    def _xp(self) -> Any:
        return working_type(self.coef)[0]

    def _each(self, function: Callable, *points: Abscissa, batch: Any = None) -> Any:
        """`function(fit, *points)` for each series."""
        xp = working_type(self.coef, *jax.tree.leaves(points))[0]
        batch = self.ok.shape if batch is None else batch
        args = (_as_arrays(self) if xp is np else self, *points)
        if not batch:
            return run(xp, function, (), *args)
        ranks = (
            jax.tree.map(lambda _: self.ok.ndim, self),
            *jax.tree.map(lambda a: a.ndim - 1, points),
        )
        rows, kept = _batch.as_rows(xp, args, ranks, batch)
        return _batch.from_rows(
            _batch.map_rows(xp, function, (), rows, kept, math.prod(batch)), batch
        )

    def _at(self, function: Callable, x: Any) -> Array:
        x = as_array("x", x)
        xp, dtype = working_type(self.coef, x)
        fit = self if xp is np else jax.tree.map(lambda a: _narrowed(a, dtype), self)
        points = as_abscissa(x.reshape(x.shape if self.ok.ndim and x.ndim else -1), dtype)
        if self.ok.ndim:
            batch = _checks.batch_shape(fit=self.ok.shape, x=points.high.shape[:-1])
            _checks.check_size("the size of the result", math.prod(batch) * points.high.shape[-1])
            values = fit._each(function, points, batch=batch)
            return values if x.ndim else values[..., 0]
        if xp is np:
            width = _batch.padded_length(min(x.size, _batch.LENGTHS[-1]))
            points = _batch.pad_points(points, 0, max(-(-x.size // width), 1) * width)
            if x.size > width:
                points = jax.tree.map(lambda a: a.reshape(-1, width), points)
        values = fit._each(function, points, batch=points.high.shape[:-1])
        return values.reshape(-1)[: x.size].reshape(x.shape)[()]


def _as_arrays(fit: Fit) -> Fit:
    return jax.tree.map(np.asarray, fit)


def _narrowed(leaf: Array, dtype: np.dtype) -> Array:
    return cast(leaf, dtype) if leaf.dtype.kind == "f" else leaf


def _spread(xp: Any, fit: Fit, absolute: bool) -> tuple[Array, Array]:
    """The standard deviation of a y of weight 1, always finite, and whether it is known."""
    if absolute:
        return fit._design.unit, fit.ok
    free = fit.dof > LEAST_DOF
    return fit._misfit / xp.sqrt(
        xp.where(free, fit.dof, 1).astype(fit._misfit.dtype)
    ), fit.ok & free


def _basis_at(fit: Fit, x: Abscissa) -> Any:
    return expand(unstacked(fit._design.steps), at_points(*fit._design.frame.values(x, fit._model)))


def _value(fit: Fit, x: Abscissa) -> Array:
    missing = jnp.isnan(x.high)
    x = jax.tree.map(
        lambda part, at: jnp.where(missing, at, part),
        x,
        Abscissa(fit._design.frame.high, None if x.low is None else 0),
    )
    return jnp.where(fit.ok & ~missing, combine(fit._amounts, _basis_at(fit, x)), jnp.nan)


def _error(fit: Fit, x: Abscissa) -> Array:
    spread, known = _spread(jnp, fit, fit.absolute_sigma)
    squares = jax.tree.map(jnp.square, _basis_at(fit, x))
    return jnp.where(
        known, spread * jnp.sqrt(combine(1 / fit._design.steps.norm, squares)), jnp.nan
    )


def _root_covariance(fit: Fit, *variable: Array) -> tuple[Array, Array, Array]:
    """The basis in powers, a matrix R with cov = Rᵀ R, and whether that is known."""
    frame, steps = fit._design[:2]
    powers = stacked(expand(unstacked(steps), frame.powers(fit._model, *variable)))
    spread, known = _spread(jnp, fit, fit.absolute_sigma)
    return powers, powers * (spread / jnp.sqrt(steps.norm))[:, None], known


def _covariance(fit: Fit) -> Array:
    _, root, known = _root_covariance(fit)
    return jnp.where(known, jnp.matmul(root.T, root, precision="highest"), jnp.nan)


def _in_powers(fit: Fit, *variable: Array) -> tuple[Array, Array]:
    powers, root, known = _root_covariance(fit, *variable)
    largest = jax.lax.stop_gradient(jnp.abs(root).max(0))  # the variance alone may overflow
    stderr = largest * safe_sqrt(((root / jnp.where(largest > 0, largest, 1)) ** 2).sum(0))
    return combine(fit._amounts, powers), jnp.where(known, stderr, jnp.nan)
