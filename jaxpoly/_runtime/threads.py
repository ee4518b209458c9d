"""Host threads. Compiled code and NumPy release the GIL, so threads run them side by side."""

import collections
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@functools.cache
def cores() -> int:
    """How many cores this process may use, which a container's quota can limit."""
    import joblib  # slow to import, and small work never asks

    return joblib.cpu_count()


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, on every core. The caller works too, as threads wake slowly."""
    if len(items) < 2:
        return [function(item) for item in items]
    waiting, results = collections.deque(enumerate(items)), {}

    def work() -> None:
        try:
            while True:
                try:
                    place, item = waiting.popleft()
                except IndexError:
                    return
                results[place] = function(item)
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop too

    others = [_pool().submit(work) for _ in range(min(cores(), len(items)) - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()
    return [results[place] for place in range(len(items))]


def in_background(
    function: Callable[[], Result], meanwhile: Callable[[], object] = object
) -> Result:
    """Call a function in a new thread and wait.

    Ctrl-C then need not wait for compiled code, and the caller's JAX contexts do not apply.
    """
    future = ThreadPoolExecutor(1).submit(function)
    meanwhile()
    return future.result()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "jaxpoly")


if hasattr(os, "register_at_fork"):  # a child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
