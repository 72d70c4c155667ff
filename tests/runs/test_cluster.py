"""Joining a cluster. JAX's own detection reads made-up variables, and nothing connects."""

import os
from unittest import mock

import jax
import pytest
from jax._src import clusters, distributed

from factoriax.host.cluster import join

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
    state, chosen = distributed.State(), {"jax_cuda_visible_devices": "all"}
    monkeypatch.setattr(
        clusters.ClusterEnv, "_cluster_types", [clusters.OmpiCluster, clusters.SlurmCluster]
    )
    monkeypatch.setattr(distributed, "_jax", mock.Mock())  # its server and its client
    monkeypatch.setattr(distributed, "config", mock.Mock(update=chosen.__setitem__))
    monkeypatch.setattr(jax.distributed, "initialize", state.initialize)
    with mock.patch.dict(os.environ, variables, clear=True):
        join(None, None, None)
    assert chosen["jax_cuda_visible_devices"] == gpus
    assert state.process_id == state.num_processes - 1 > 0
