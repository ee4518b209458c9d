"""`Fit`: the result of `fit`."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxpoly._fitting import bands, calculus, evaluation, inverse, partial, statistics, storage
from jaxpoly._fitting.evaluation import at_each, elementwise, in_numpy, of_each
from jaxpoly._fitting.groups import labels_after
from jaxpoly._fitting.predictors import Variable, X, by_name, in_one_shape, new_x
from jaxpoly._fitting.terms import check_names, listed
from jaxpoly._runtime import checks
from jaxpoly._runtime.arrays import as_array, is_concrete, on_host, rules, working_type
from jaxpoly._solver.summary import Summary
from jaxpoly._text import equation, surface
from jaxpoly._types import Array, Powers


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

    def __call__(self, x: X) -> Array:
        """The polynomial at x, accurate even where `predict(coef, x)` cannot be.

        One fit takes x of any shape. A batch takes `(..., m)`, whose leading axes broadcast. Named
        variables come in a mapping or a DataFrame, and broadcast against each other.
        """
        return at_each(statistics.values, (), self._summary, new_x(x, self._settings.variables))

    @property
    def ok(self) -> Array:
        return self._summary.ok

    @property
    def coef(self) -> Array:
        """NaN where the dtype cannot hold one. The curve stands all the same."""
        return self._summary.coef

    @property
    def degree(self) -> int:
        """The highest total degree of a term."""
        return max(map(sum, self._exponents))

    @property
    def variables(self) -> tuple[str, ...]:
        """Their names, which is just "x" if it was a plain array."""
        return tuple("x" if own.name is None else own.name for own in self._settings.variables)

    @property
    def powers(self) -> Powers:
        """With named variables, a tuple of exponents for each coefficient.

        With a plain x, the powers that the curve has. `coef` is 0 at the others.
        """
        return (
            self._settings.powers if self._settings.variables[0].name is None else self._exponents
        )

    @property
    def terms(self) -> tuple[str, ...]:
        """A name for each coefficient, such as "1", "p" or "p^2 T"."""
        names = self.variables
        return tuple(equation.term_name(names, term) for term in self._exponents)

    @property
    def groups(self) -> np.ndarray | None:
        """The sorted labels of `by`, which run along the batch's first axis."""
        labels = self._settings.groups
        # A pytree keeps them even where `vmap` takes that axis off.
        return labels.values.copy() if labels and labels.values.shape == self.ok.shape[:1] else None

    @property
    def absolute_sigma(self) -> bool:
        return self._settings.absolute_sigma

    @property
    def robust(self) -> bool:
        return self._settings.robust

    @property
    def epoch(self) -> Any:
        """If x was dates, the day from whose midnight they are counted, in days.

        In several variables it is a dict, with the day for each that was dates.
        """
        epochs = {own.name: own.epoch for own in self._settings.variables if own.epoch is not None}
        return (epochs or None) if self._is_surface else self._settings.variables[0].epoch

    @property
    def domain(self) -> Array:
        """The least and the greatest x of the data, as `(..., 2)`. Any rounding is outward.

        In several variables it is `(..., variables, 2)`.
        """
        if not self._is_surface:
            return self._summary.domain
        return working_type(self.coef)[0].stack(self._summary.domain, -2)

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
        """The covariance of `coef`, as `(..., coefficients, coefficients)`."""
        return of_each(statistics.covariance, (self.absolute_sigma,), self._summary)

    @property
    def stderr(self) -> Array:
        """The standard error of each coefficient."""
        return of_each(statistics.stderr, (self.absolute_sigma,), self._summary)

    def stderr_at(self, x: X) -> Array:
        """The standard error of the curve at x."""
        return at_each(
            statistics.errors,
            (self.absolute_sigma,),
            self._summary,
            new_x(x, self._settings.variables),
        )

    def noise_sd(self, x: X | None = None) -> Array:
        """The standard deviation of a new y at x, or of a typical one. Not traceable."""
        if x is None:
            return elementwise(
                statistics.typical_noise, self.absolute_sigma, in_numpy(self._summary)
            )
        at = evaluation.concrete(new_x(x, self._settings.variables))
        return at_each(bands.noise_sd, (self.absolute_sigma,), in_numpy(self._summary), at)

    def in_powers_of(self, origin: X, unit: X = 1.0) -> tuple[Array, Array]:
        """The coefficients of the powers of (x − origin) / unit, and their standard errors.

        Several variables take both by name. The coefficients are those of `powers`, followed by any
        divisors of those terms that the fit lacks.
        """
        variables, static = self._settings.variables, (self.absolute_sigma,)
        unit = (
            unit
            if isinstance(unit, Mapping) or not self._is_surface
            else dict.fromkeys(self.variables, unit)
        )
        origins, units = by_name("origin", origin, variables), by_name("unit", unit, variables)
        start = tuple(
            evaluation.one_x("origin", *pair) for pair in zip(origins, variables, strict=True)
        )
        step = tuple(
            evaluation.one_x("unit", own, variable._replace(epoch=None)).values
            for own, variable in zip(units, variables, strict=True)
        )
        if self._is_surface:
            terms = self.powers, *static
            return evaluation.from_start(partial.in_powers_of, terms, self._summary, start, step)
        return evaluation.from_start(calculus.in_powers_of, static, self._summary, *start, *step)

    def interval(
        self,
        x: X,
        level: float = 0.95,
        kind: str = "confidence",
        sigma: ArrayLike | None = None,
    ) -> tuple[Array, Array]:
        """The lower and upper bounds for the curve at x, or for a new y (`kind="prediction"`).

        Uses Student's t, or the normal with `absolute_sigma`. `sigma` is the new point's, by
        default that of the data around x. Not traceable.
        """
        wanted = bands.request(self.absolute_sigma, level, kind, self._settings.derived)
        given = new_x(x, self._settings.variables)
        at = evaluation.concrete(given)
        more: tuple = ()
        if sigma is not None and kind == "prediction":
            at, *more = evaluation.with_sigma(at, sigma)  # type: ignore[assignment]
        found = at_each(bands.bounds, (wanted,), in_numpy(self._summary), at, *more)
        return evaluation.like_the_caller(found, self.coef, *evaluation.values_of(given))

    def at(self, values: Mapping[str, ArrayLike] | None = None, /, **named: ArrayLike) -> Fit:
        """The fit in the other variables, with these ones fixed. It keeps its uncertainties.

        Arrays of values give a batch, and broadcast against any batch of this fit.

        >>> import jaxpoly as jp
        >>> plane = jp.fit({"p": [0, 1, 0, 1], "T": [20, 20, 30, 30]}, [4, 6, 5, 7], 1)
        >>> plane.at(T=25).coef.round(9)
        array([4.5, 2. ])
        """
        given = {str(name): value for name, value in dict(values or {}, **named).items()}
        check_names("at", given, self.variables, needs_all=False)
        if len(given) == len(self.variables):
            raise ValueError("at must leave a variable free: for a value, call the fit itself")
        if not given:
            return self
        settings, fixed = self._settings, tuple(map(self.variables.index, given))
        x = in_one_shape(list(given.values()), tuple(settings.variables[j] for j in fixed))
        summary = evaluation.from_start(partial.at, (self.powers, fixed), self._summary, x)
        free = tuple(own for own in settings.variables if own.name not in given)
        terms = partial.remaining_terms(self.powers, fixed)
        settings = settings._replace(
            powers=terms if len(free) > 1 else tuple(power for (power,) in terms),
            variables=free,
            groups=settings.groups if summary.ok.ndim == self.ok.ndim else None,
        )
        return Fit(summary, settings)

    def deriv(self, m: int = 1, wrt: str | None = None) -> Fit:
        """The m-th derivative, with its uncertainties. On dates it is per day.

        In several variables, `wrt` names the one to differentiate by.

        >>> import jaxpoly as jp
        >>> slope = jp.fit([0, 1, 2, 3, 4], [0.1, 0.9, 4.1, 8.9, 16.0], 2).deriv()
        >>> f"{slope(3):.2f} ± {slope.stderr_at(3):.2f}"
        '5.99 ± 0.08'
        """
        if wrt is None and self._is_surface:
            raise ValueError(f"the fit is in {listed(self.variables)}: name one with wrt=")
        wrt = self.variables[0] if wrt is None else str(wrt)
        check_names("wrt", [wrt], self.variables, needs_all=False)
        summary, settings, variable = self._summary, self._settings, self.variables.index(wrt)
        for _ in range(min(checks.whole_number("m", m, 0, math.inf), self.degree + 1)):
            if self._is_surface:
                summary = of_each(partial.derivative, (settings.powers, variable), summary)
                powers: Powers = partial.derivative_terms(settings.powers, variable)
            else:
                summary = of_each(calculus.derivative, (), summary)
                powers = tuple(k - 1 for k in settings.powers if k)
            settings = settings._replace(powers=powers, derived=True)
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
        start = evaluation.one_x("lbnd", lbnd, self._only_variable("integ"))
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
        variable = self._only_variable("invert")
        wanted = bands.request(self.absolute_sigma, level, kind, self._settings.derived)
        values = as_array("y", y)
        found = inverse.read_backwards(
            wanted, in_numpy(self._summary), on_host(values), between, variable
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
        self._only_variable("to_numpy")
        if self.ok.ndim:
            raise ValueError("to_numpy takes one fit: pick it out with fit[index]")
        return equation.as_polynomial(Fit(in_numpy(self._summary), self._settings))

    def save(self, path: str | os.PathLike) -> None:
        """Write a file that `jaxpoly.load` reads. If that fails, an older file stays whole."""
        storage.write(path, self.__getstate__())

    @property
    def _is_surface(self) -> bool:
        return len(self._settings.variables) > 1

    @property
    def _exponents(self) -> Powers:
        """A tuple for each coefficient."""
        if self._is_surface:
            return self._settings.powers
        return tuple((k,) for k in range(self._summary.coef.shape[-1]))

    def _only_variable(self, method: str) -> Variable:
        if self._is_surface:
            raise ValueError(
                f"{method} needs a fit in one variable, and this is in {listed(self.variables)}: "
                "fix the others first, with fit.at(name=value)"
            )
        return self._settings.variables[0]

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

    def __getitem__(self, index: Any) -> Fit:
        """Some of a batch's fits. Text picks the group with that label."""
        len(self)
        labels = self.groups
        if isinstance(index, str):
            if labels is None or index not in labels.tolist():
                raise KeyError(f"there is no group {index!r}")
            index = labels.tolist().index(index)
        parts, rank = index if isinstance(index, tuple) else (index,), self.ok.ndim
        with rules(working_type(self.coef)[0]):
            self.ok[parts]  # too many indices would reach into the coefficients
            summary = jax.tree.map(
                lambda a: a[parts + (slice(None),) * (a.ndim - rank)], self._summary
            )
        kept = None if labels is None else labels_after(labels, self.ok.shape, parts)
        return Fit(summary, self._settings._replace(groups=kept))

    def __repr__(self) -> str:
        if not isinstance(self.coef, np.ndarray | jax.Array) or not is_concrete(self.coef):
            return f"Fit(coef={self.coef})"
        fit = Fit(in_numpy(self._summary), self._settings)
        if fit.ok.ndim or not fit.ok:
            good = f"{np.sum(fit.ok)} of {fit.ok.size} ok"
            return f"Fit(degree={fit.degree}, shape={fit.ok.shape}, {good})"
        return fit._describe([variable.meaning for variable in self._settings.variables], "y")

    def _equation(self) -> equation.Equation:
        """The shortest form that reproduces one NumPy fit."""
        if not self._is_surface:
            return equation.equation(self)
        spread = float(self._summary.total_norm) / math.sqrt(self.dof + len(self.coef))
        spread = spread if spread > 0 and not self._settings.derived else math.inf
        return surface.equation(self, partial.centred_terms(self.powers), spread)

    def _describe(self, meanings: Sequence[str], y_name: str) -> str:
        """The equation, each coefficient with its standard error, and how well it fits."""
        if self._is_surface:
            named = dict(zip(self.variables, meanings, strict=True))
            terms = partial.centred_terms(self.powers)
            lines = surface.describe(self._equation(), terms, named, y_name)
        else:
            lines = equation.describe(self, self._settings.powers, meanings[0], y_name)
        return "\n".join(lines if self._settings.derived else lines + equation.goodness(self))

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
