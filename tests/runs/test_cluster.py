"""Joining a cluster. JAX's own detection reads made-up variables, and nothing connects."""

import os
from unittest import mock

import jax
import pytest
from jax._src import clusters, distributed

from factoriax.errors import InputError
from factoriax.trainer.host.cluster import join
from factoriax.trainer.host.coordinator import coordinator_address

SLURM = {"SLURM_JOB_ID": "7", "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_STEP_NUM_NODES": "2"}
ALONE = SLURM | {"SLURM_NTASKS": "2", "SLURM_PROCID": "1", "SLURM_LOCALID": "0"}
SHARING = SLURM | {"SLURM_NTASKS": "8", "SLURM_PROCID": "7", "SLURM_LOCALID": "3"}
MPI = ALONE | {
    "OMPI_MCA_orte_hnp_uri": "1.0;tcp://127.0.0.1:1",
    "OMPI_COMM_WORLD_SIZE": "8",
    "OMPI_COMM_WORLD_RANK": "7",
    "OMPI_COMM_WORLD_LOCAL_RANK": "3",
    "OMPI_COMM_WORLD_LOCAL_SIZE": "4",
}


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        (ALONE, "all"),
        (ALONE | {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, "all"),
        (ALONE | {"JAX_LOCAL_DEVICE_IDS": "1,2"}, "1,2"),
        (SHARING, "3"),
        (SHARING | {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, "3"),
        (SHARING | {"CUDA_VISIBLE_DEVICES": "0"}, "all"),
        (SHARING | {"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_GPUS_PER_TASK": "2"}, "all"),
        (MPI, "3"),
        (MPI | {"OMPI_COMM_WORLD_LOCAL_RANK": "0", "OMPI_COMM_WORLD_LOCAL_SIZE": "1"}, "all"),
    ],
)
def test_a_task_gets_its_share_of_its_hosts_gpus(variables, gpus, monkeypatch):
    state, chosen = joined(variables, monkeypatch)
    assert chosen["jax_cuda_visible_devices"] == gpus
    assert state.process_id == state.num_processes - 1 > 0


FIRST = ALONE | {"SLURM_PROCID": "0"}
TYPED = ("127.0.0.1:7777", 2, 0)


@pytest.mark.parametrize(
    ("variables", "given", "address"),
    [
        ({}, TYPED, "127.0.0.1:7777"),
        ({"JAX_COORDINATOR_BIND_ADDRESS": "127.0.0.1:8888"}, TYPED, "127.0.0.1:8888"),
        (FIRST, ("127.0.0.1:7777", None, None), "127.0.0.1:7777"),
        (FIRST, (), "127.0.0.1:61447"),
        (FIRST | {"JAX_COORDINATOR_ADDRESS": "127.0.0.1:9999"}, (), "127.0.0.1:9999"),
        (MPI | {"OMPI_COMM_WORLD_RANK": "0"}, (), "127.0.0.1:61440"),
    ],
)
def test_the_coordinator_listens_only_at_its_address(variables, given, address, monkeypatch):
    joined(variables, monkeypatch, *given)
    assert distributed._jax.get_distributed_runtime_service.call_args.args[0] == address


@pytest.mark.parametrize(
    "variables",
    [
        *(FIRST | {"SLURM_STEP_NODELIST": nodes} for nodes in ("a", "a,b", "n[007-9,12],b")),
        FIRST | {"SLURM_JOB_ID": "123456"},
        FIRST | {"JAX_COORDINATOR_PORT": "7777"},
        MPI | {"OMPI_MCA_orte_hnp_uri": "1531576320.0;tcp://127.0.0.1,127.0.0.2:34911"},
    ],
)
def test_a_schedulers_address_is_the_one_that_jax_would_find(variables):
    kind = clusters.OmpiCluster if "OMPI_COMM_WORLD_SIZE" in variables else clusters.SlurmCluster
    with mock.patch.dict(os.environ, variables, clear=True):
        port = variables.get("JAX_COORDINATOR_PORT")
        assert coordinator_address(None) == kind.get_coordinator_address(None, port)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((), "give distributed.coordinator"),
        (("127.0.0.1", 2, 0), "HOST:PORT"),
        ((":7777", 2, 0), "HOST:PORT"),
        ((None, 2, 0), "Give all of"),
    ],
)
def test_no_address_never_means_every_network(given, cause, monkeypatch):
    with pytest.raises(InputError, match=cause):
        joined({}, monkeypatch, *given)


def joined(variables, monkeypatch, coordinator=None, num_processes=None, process_id=None):
    state, chosen = distributed.State(), {"jax_cuda_visible_devices": "all"}
    monkeypatch.setattr(
        clusters.ClusterEnv, "_cluster_types", [clusters.OmpiCluster, clusters.SlurmCluster]
    )
    monkeypatch.setattr(distributed, "_jax", mock.Mock())  # its server and its client
    monkeypatch.setattr(distributed, "config", mock.Mock(update=chosen.__setitem__))
    monkeypatch.setattr(jax.distributed, "initialize", state.initialize)
    with mock.patch.dict(os.environ, variables, clear=True):
        join(coordinator, num_processes, process_id)
    return state, chosen
