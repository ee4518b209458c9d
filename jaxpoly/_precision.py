"""NumPy in, float64 out; JAX in, the caller's dtype out. Decided here, once."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib import xla_client

from jaxpoly._runtime.threads import in_background

# A NumPy array or a JAX array, whichever the caller passed. Neither library has a type for both.
Array = Any


class Abscissa(NamedTuple):
    """x as `high + low`, so that timestamps survive a dtype with too few digits for them."""

    high: Array
    low: Array | None = None


def as_array(name: str, value: Any) -> Array:
    """A JAX array as it is, and anything else as real NumPy numbers with NaN where masked."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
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
    """Options for programs that we compile whole, and so can tune."""
    if device.platform != "cpu":
        return {}
    return {
        "xla_cpu_prefer_vector_width": 512,  # or half of an AVX-512 register goes unused
        # Never fuse across an `optimization_barrier`, and leave the cores to our own threads.
        "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner",
    }


@functools.cache
def _host_device() -> Any:
    """A CPU of our own, which runs a program in the thread that calls it.

    JAX's own hands each call to another thread, and waking that takes longer than a small fit.
    """
    client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=1)
    return client.devices()[0]


class HostProgram(NamedTuple):
    """A function from NumPy arrays to NumPy arrays, in float64.

    Compiling ahead of time keeps a call out of any transformation that the caller is inside, where
    switching to 64 bits would not be safe.
    """

    compiled: Any
    structure: Any  # of the results

    def __call__(self, leaves: list[np.ndarray]) -> list[np.ndarray]:
        with jax.enable_x64(True), jax.disable_jit(False):
            return [np.asarray(result) for result in self.compiled(*leaves)]


@functools.lru_cache(maxsize=256)
def _compile(function: Callable, static: tuple, structure: Any, types: tuple) -> HostProgram:
    device = _host_device()
    sharding = jax.sharding.make_single_device_sharding(device)

    def flat(*leaves: Array) -> list[Array]:
        results, layout = jax.tree.flatten(function(*static, *structure.unflatten(leaves)))
        layouts.append(layout)
        return results

    def build() -> Any:
        shapes = [jax.ShapeDtypeStruct(*kind, sharding=sharding) for kind in types]
        with jax.enable_x64(True):
            return jax.jit(flat).lower(*shapes).compile(compiler_options(device))

    layouts: list[Any] = []
    return HostProgram(in_background(build), layouts[0])


def host_program(function: Callable, static: tuple, leaves: list, structure: Any) -> HostProgram:
    """`function(*static, *args)`, compiled for arguments that flatten to these NumPy arrays."""
    return _compile(function, static, structure, tuple([(a.shape, a.dtype) for a in leaves]))


@functools.lru_cache(maxsize=256)
def _jitted(function: Callable, static: tuple) -> Callable:
    return jax.jit(functools.partial(function, *static))


def run(xp: ModuleType, function: Callable, static: tuple, *args: Any) -> Any:
    """`function(*static, *args)`, compiled, with results that belong to the library `xp`."""
    if xp is not np:
        return _jitted(function, static)(*args)
    leaves, structure = jax.tree.flatten(args)
    program = host_program(function, static, leaves, structure)
    # As NumPy would give them: writable arrays, or scalars.
    return program.structure.unflatten([a.copy() if a.ndim else a[()] for a in program(leaves)])
