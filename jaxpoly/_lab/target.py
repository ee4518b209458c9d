"""The true curve: a formula, a JAX function or a `Fit`, behind one interface."""

import dataclasses
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpoly._batch import LENGTHS, pad_points
from jaxpoly._fitted import Fit
from jaxpoly._lab.formula import Formula, parse
from jaxpoly._precision import Array, run

ZOOM = 2048  # points in each look at the target


@dataclasses.dataclass(frozen=True)
class Function:
    """A JAX function, equal to another if it computes the same.

    Its identity would not do: a new lambda would recompile, and an old one whose globals have
    changed would give a stale answer.
    """

    text: str = dataclasses.field(compare=False)
    function: Callable = dataclasses.field(compare=False)
    program: str

    def __call__(self, xp: ModuleType, x: Array) -> Array:
        if xp is np:
            return run(np, self, (jnp,), pad_points(x, x[0], max(len(x), LENGTHS[-1])))[: len(x)]
        return _elementwise(self.function, x)


Target = Formula | Function


def as_target(target: Any) -> Target:
    if isinstance(target, str | int | float):
        return parse(str(target))
    if not callable(target):
        raise ValueError(f"target must be a formula, a function of x or a Fit, not {target!r}")
    text = getattr(target, "__name__", "a function")
    if isinstance(target, Fit):
        if target.ok.ndim or not target.ok:
            raise ValueError("a Fit that is the target must be a single fit, and ok")
        text, target = f"a fit of degree {target.degree}", jax.tree.map(np.array, target)
    try:
        with jax.enable_x64(True):
            traced = jax.jit(functools.partial(_elementwise, target))
            return Function(text, target, traced.lower(np.zeros(1)).as_text())
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        raise ValueError(
            "the target cannot be traced by JAX: write it with jax.numpy, and jnp.where for `if`"
        ) from None


def values(target: Target, x: np.ndarray) -> np.ndarray:
    """The target at each of some x, where it has to be finite."""
    y = target(np, x)
    if not (finite := np.isfinite(y)).all():
        raise ValueError(f"the target is not finite at x = {x[finite.argmin()]:.6g}")
    return y


def largest_value(target: Target, lo: float, hi: float) -> float:
    """The greatest magnitude on the domain. A pole that lies between the samples is refused."""
    x = np.linspace(lo, hi, ZOOM + 1)
    y = values(target, x)
    largest, bends = np.abs(y).max(), []
    # Follow the sharpest bend. As the view narrows, it fades at a kink and holds at a jump.
    for _ in range(4):
        bend = np.abs(np.diff(y / 4, 2))
        at = bend.argmax() + 1
        bends.append(bend[at - 1])
        x = np.linspace(x[max(at - 2, 0)], x[min(at + 2, ZOOM)], ZOOM + 1)
        y = values(target, x)
    if bends[-1] > 10 * max(bends[-2], 1e-6 * largest):
        raise ValueError(f"the target is not finite near x = {x[ZOOM // 2]:.6g}")
    return float(largest)


def _elementwise(function: Callable, x: Array) -> Array:
    def at(point: Array) -> Array:
        value = jnp.asarray(function(point))
        if value.size != 1 or jnp.iscomplexobj(value):
            raise ValueError("the target must give one real number for each x")
        return value.reshape(()).astype(x.dtype)

    return jnp.vectorize(at)(x)
