"""Joining a cluster, with JAX's detection and its `initialize` replaced by mocks."""

from argparse import Namespace
from unittest import mock

import jax
import pytest

from jaxpoly.biasvar import _cluster

SETTINGS = (
    "JAX_COORDINATOR_ADDRESS JAX_COORDINATOR_BIND_ADDRESS JAX_LOCAL_DEVICE_IDS "
    "OMPI_COMM_WORLD_LOCAL_SIZE SLURM_JOB_NUM_NODES SLURM_STEP_NUM_NODES"
)


@pytest.fixture
def join(monkeypatch):
    """Join as the second of four tasks, and return what `initialize` was given."""

    def detect(coordinator, *_):
        return coordinator or "first:61500", 4, 1, [0]

    def run(coordinator=None, detect=detect, **environment):
        for name in SETTINGS.split():
            monkeypatch.delenv(name, raising=False)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(_cluster.ClusterEnv, "auto_detect_unset_distributed_params", detect)
        options = {"coordinator": coordinator, "num_processes": None, "process_id": None}
        with mock.patch.object(jax.distributed, "initialize", autospec=True) as initialize:
            _cluster.join(Namespace(distributed=True, **options))
        return initialize.call_args.kwargs

    monkeypatch.setattr(jax.config, "update", lambda name, value: None)
    return run


def test_a_lone_task_takes_every_gpu_of_its_node_and_several_take_one_each(join):
    alone = join("first:29500", SLURM_STEP_NUM_NODES="4")
    assert alone["local_device_ids"] is None and alone["cluster_detection_method"] == "deactivate"
    assert join("first:29500", SLURM_STEP_NUM_NODES="2")["local_device_ids"] == [0]


def test_the_coordinator_listens_on_its_own_address_unless_told_otherwise(join):
    assert join()["coordinator_bind_address"] == "first:61500"
    assert join("other:29500")["coordinator_bind_address"] == "other:29500"
    told = join(JAX_COORDINATOR_BIND_ADDRESS="[::]:61500")
    assert told["coordinator_bind_address"] == "[::]:61500"


def test_outside_a_cluster_the_options_are_named(join):
    with pytest.raises(ValueError, match="outside a cluster job, --coordinator"):
        join(detect=lambda *_: (None, None, None, None))
