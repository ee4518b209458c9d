"""A curve that the user gives: a formula, a function or a `Fit`, behind one interface."""

import contextlib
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
from jaxpoly._lab.traced import UNTRACEABLE, Traced, Unrepeatable, generator_states, traced_twice
from jaxpoly._runtime.compiling import numpy_rules, program
from jaxpoly._text.numbers import exactly
from jaxpoly._types import Array

PIECE = 4096  # points in each call of a function on the host, so that one program serves all
PROBES = 17  # points at which a NumPy function must give the same alone as together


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
        return traced_twice(self._at, point, x64=self.dtype == np.float64)

    @property
    def may_mix_x(self) -> bool:
        """It is traced at one x, where `x.mean()` is x, so any reduction calls for a check."""
        return not isinstance(self.function, Fit) and any(
            str(part).startswith(("reduce", "cum")) for part in self.traced.fingerprint
        )

    def __call__(self, xp: ModuleType, x: Array) -> Array:
        """Inside a program if `xp` is jax.numpy, and by a program of its own if it is NumPy."""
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


@dataclasses.dataclass(frozen=True, eq=False)
class HostFunction:
    """A function that JAX cannot trace, of NumPy arrays or of one number. Programs call it back."""

    text: str
    function: Callable
    name: str

    def __call__(self, xp: ModuleType, x: Array) -> Array:
        if xp is np:
            return self._values(np.asarray(x, float).ravel()).reshape(x.shape)

        # Numbers travel as their bits, since JAX may call back in a thread that has 64 bits off.
        def callback(bits: Array) -> np.ndarray:
            y = self(np, np.asarray(bits).view(x.dtype))
            return np.asarray(y, x.dtype).view(np.uint32)

        bits = x.view(np.uint32)
        result = jax.ShapeDtypeStruct(bits.shape, bits.dtype)
        return jax.pure_callback(callback, result, bits, vmap_method="expand_dims").view(x.dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HostFunction) and self.function is other.function

    def __hash__(self) -> int:
        return id(self.function)

    def check_repeatable(self, x: np.ndarray) -> None:
        before = generator_states()
        together, alone = self._values(x), np.concatenate([self._values(a) for a in x[:, None]])
        rounding = 1e-6 * np.abs(together[np.isfinite(together)]).max(initial=0)
        same = np.allclose(together, alone, rtol=0, atol=rounding, equal_nan=True)
        if not same or generator_states() != before:
            raise _not_a_curve(self.name)

    def _values(self, x: np.ndarray) -> np.ndarray:
        try:
            with np.errstate(all="ignore"), jax.enable_x64(True), numpy_rules():
                y = _on_each(self.function, x)
        except UNTRACEABLE:
            raise ValueError(
                f"the {self.name} cannot be traced: it depends on an argument of jax.jit, "
                "jax.vmap or jax.grad"
            ) from None
        except Exception as error:
            raise ValueError(f"the {self.name} failed: {type(error).__name__}: {error}") from error
        if y.size != x.size or y.dtype.kind not in "biuf":
            raise ValueError(f"the {self.name} must give one real number for each x")
        return y.ravel().astype(float)


def _on_each(function: Callable, x: np.ndarray) -> np.ndarray:
    """All at once if the function can, and otherwise one number at a time, as `math.sin` needs."""
    with contextlib.suppress(Exception):
        if (y := np.asarray(function(x.copy()))).shape == x.shape:
            return y
    return np.array([function(point) for point in x])


type Target = Formula | Function | HostFunction


def as_target(target: object, name: str = "target") -> Target:
    """`name` is what messages call the curve."""
    if isinstance(target, str | int | float | np.integer | np.floating):
        return parse(str(target))
    if not callable(target):
        raise ValueError(f"{name} must be a formula, a function of x or a Fit, not {target!r}")
    if not isinstance(target, Fit):
        return _as_function(getattr(target, "__name__", "a function"), target, name)
    with jax.transfer_guard("allow"):
        fit = jax.tree.map(np.array, target)
    if fit.ok.ndim or not fit.ok:
        raise ValueError(f"a Fit that is the {name} must be a single fit, and ok")
    if len(fit.variables) > 1:
        raise ValueError(
            f"a Fit that is the {name} must be in one variable: fix the others with at"
        )
    return Function(f"a fit of degree {fit.degree}", fit, name)


def _as_function(text: str, function: Callable, name: str) -> Function | HostFunction:
    try:
        hash(traceable := Function(text, function, name))  # which traces it
    except Unrepeatable:
        raise _not_a_curve(name) from None
    except Exception:  # if it fails on NumPy arrays too, that is the error to report
        return HostFunction(text, function, name)
    return traceable


def _not_a_curve(name: str) -> ValueError:
    return ValueError(
        f"the {name} must depend on each x alone, and draw no random numbers: the laboratory "
        "draws the noise itself, so give its standard deviation as noise="
    )


def in_dtype(target: Target, dtype: np.dtype) -> Target:
    """The target as the key of a program that computes in `dtype`."""
    if not isinstance(target, Function) or target.dtype == dtype:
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


def _survey(target: Target, lo: float, hi: float, name: str) -> quadrature.Survey:
    if isinstance(target, HostFunction) or (isinstance(target, Function) and target.may_mix_x):
        on_host = HostFunction(target.text, target.function, name)
        on_host.check_repeatable(np.linspace(lo, hi, PROBES))
    return quadrature.survey(lambda x: np.asarray(target(np, x)), lo, hi, name)


_remembered_survey = functools.lru_cache(maxsize=8)(_survey)
