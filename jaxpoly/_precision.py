"""NumPy in, float64 out; JAX in, the caller's dtype out. Decided here, once."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

# A NumPy array or a JAX array, whichever the caller passed. Neither library has a type for both.
Array = Any


class Abscissa(NamedTuple):
    """x as `high + low`, so that timestamps survive a dtype with too few digits for them."""

    high: Array
    low: Array | None = None


def as_array(name: str, value: Any) -> Array:
    """A JAX array as it is, and anything else as real NumPy numbers with NaN where masked."""
    if isinstance(value, np.ma.MaskedArray):
        value = value.astype(float).filled(np.nan)
    if not isinstance(value, np.ndarray | jax.Array):
        try:
            value = np.asarray(value)
        except jax.errors.TracerArrayConversionError:
            value = jnp.asarray(value)
    kind = value.dtype.kind
    if kind in "cmMSU":
        cure = "; subtract a start and divide by a unit of time" if kind in "mM" else ""
        raise ValueError(f"{name} must hold real numbers, not {value.dtype}{cure}")
    if isinstance(value, np.ndarray):
        return np.asarray(value, float if kind == "O" else None)
    return value


def working_type(*arrays: Array | None) -> tuple[ModuleType, np.dtype]:
    """The library and the dtype that a call on these arrays computes in."""
    from_jax = [a for a in arrays if a is not None and not isinstance(a, np.ndarray | np.generic)]
    if not from_jax:
        return np, np.dtype(float)
    floats = [
        a.dtype for a in from_jax if jnp.issubdtype(a.dtype, jnp.floating) and not a.weak_type
    ]
    widest = np.dtype(f"f{max([4, *(d.itemsize for d in floats)])}") if floats else float
    return jnp, np.dtype(jax.dtypes.canonicalize_dtype(widest))


def as_floats(**values: Any) -> tuple[ModuleType, list[Array]]:
    """The library to compute with, and the values in its working dtype. None stays None."""
    arrays = [None if value is None else as_array(name, value) for name, value in values.items()]
    xp, dtype = working_type(*arrays)
    return xp, [None if array is None else cast(array, dtype) for array in arrays]


def cast(array: Array, dtype: np.dtype) -> Array:
    """Change the dtype where the array lives, so that JAX never narrows a NumPy integer."""
    return array if array.dtype == dtype else array.astype(dtype)


def as_abscissa(x: Array, dtype: np.dtype) -> Abscissa:
    """Cast x, and keep what the cast rounds away."""
    high = cast(x, dtype)
    if x.dtype.itemsize < dtype.itemsize + (x.dtype.kind not in "iu"):
        return Abscissa(high)
    if not isinstance(x, np.ndarray):
        if not jnp.issubdtype(x.dtype, jnp.integer):
            return Abscissa(high)
        back = high.astype(x.dtype)
        low = jnp.where(x > back, cast(x - back, dtype), -cast(back - x, dtype))
        return Abscissa(high, low)
    if np.array_equal(x, high) and np.abs(high).max(initial=0) < 2.0**53:
        return Abscissa(high)
    if x.dtype.kind in "iu":
        exact = x - x % 2048  # at most 53 significant bits
        high = exact.astype(dtype)
        return Abscissa(high, (exact.astype(float) - high + x % 2048).astype(dtype))
    with np.errstate(invalid="ignore"):
        return Abscissa(high, (x - high).astype(dtype))


def is_concrete(value: Any) -> bool:
    """Whether the value can be looked at, which it cannot under `jit`, `vmap` or `grad`."""
    return not isinstance(value, jax.core.Tracer)


def compiler_options(device: Any) -> dict[str, Any]:
    """XLA leaves half of an AVX-512 register unused unless it is told otherwise."""
    return {"xla_cpu_prefer_vector_width": 512} if device.platform == "cpu" else {}


@functools.lru_cache(maxsize=256)
def _executable(function: Callable, static: tuple, structure: Any, types: tuple) -> Any:
    try:
        device = jax.local_devices(backend="cpu")[0]  # the data are here, and so is float64
    except RuntimeError:
        device = jax.local_devices()[0]
    sharding = jax.sharding.SingleDeviceSharding(device)

    def flat(*leaves: Array) -> Any:
        return function(*static, *structure.unflatten(leaves))

    shapes = [jax.ShapeDtypeStruct(*kind, sharding=sharding) for kind in types]
    return jax.jit(flat).lower(*shapes).compile(compiler_options(device))


def run_on_host(function: Callable, static: tuple, *args: Any) -> Any:
    """`function(*static, *args)`, compiled, on pytrees of NumPy arrays and in float64.

    Compiling ahead of time keeps the call out of any transformation that the caller is inside,
    where switching to 64 bits would not be safe.
    """
    leaves, structure = jax.tree.flatten(args)
    types = tuple([(leaf.shape, leaf.dtype) for leaf in leaves])
    with jax.enable_x64(True):
        result = _executable(function, static, structure, types)(*leaves)
    return jax.tree.map(np.asarray, result)


@functools.lru_cache(maxsize=256)
def _jitted(function: Callable, static: tuple) -> Callable:
    return jax.jit(functools.partial(function, *static))


def run(xp: ModuleType, function: Callable, static: tuple, *args: Any) -> Any:
    """`function(*static, *args)`, compiled, with results that belong to the library `xp`."""
    if xp is np:
        return jax.tree.map(own, run_on_host(function, static, *args))
    return _jitted(function, static)(*args)


def own(array: np.ndarray) -> Array:
    """A result as NumPy would give it: a writable array, or a scalar."""
    return array.copy() if array.ndim else array[()]
