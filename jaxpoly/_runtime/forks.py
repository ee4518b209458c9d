"""JAX's threads do not survive `fork`, so a child that used them would wait for ever."""

import os

from jax._src import xla_bridge

_started = False  # whether we have started JAX's threads, in this process or in a parent
_orphaned = False


def jax_is_usable() -> bool:
    """False in a process that was forked after JAX had started."""
    return not _orphaned


def require_jax() -> None:
    """Call before any use of JAX."""
    global _started
    if _orphaned:
        raise RuntimeError(
            "this process was forked after JAX had started, and JAX would hang in it: start "
            "workers with multiprocessing.get_context('spawn')"
        )
    _started = True


def _before_fork() -> None:
    global _started
    _started = _started or xla_bridge.backends_are_initialized()


def _in_child() -> None:
    global _orphaned
    _orphaned = _started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
