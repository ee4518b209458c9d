"""A curve that the user gives: a formula, a JAX function or a `Fit`, behind one interface."""

import dataclasses
import functools
from collections.abc import Callable
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np

from jaxpoly._fitting.fitted import Fit
from jaxpoly._lab import quadrature
from jaxpoly._lab.formula import Formula, parse
from jaxpoly._lab.traced import UNTRACEABLE, Traced
from jaxpoly._runtime.compiling import program
from jaxpoly._text.numbers import exactly
from jaxpoly._types import Array

PIECE = 4096  # points in each call of a function on the host, so that one program serves all


@dataclasses.dataclass(frozen=True, eq=False)
class Function:
    """A JAX function of x or a `Fit`, equal to another if it computes the same."""

    text: str
    function: Callable
    name: str  # what messages call it
    dtype: np.dtype = np.dtype(float)  # in which it is traced

    @functools.cached_property
    def traced(self) -> Traced:
        point = jax.ShapeDtypeStruct((), self.dtype)
        try:
            return Traced(self._at, point, x64=self.dtype == np.float64)
        except UNTRACEABLE:
            raise ValueError(
                f"the {self.name} cannot be traced by JAX: write it with jax.numpy, and jnp.where "
                "for `if`. Nor can it depend on an argument of jax.jit, jax.vmap or jax.grad"
            ) from None

    def __call__(self, xp: ModuleType, x: Array) -> Array:
        if xp is not np:
            return jnp.vectorize(self.traced if x.dtype == self.dtype else self._at)(x)
        if isinstance(self.function, Fit):
            return np.asarray(self.function(x), float)
        pieces = np.resize(x, (-(-x.size // PIECE), PIECE))
        compiled = program(self, (jnp,), (pieces[0],))
        return np.concatenate([compiled(piece) for piece in pieces])[: x.size].reshape(x.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Function) and self.traced == other.traced

    def __hash__(self) -> int:
        return hash(self.traced)

    def _at(self, point: Array) -> Array:
        value = jnp.asarray(self.function(point))
        if value.size != 1 or jnp.iscomplexobj(value):
            raise ValueError(f"the {self.name} must give one real number for each x")
        return value.reshape(()).astype(point.dtype)


Target = Formula | Function


def as_target(target: object, name: str = "target") -> Target:
    """`name` is what messages call the curve."""
    if isinstance(target, str | int | float | np.integer | np.floating):
        return parse(str(target))
    if not callable(target):
        raise ValueError(f"{name} must be a formula, a function of x or a Fit, not {target!r}")
    if not isinstance(target, Fit):
        return Function(getattr(target, "__name__", "a function"), target, name)
    with jax.transfer_guard("allow"):
        fit = jax.tree.map(np.array, target)
    if fit.ok.ndim or not fit.ok:
        raise ValueError(f"a Fit that is the {name} must be a single fit, and ok")
    return Function(f"a fit of degree {fit.degree}", fit, name)


def in_dtype(target: Target, dtype: np.dtype) -> Target:
    """The target as the key of a program that computes in `dtype`."""
    if isinstance(target, Formula) or target.dtype == dtype:
        return target
    return dataclasses.replace(target, dtype=dtype)


def values(target: Target, x: np.ndarray, name: str = "target") -> np.ndarray:
    """The target at each of some x, where it has to be finite."""
    y = np.asarray(target(np, x))
    if not (finite := np.isfinite(y)).all():
        raise ValueError(f"the {name} is not finite at x = {exactly(x[finite.argmin()])}")
    return y


def survey(target: Target, lo: float, hi: float, name: str = "target") -> quadrature.Survey:
    """A rule for averages over the domain, and the target's values on it. Poles are refused."""
    # A formula cannot change, but a function can, through a callback.
    look = _remembered_survey if isinstance(target, Formula) else _survey
    return look(target, lo, hi, name)


def largest_value(target: Target, lo: float, hi: float, name: str = "target") -> float:
    """The greatest magnitude on the domain. Poles are refused."""
    return survey(target, lo, hi, name).height


def _survey(target: Target, lo: float, hi: float, name: str) -> quadrature.Survey:
    return quadrature.survey(lambda x: np.asarray(target(np, x)), lo, hi, name)


_remembered_survey = functools.lru_cache(maxsize=8)(_survey)
