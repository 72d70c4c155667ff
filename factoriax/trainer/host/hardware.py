"""The devices and processes that a run uses."""

import contextlib
import os
import platform
import re
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

T = TypeVar("T")

MAX_DEVICES = 256  # of one process


def prepare_devices(devices: int | None) -> None:
    """Split the CPU into devices. JAX must not have started."""
    # A device for each core trains twice as fast on two cores as one device with two threads.
    chosen_by_user = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if devices is not None or not (chosen_by_user or jax.config.values["jax_num_cpu_devices"] > 0):
        with contextlib.suppress(RuntimeError):  # JAX has started, and keeps the devices it has
            jax.config.update("jax_num_cpu_devices", min(max(devices or 0, cores()), MAX_DEVICES))


def keep_to_the_cpu() -> None:
    """Leave any accelerator alone, unless the user hid the CPU. JAX must not have started."""
    if "cpu" in (jax.config.values["jax_platforms"] or "cpu"):
        jax.config.update("jax_platforms", "cpu")


def host_device() -> Any:
    """Return the CPU, for work that goes a few episodes at a time; or if the user has hidden it
    from JAX, the first device.
    """
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _processor() -> str:
    about = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", about.read_text("utf-8")) if about.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def describe_hardware(devices: int) -> dict[str, Any]:
    return {
        "device": jax.local_devices()[0].device_kind,
        "devices": devices,
        "cores": cores(),
        "processor": _processor(),
        "python": platform.python_version(),
        "jax": jax.__version__,
    }


def is_first_process() -> bool:
    return jax.process_index() == 0


def devices_of_each_process() -> int:
    """Return the number of devices of the process that has fewest."""
    return min(len(jax.local_devices(process)) for process in range(jax.process_count()))


def from_each_process(own: np.ndarray) -> np.ndarray:
    """Return every process's array, stacked. Every process must call it.

    It uses one device of each: given a NumPy array, JAX's `process_allgather` needs them all to
    have equally many.
    """
    firsts = [jax.local_devices(process)[0] for process in range(jax.process_count())]
    rows = NamedSharding(Mesh(firsts, ("process",)), PartitionSpec("process"))
    stacked: Any = jax.make_array_from_process_local_data(rows, own[None])
    gathered: np.ndarray = to_host(stacked)
    return gathered


def max_over_processes(flags: tuple[int, ...]) -> list[int]:
    """The largest of each flag over all the processes, so that they act together."""
    if jax.process_count() == 1:
        return list(flags)
    return [int(flag) for flag in from_each_process(np.array(flags, np.int32)).max(axis=0)]


def wait_for_processes() -> None:
    max_over_processes((0,))


def to_host(tree: T) -> T:
    """NumPy copies of arrays that may be split between processes. Every process must call it."""

    def fetch(array: jax.Array) -> np.ndarray:
        whole = array.is_fully_addressable or array.is_fully_replicated
        return np.array(array if whole else multihost_utils.process_allgather(array, tiled=True))

    fetched: T = jax.tree.map(fetch, tree)
    return fetched
