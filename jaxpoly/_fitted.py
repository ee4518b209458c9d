"""`Fit`: the result of `fit`."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoly import _equation, _evaluate
from jaxpoly._evaluate import at_each_x, for_each_series
from jaxpoly._precision import Array, cast, is_concrete, working_type
from jaxpoly._series import Frame, Model
from jaxpoly._solver import Step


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
        return at_each_x(_evaluate.curve, self, x)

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
        xp = working_type(self.coef)[0]
        spread, known = _evaluate.spread(xp, self, absolute=False)
        return xp.where(known, spread / self._design.unit, xp.nan)[()]

    @property
    def cov(self) -> Array:
        """The covariance of `coef`, as `(..., degree + 1, degree + 1)`."""
        return for_each_series(_evaluate.covariance, self)

    @property
    def stderr(self) -> Array:
        """The standard error of each coefficient."""
        return for_each_series(_evaluate.in_powers, self)[1]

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
        error = np.asarray(at_each_x(_evaluate.curve_error, self, x))

        def per_series(value: Array) -> np.ndarray:
            return np.expand_dims(np.asarray(value), -1 if self.ok.ndim and np.ndim(x) else ())

        if kind == "prediction":
            scatter = per_series(self.noise_sd())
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
        if not hasattr(self.ok, "dtype") or not is_concrete(self.coef):
            return f"Fit(degree={self.degree}, coef={self.coef})"
        if self.ok.ndim or not self.ok:
            good = f"{np.sum(self.ok)} of {self.ok.size} ok"
            return f"Fit(degree={self.degree}, shape={self.ok.shape}, {good})"
        return _equation.describe(self._on_host())

    @property
    def domain(self) -> Array:
        """The least and the greatest x of the data, as `(..., 2)`."""
        return self._design.bounds

    def noise_sd(self) -> Array:
        """The standard deviation that the fit expects of a new, typical point."""
        spread, known = _evaluate.spread(np, self, self.absolute_sigma)
        return np.where(known, spread * self._design.typical_sigma / self._design.unit, np.nan)

    def _on_host(self) -> "Fit":
        return jax.tree.map(lambda a: np.asarray(a, float if a.dtype.kind == "f" else None), self)
