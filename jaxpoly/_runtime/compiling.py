"""The one compile cache: programs from NumPy arrays to NumPy arrays.

They are compiled ahead of time, in a thread of their own. That keeps a call out of any
transformation that the caller is inside, where switching to 64 bits would not be safe. Only the
first call of a program waits for it, so several can compile side by side.
"""

import contextlib
import dataclasses
import functools
import gc
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxlib import xla_client

from jaxpoly._runtime.forks import jax_is_usable, require_jax
from jaxpoly._runtime.threads import cores, in_background, started
from jaxpoly._types import Tree

WORTH_COMPILING = 0.5  # seconds, which is about what the simplest program takes to compile

# A program holds up to 17 MB and 500 memory maps. Linux allows a process 65,530 maps, and XLA
# crashes when they run out.
FEWEST_PROGRAMS, MOST_PROGRAMS = 20, 128
MOST_MAPS = 20_000
MAPS = Path("/proc/self/maps")
SPARE_THREADS = 5  # beyond two for each core; XLA runs at most four parts of a program at once


@dataclasses.dataclass(frozen=True)
class Program:
    """A compiled function. Its results are read-only."""

    compiling: Future[jax.stages.Compiled]
    structure: Any  # of the results
    x64: bool

    @functools.cached_property
    def compiled(self) -> jax.stages.Compiled:
        return self.compiling.result()

    @functools.cached_property
    def working_bytes(self) -> int:
        """The memory that one call needs, besides its arguments and results."""
        return getattr(self.compiled.memory_analysis(), "temp_size_in_bytes", 0)

    def __call__(self, *args: Tree) -> Tree:
        require_jax()
        with jax.enable_x64(self.x64), jax.disable_jit(False), jax.transfer_guard("allow"):
            results = self.compiled(*jax.tree.leaves(args))
            return self.structure.unflatten([np.asarray(result) for result in results])


def program(
    function: Callable,
    static: tuple[Hashable, ...],
    args: tuple[Tree, ...],
    *,
    x64: bool = True,
    mesh: jax.sharding.Mesh | None = None,
) -> Program:
    """`function(*static, *args)`, compiled for NumPy arguments of these shapes and dtypes.

    It runs on the CPU, in the thread that calls it, unless there is a `mesh` of devices.
    """
    require_jax()
    return _compile(function, static, *_signature(args), x64, mesh)


def pays_to_compile(
    function: Callable, static: tuple[Hashable, ...], args: tuple[Tree, ...], seconds: float
) -> bool:
    """Whether this call and the earlier ones like it would cost NumPy more than compiling them.

    Until then they stay in NumPy, so a first call does not wait for the compiler. `seconds` is an
    estimate, and not a measurement, so that a script takes the same routes whenever it is run.
    """
    so_far = _seconds_so_far(function, static, *_signature(args))
    so_far[0] += seconds
    return so_far[0] > WORTH_COMPILING and jax_is_usable()


def jitted(function: Callable, static: tuple[Hashable, ...], args: Tree) -> Callable:
    """`function(*static, args)` under `jax.jit`, for JAX arrays of these shapes and dtypes."""
    return _jit(function, static, _signature(args)[1])


@contextlib.contextmanager
def numpy_rules(precision: str = "highest") -> Iterator[None]:
    """Trace with NumPy's broadcasting, promotion and precision, whatever the caller's settings.

    By default, JAX multiplies float32 matrices in TF32 on a GPU and in bfloat16 on a TPU.
    """
    with (
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.default_matmul_precision(precision),
    ):
        yield


def compiler_options(device: Any) -> dict[str, Any]:
    """Options for programs that we compile whole, and so can tune."""
    if device.platform != "cpu":
        return {}
    return {
        "xla_cpu_prefer_vector_width": 512,  # or half of an AVX-512 register goes unused
        # Never fuse across an `optimization_barrier`, and leave the cores to our own threads.
        "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner",
        # Run a program's steps in turn. Handing short ones to other threads is 1.6 times slower.
        "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    }


@functools.cache
def _host_device() -> Any:
    """A CPU client of our own, because JAX's deadlocks when each core runs a program.

    jaxlib splits a batch of matrix factorisations over the client's threads and waits for them,
    often on one of those threads. JAX's client has one for each core, so none may be left to do the
    work. This one has a thread for each of its devices, and runs a program in the caller's.
    """
    threads = 2 * cores() + SPARE_THREADS
    client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=threads)
    return client.devices()[0]


def _signature(args: Tree) -> tuple[Any, tuple]:
    leaves, structure = jax.tree.flatten(args)
    return structure, tuple([(leaf.shape, leaf.dtype) for leaf in leaves])


@functools.lru_cache(maxsize=8 * MOST_PROGRAMS)
def _seconds_so_far(*call: Hashable) -> list[float]:
    """A counter for each kind of call."""
    return [0.0]


def _make_room() -> None:
    """Forget the compiled programs if the process is running short of memory maps."""
    held = _compile.cache_info().currsize + _jit.cache_info().currsize
    if held > FEWEST_PROGRAMS and MAPS.exists() and MAPS.read_bytes().count(b"\n") > MOST_MAPS:
        _compile.cache_clear()
        _jit.cache_clear()
        gc.collect()


@functools.lru_cache(maxsize=MOST_PROGRAMS)
def _jit(function: Callable, static: tuple, types: tuple) -> Callable:
    """One for each set of shapes, since JAX keeps a function's programs as long as the function."""
    _make_room()
    return jax.jit(functools.partial(function, *static))


@functools.lru_cache(maxsize=MOST_PROGRAMS)
def _compile(
    function: Callable,
    static: tuple,
    structure: Any,
    types: tuple,
    x64: bool,
    mesh: jax.sharding.Mesh | None,
) -> Program:
    _make_room()
    device = _host_device() if mesh is None else mesh.devices.flat[0]
    sharding = jax.sharding.make_single_device_sharding(device) if mesh is None else None
    layouts = []

    def flat(*leaves: jax.Array) -> list[jax.Array]:
        results, layout = jax.tree.flatten(function(*static, *structure.unflatten(leaves)))
        layouts.append(layout)
        return results

    def lower() -> jax.stages.Lowered:
        shapes = [jax.ShapeDtypeStruct(*kind, sharding=sharding) for kind in types]
        with jax.enable_x64(x64), numpy_rules(), jax.transfer_guard("allow"):
            return jax.jit(flat).lower(*shapes)

    def build() -> jax.stages.Compiled:
        with jax.enable_x64(x64), jax.transfer_guard("allow"):
            return lowered.compile(compiler_options(device))

    lowered = in_background(lower)
    return Program(started(build), layouts[0], x64)
