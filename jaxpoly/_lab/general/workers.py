"""Run a learner's program on every core or device, however much memory it takes."""

import functools
from collections.abc import Callable, Hashable

from jaxpoly._runtime import devices
from jaxpoly._runtime.compiling import program
from jaxpoly._runtime.threads import in_threads, slices
from jaxpoly._types import Tree

WORKING_BYTES = 2**29  # for all the calls that run side by side


def on_workers(
    function: Callable, static: tuple[Hashable, ...], common: Tree, shares: list[Tree], *, x64: bool
) -> list[Tree]:
    """As `devices.on_workers`."""
    if devices.platform() != "cpu":
        return devices.on_workers(function, static, common, shares, x64=x64)
    # Several CPU devices are passed over: their pool of threads is too small for linear algebra.
    compiled = program(function, static, (common, shares[0]), x64=x64)
    results: list[Tree] = []
    at_once = max(WORKING_BYTES // max(compiled.working_bytes, 1), 1)
    for wave in slices(len(shares), at_once):
        results += in_threads(functools.partial(compiled, common), shares[wave])
    return results
