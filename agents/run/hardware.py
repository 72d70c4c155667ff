"""The devices and processes that a run uses, and whether it fits in their memory."""

import contextlib
import math
import platform
from typing import Any, TypeVar

import jax
import numpy as np
import psutil
from jax.experimental import multihost_utils

from factoriax.agents.population import Population
from factoriax.agents.run.schema import Config, DistributedConfig
from factoriax.errors import InputError

T = TypeVar("T")


def prepare_devices(cluster: DistributedConfig, devices: int | None) -> None:
    """Joins the other processes and splits the CPU into devices. JAX must not have started."""
    if devices is not None and devices > 1:
        with contextlib.suppress(RuntimeError):  # it has started: `choose_devices` will say so
            jax.config.update("jax_num_cpu_devices", devices)
    if cluster.enabled and not jax.distributed.is_initialized():
        given = (cluster.coordinator, cluster.num_processes, cluster.process_id)
        if None in given and any(value is not None for value in given):
            raise InputError(
                "Give all of distributed.coordinator, distributed.num_processes and "
                "distributed.process_id, or none of them on a cluster that JAX knows."
            )
        method = None if cluster.coordinator is None else "deactivate"
        try:
            jax.distributed.initialize(*given, cluster_detection_method=method)
        except (ValueError, RuntimeError) as error:
            raise InputError(f"Cannot join the other processes: {error}") from None


def choose_devices(config: Config) -> list[Any]:
    """The first `devices` of each process; by default, all of them."""
    available = jax.local_device_count()
    if (config.devices or 0) > available:
        raise InputError(f"devices={config.devices}, but this process has {available}.")
    return [
        device
        for process in range(jax.process_count())
        for device in jax.local_devices(process)[: config.devices]
    ]


def describe_hardware() -> dict[str, Any]:
    return {
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.device_count(),
        "cores": psutil.cpu_count(),
        "machine": platform.machine(),
        "python": platform.python_version(),
        "jax": jax.__version__,
    }


def is_first_process() -> bool:
    return jax.process_index() == 0


def agreed(flags: tuple[int, ...]) -> list[int]:
    """The largest of each flag over all the processes, so that they act together."""
    if jax.process_count() == 1:
        return list(flags)
    everyone = multihost_utils.process_allgather(np.array(flags, np.int32))
    return [int(flag) for flag in everyone.max(axis=0)]


def to_host(tree: T) -> T:
    """NumPy copies of arrays that may be split between processes. Every process must call it."""

    def fetch(array: jax.Array) -> np.ndarray:
        whole = array.is_fully_addressable or array.is_fully_replicated
        return np.array(array if whole else multihost_utils.process_allgather(array, tiled=True))

    fetched: T = jax.tree.map(fetch, tree)
    return fetched


def check_memory(population: Population) -> str:
    """Says what training needs on one device, or refuses a size that cannot fit there."""
    rollout, total = population.memory_needed()
    device = population.mesh.local_devices[0]
    limit = (device.memory_stats() or {}).get("bytes_limit")
    limit = limit or psutil.virtual_memory().available / len(population.mesh.local_devices)
    need = f"{_size(rollout)} for the rollout and about {_size(total)} in all"
    if total > limit:
        raise InputError(
            f"This run needs {need} on each device, and {_size(limit)} is free. Lower "
            "agent.num_envs, agent.rollout_steps or num_seeds, or raise agent.minibatches."
        )
    return f"Memory on each device: {need}."


def _size(count: float) -> str:
    power = min(int(math.log(max(count, 1), 1000)), 4)
    return f"{count / 1000**power:.1f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"
