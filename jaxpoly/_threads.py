"""Host threads. Compiled code releases the GIL, so they run it side by side."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_POOL = ThreadPoolExecutor(CORES, "jaxpoly")  # its threads start on first use


def in_threads(function: Callable, items: list) -> list:
    """`function` of each item, on every core."""
    return list((_POOL.map if len(items) > 1 else map)(function, items))


def in_background(function: Callable) -> Any:
    """Call a function in a new thread and wait.

    Ctrl-C then need not wait for compiled code, and the caller's JAX contexts do not apply.
    """
    return ThreadPoolExecutor(1).submit(function).result()
