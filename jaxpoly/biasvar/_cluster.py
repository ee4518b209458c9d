"""Join the other processes of a run on several machines."""

import argparse
import os
import socket
from collections.abc import Sequence
from typing import NamedTuple

import jax
from jax._src.clusters import ClusterEnv

from jaxpoly._runtime.threads import in_background

HEARTBEAT_SECONDS = 10  # how long a process may be silent before the others give up
JOIN_SECONDS = 60


class Place(NamedTuple):
    """Where a process stands in a run. None is unknown, or for `devices`, all that it can see."""

    coordinator: str | None
    size: int | None
    rank: int | None
    devices: Sequence[int] | None = None


def join(args: argparse.Namespace) -> None:
    """Start `jax.distributed` if the options ask for it."""
    place = Place(args.coordinator, args.num_processes, args.process_id)
    if not args.distributed and place == Place(None, None, None):
        return
    if args.distributed and None in (place.coordinator, place.size, place.rank):
        place = _detected(place)
    coordinator, count, rank, devices = place
    if coordinator is None or count is None or rank is None:
        outside = "cannot join the other processes: outside a cluster job, "
        needed = "--coordinator, --num-processes and --process-id go together"
        raise ValueError(outside + needed if args.distributed else needed)
    _host_and_port("--coordinator", coordinator)
    if not 0 <= rank < count:
        raise ValueError(f"--process-id must be 0 or more, and less than --num-processes ({count})")
    # Left to itself, JAX would listen on every interface.
    listen_on = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or coordinator
    if rank == 0:
        _check_listening(listen_on)

    def initialize() -> None:
        jax.distributed.initialize(
            coordinator_address=coordinator,
            num_processes=count,
            process_id=rank,
            local_device_ids=devices,
            cluster_detection_method="deactivate",  # it may ask a cloud's metadata service
            coordinator_bind_address=listen_on,
            initialization_timeout=JOIN_SECONDS,
            heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        )

    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.config.update("jax_cpu_collectives_implementation", None)  # none are used
    try:
        in_background(initialize)
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"cannot join the other processes: {error}") from None


def _detected(given: Place) -> Place:
    """JAX's own detection, done beforehand so that the coordinator's address is known."""
    coordinator = given.coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS")
    found = Place(
        *ClusterEnv.auto_detect_unset_distributed_params(
            coordinator, given.size, given.rank, None, None, JOIN_SECONDS
        )
    )
    # JAX gives each task one GPU, which would leave the rest idle on a node with a single task.
    nodes = os.environ.get("SLURM_STEP_NUM_NODES") or os.environ.get("SLURM_JOB_NUM_NODES")
    alone = nodes == str(found.size) or os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE") == "1"
    return found._replace(devices=None) if alone or "JAX_LOCAL_DEVICE_IDS" in os.environ else found


def _host_and_port(name: str, address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdigit() or not 0 < int(port) < 2**16:
        raise ValueError(f"{name} must be HOST:PORT, not {address!r}")
    return host.strip("[]"), int(port)


def _check_listening(address: str) -> None:
    """JAX crashes where it cannot listen."""
    host, port = _host_and_port("JAX_COORDINATOR_BIND_ADDRESS", address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise ValueError(f"cannot listen on {address}: {error.strerror}") from None
