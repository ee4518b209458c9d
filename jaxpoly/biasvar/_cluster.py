"""Join the other processes of a run on several machines."""

import argparse
import socket
from typing import Any

import jax

from jaxpoly._runtime.threads import in_background

HEARTBEAT_SECONDS = 10  # how long a process may be silent before the others give up
JOIN_SECONDS = 60


def join(args: argparse.Namespace) -> None:
    """Start `jax.distributed` if the options ask for it."""
    by_hand = [args.coordinator, args.num_processes, args.process_id]
    if not args.distributed and by_hand == [None] * 3:
        return
    how: dict[str, Any] = {}
    if None not in by_hand:
        _check(*by_hand)
        how["cluster_detection_method"] = "deactivate"  # detection may ask a cloud service
    elif not args.distributed:
        raise ValueError("--coordinator, --num-processes and --process-id go together")
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.config.update("jax_cpu_collectives_implementation", None)  # none are used
    how |= {"coordinator_bind_address": args.coordinator, "initialization_timeout": JOIN_SECONDS}
    how["heartbeat_timeout_seconds"] = HEARTBEAT_SECONDS
    try:
        in_background(lambda: jax.distributed.initialize(*by_hand, **how))
    except (ValueError, RuntimeError) as error:
        raise ValueError(
            f"cannot join the other processes ({error}). Outside a cluster job, give "
            "--coordinator, --num-processes and --process-id"
        ) from None


def _check(coordinator: str, count: int, index: int) -> None:
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdigit() or not 0 < int(port) < 2**16:
        raise ValueError(f"--coordinator must be HOST:PORT, not {coordinator!r}")
    if not 0 <= index < count:
        raise ValueError(f"--process-id must be 0 or more, and less than --num-processes ({count})")
    if index == 0:  # JAX crashes where it cannot listen
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            socket.create_server((host.strip("[]"), int(port)), family=family).close()
        except OSError as error:
            raise ValueError(f"cannot listen on {coordinator}: {error.strerror}") from None
