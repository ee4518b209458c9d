"""Host threads. Compiled code and NumPy release the GIL, so threads run them side by side."""

import collections
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

lazy import joblib

# NumPy takes the GIL between its operations, so more threads than this would only wait for it.
NUMPY_THREADS = min(os.process_cpu_count() or 1, 4)


@functools.cache
def cores() -> int:
    """How many cores this process may use, which a container's quota can limit."""
    return joblib.cpu_count()


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], threads: int | None = None
) -> list[Result]:
    """`function` of each item, by default on every core.

    The caller is one of the threads, since the others wake slowly.
    """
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

    others = [_pool().submit(work) for _ in range(min(threads or cores(), len(items)) - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()
    return [results[place] for place in range(len(items))]


def slices(count: int, size: int) -> list[slice]:
    """Cut `count` items into runs of `size`."""
    return [slice(first, first + size) for first in range(0, count, size)]


def started[Result](function: Callable[[], Result]) -> Future[Result]:
    """Call a function in a new thread, where the caller's JAX contexts do not apply."""
    return ThreadPoolExecutor(1).submit(function)


def in_background[Result](
    function: Callable[[], Result], meanwhile: Callable[[], object] = object
) -> Result:
    """The same, but wait for the result. Ctrl-C then need not wait for compiled code."""
    future = started(function)
    meanwhile()
    return future.result()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "jaxpoly")


if hasattr(os, "register_at_fork"):  # a child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)
