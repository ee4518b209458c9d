"""`Fit`: the result of `fit`."""

import math
import os
from collections.abc import Iterator

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._fitting import bands, calculus, evaluation, inverse, statistics, storage
from jaxpoly._fitting.evaluation import as_x, at_each, elementwise, in_numpy, of_each
from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import as_array, is_concrete, on_host, rules, working_type
from jaxpoly._solver.summary import Summary
from jaxpoly._text import equation
from jaxpoly._types import Array


@jax.tree_util.register_pytree_node_class
class Fit:
    """The result of `fit`: a pytree, callable on new x. Every array has the batch's leading axes.

    `coef`, `stderr` and `cov` refer to powers of the caller's own x. A series that is not `ok` has
    NaN for all of them.
    """

    __module__ = "jaxpoly"  # which is what a pickle then names
    __slots__ = ("_settings", "_summary")

    def __init__(self, summary: Summary, settings: storage.Settings) -> None:
        self._summary, self._settings = summary, settings

    def __call__(self, x: ArrayLike) -> Array:
        """The polynomial at x, accurate even where `predict(coef, x)` cannot be.

        One fit takes x of any shape. A batch takes `(..., m)`, whose leading axes broadcast.
        """
        return at_each(statistics.values, (), self._summary, as_x(x, self._settings))

    @property
    def ok(self) -> Array:
        return self._summary.ok

    @property
    def coef(self) -> Array:
        """NaN where the dtype cannot hold one. The curve stands all the same."""
        return self._summary.coef

    @property
    def degree(self) -> int:
        return self._summary.coef.shape[-1] - 1

    @property
    def powers(self) -> tuple[int, ...]:
        """The powers of x that the curve has. `coef` is 0 at the others."""
        return self._settings.powers

    @property
    def absolute_sigma(self) -> bool:
        return self._settings.absolute_sigma

    @property
    def robust(self) -> bool:
        return self._settings.robust

    @property
    def epoch(self) -> np.datetime64 | None:
        """If x was dates, the day from whose midnight they are counted, in days."""
        return self._settings.epoch

    @property
    def domain(self) -> Array:
        """The least and the greatest x of the data, as `(..., 2)`. Any rounding is outward."""
        return self._summary.domain

    @property
    def dof(self) -> Array:
        """Usable points less unknowns. Under a ridge, less the effective number of unknowns."""
        return self._summary.dof

    @property
    def residual_sd(self) -> Array:
        """√(chi2 / dof), or Huber's estimate if robust. NaN with no degree of freedom left."""
        return elementwise(statistics.residual_sd, self._summary)

    @property
    def chi2(self) -> Array:
        """Σ (residual / sigma)²."""
        return elementwise(statistics.chi2, self._summary)

    @property
    def r_squared(self) -> Array:
        """The weighted fraction of the variation about the mean, or about 0 with no constant."""
        return elementwise(statistics.r_squared, self._summary)

    @property
    def cov(self) -> Array:
        """The covariance of `coef`, as `(..., degree + 1, degree + 1)`."""
        return of_each(statistics.covariance, (self.absolute_sigma,), self._summary)

    @property
    def stderr(self) -> Array:
        """The standard error of each coefficient."""
        return of_each(statistics.stderr, (self.absolute_sigma,), self._summary)

    def stderr_at(self, x: ArrayLike) -> Array:
        """The standard error of the curve at x."""
        return at_each(
            statistics.errors, (self.absolute_sigma,), self._summary, as_x(x, self._settings)
        )

    def noise_sd(self, x: ArrayLike | None = None) -> Array:
        """The standard deviation of a new y at x, or of a typical one. Not traceable."""
        if x is None:
            return elementwise(
                statistics.typical_noise, self.absolute_sigma, in_numpy(self._summary)
            )
        at = evaluation.concrete(as_x(x, self._settings))
        return at_each(bands.noise_sd, (self.absolute_sigma,), in_numpy(self._summary), at)

    def in_powers_of(self, origin: ArrayLike, unit: ArrayLike = 1.0) -> tuple[Array, Array]:
        """The coefficients of the powers of (x − origin) / unit, and their standard errors."""
        start = evaluation.one_x("origin", origin, self._settings)
        step = evaluation.one_x("unit", unit, self._settings._replace(epoch=None)).values
        static = (self.absolute_sigma,)
        return evaluation.from_start(calculus.in_powers_of, static, self._summary, start, step)

    def interval(
        self,
        x: ArrayLike,
        level: float = 0.95,
        kind: str = "confidence",
        sigma: ArrayLike | None = None,
    ) -> tuple[Array, Array]:
        """The lower and upper bounds for the curve at x, or for a new y (`kind="prediction"`).

        Uses Student's t, or the normal with `absolute_sigma`. `sigma` is the new point's, by
        default that of the data around x. Not traceable.
        """
        wanted = bands.request(self.absolute_sigma, level, kind, self._settings.derived)
        given = as_x(x, self._settings)
        at = evaluation.concrete(given)
        more: tuple = ()
        if sigma is not None and kind == "prediction":
            at, *more = evaluation.with_sigma(at, sigma)  # type: ignore[assignment]
        found = at_each(bands.bounds, (wanted,), in_numpy(self._summary), at, *more)
        return evaluation.like_the_caller(found, self.coef, given.values)

    def deriv(self, m: int = 1) -> Fit:
        """The m-th derivative by x, with its uncertainties. On dates it is per day.

        >>> import jaxpoly as jp
        >>> slope = jp.fit([0, 1, 2, 3, 4], [0.1, 0.9, 4.1, 8.9, 16.0], 2).deriv()
        >>> f"{slope(3):.2f} ± {slope.stderr_at(3):.2f}"
        '5.99 ± 0.08'
        """
        summary, settings = self._summary, self._settings
        for _ in range(min(checks.whole_number("m", m, 0, math.inf), self.degree + 1)):
            summary = of_each(calculus.derivative, (), summary)
            settings = settings._replace(
                powers=tuple(k - 1 for k in settings.powers if k), derived=True
            )
        return Fit(summary, settings)

    def integ(self, m: int = 1, lbnd: ArrayLike = 0.0) -> Fit:
        """The integral from `lbnd` to x, taken m times, with its uncertainties.

        An `lbnd` too far from the data raises `ValueError`: the area up to them would be so large
        that its rounding would swamp the area under them.

        >>> import jaxpoly as jp
        >>> float(jp.fit([0, 1, 2], [1, 3, 5], 1).integ(lbnd=1)(2).round(9))
        4.0
        """
        summary, settings = self._summary, self._settings
        start = evaluation.one_x("lbnd", lbnd, self._settings)
        for _ in range(checks.whole_number("m", m, 0, checks.MAX_DEGREE)):
            summary = evaluation.from_start(calculus.integral, (), summary, start)
            settings = settings._replace(
                powers=(0, *(k + 1 for k in settings.powers)), derived=True
            )
        if is_concrete(summary.ok) and on_host(self.ok).any() and not on_host(summary.ok).any():
            raise ValueError(
                "lbnd is so far from the data that the integral would lose its digits "
                "there: pass an lbnd among them, such as the least x. It is 0 by default"
            )
        return Fit(summary, settings)

    def invert(
        self,
        y: ArrayLike,
        level: float = 0.95,
        kind: str = "prediction",
        between: ArrayLike | None = None,
    ) -> inverse.Inverse:
        """The x at which the curve equals y, and where the band of that `kind` crosses y.

        It looks within the data's range, or `between` two x. A bound is infinite where the band
        never crosses. With no crossing or several, one fit and one y raise `ValueError`, and
        anything else gets NaN. Shapes are as for `fit(x)`. Not traceable.

        >>> import jaxpoly as jp
        >>> line = jp.fit([0, 1, 2, 3, 4], [0.1, 1.9, 4.1, 5.9, 8.0], 1)
        >>> [round(float(x), 2) for x in line.invert(5)]
        [2.51, 2.3, 2.71]
        """
        wanted = bands.request(self.absolute_sigma, level, kind, self._settings.derived)
        values = as_array("y", y)
        found = inverse.read_backwards(
            wanted, in_numpy(self._summary), on_host(values), between, self._settings
        )
        return (
            found
            if self.epoch is not None
            else evaluation.like_the_caller(found, self.coef, values)
        )

    def to_numpy(self) -> np.polynomial.Polynomial:
        """One fit as a NumPy polynomial. Not traceable.

        Its `coef` is this fit's where powers of x reproduce the curve. Where they cancel, it has a
        `domain` instead, and its coefficients are for the mapped variable. Where those cancel too,
        as at high degree, it raises `ValueError`.
        """
        if self.ok.ndim:
            raise ValueError("to_numpy takes one fit: pick it out with fit[index]")
        return equation.as_polynomial(Fit(in_numpy(self._summary), self._settings))

    def save(self, path: str | os.PathLike) -> None:
        """Write a file that `jaxpoly.load` reads. If that fails, an older file stays whole."""
        storage.write(path, self.__getstate__())

    def _nodes(self) -> Array:
        """The x on which one fit's Newton form rests. They show where its data are."""
        return self._summary.origin + self._summary.basis.nodes

    def __len__(self) -> int:
        if not self.ok.ndim:
            raise TypeError("this is one fit, not a batch: its coefficients are fit.coef")
        return len(self.ok)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Fit]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, index: object) -> Fit:
        """Some of a batch's fits."""
        len(self)
        parts, rank = index if isinstance(index, tuple) else (index,), self.ok.ndim
        with rules(working_type(self.coef)[0]):
            self.ok[parts]  # too many indices would reach into the coefficients
            return jax.tree.map(lambda a: a[parts + (slice(None),) * (a.ndim - rank)], self)

    def __repr__(self) -> str:
        if not isinstance(self.coef, np.ndarray | jax.Array) or not is_concrete(self.coef):
            return f"Fit(coef={self.coef})"
        fit = Fit(in_numpy(self._summary), self._settings)
        if fit.ok.ndim or not fit.ok:
            good = f"{np.sum(fit.ok)} of {fit.ok.size} ok"
            return f"Fit(degree={fit.degree}, shape={fit.ok.shape}, {good})"
        x_name = "days" if self._settings.durations else "x"
        x_name = x_name if fit.epoch is None else f"days since {fit.epoch}"
        return equation.describe(fit, x_name, goodness=not self._settings.derived)

    def __getstate__(self) -> storage.Plain:
        return storage.as_plain(self._summary, self._settings)

    def __setstate__(self, state: storage.Plain) -> None:
        self._summary, self._settings = storage.from_plain(state, "the pickle")

    def tree_flatten(self) -> tuple[tuple[Summary], storage.Settings]:
        return (self._summary,), self._settings

    @classmethod
    def tree_unflatten(cls, settings: storage.Settings, children: tuple[Summary]) -> Fit:
        return cls(*children, settings)


def load(path: str | os.PathLike) -> Fit:
    """Read what `Fit.save` wrote, in this release or an earlier one. Nothing in it is executed.

    >>> import jaxpoly as jp, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     jp.fit([0, 1, 2], [1, 3, 5], 1).save(path := pathlib.Path(folder, "line.npz"))
    ...     print(load(path)(3).round(9))
    7.0
    """
    return Fit(*storage.from_plain(storage.read(path), str(path)))
