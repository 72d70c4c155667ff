"""The devices and processes that a run uses, and whether it fits in their memory."""

import contextlib
import math
import os
import platform
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
import psutil
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from factoriax.errors import InputError

T = TypeVar("T")

MAX_DEVICES = 256  # of one process
_ADVICE = {
    "Training": "agent.num_envs, agent.rollout_steps or num_seeds, or raise agent.minibatches",
    "Evaluation": "eval.episodes (--episodes in factoriax eval), or the size of the map",
}
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves blank: the files of the limit and the use, and what the
# names of the totals in `memory.stat` begin with.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def prepare_devices(devices: int | None) -> None:
    """Split the CPU into devices. JAX must not have started."""
    # Each device draws its first weights by a QR decomposition in SciPy's OpenBLAS, whose idle
    # threads would spin on the cores that the other devices need. This lets them sleep at once.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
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


def from_each_process(mine: np.ndarray) -> np.ndarray:
    """Return every process's array, stacked. Every process must call it.

    It uses one device of each: given a NumPy array, JAX's `process_allgather` needs them all to
    have equally many.
    """
    firsts = [jax.local_devices(process)[0] for process in range(jax.process_count())]
    rows = NamedSharding(Mesh(firsts, ("process",)), PartitionSpec("process"))
    stacked: Any = jax.make_array_from_process_local_data(rows, mine[None])
    gathered: np.ndarray = to_host(stacked)
    return gathered


def max_over_processes(flags: tuple[int, ...]) -> list[int]:
    """Return the largest of each flag over all the processes, so that they act together."""
    if jax.process_count() == 1:
        return list(flags)
    return [int(flag) for flag in from_each_process(np.array(flags, np.int32)).max(axis=0)]


def wait_for_processes() -> None:
    max_over_processes((0,))


def to_host(tree: T) -> T:
    """Return NumPy copies of arrays that processes may share. Every process must call it."""

    def fetch(array: jax.Array) -> np.ndarray:
        whole = array.is_fully_addressable or array.is_fully_replicated
        return np.array(array if whole else multihost_utils.process_allgather(array, tiled=True))

    fetched: T = jax.tree.map(fetch, tree)
    return fetched


def needed_by(program: Any) -> int:
    """Return the bytes that a compiled program takes on each of its devices while it runs."""
    sizes = program.memory_analysis()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return int(held + sizes.temp_size_in_bytes)


def free_memory(devices: Sequence[Any]) -> float:
    """Return the bytes that each of these local devices has."""
    if free := (devices[0].memory_stats() or {}).get("bytes_limit"):
        return float(free)
    return free_host_memory() / len(devices)  # a CPU's


def free_host_memory() -> int:
    """Return the bytes of the host's memory that this process may still take."""
    return int(min([psutil.virtual_memory().available, *_room_in_cgroups()]))


def _room_in_cgroups() -> Iterator[int]:
    """Yield the bytes left under each limit on this process, such as a container's."""
    for line in _OWN_CGROUPS.read_text("utf-8").splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in _CGROUP_FILES:
            leaf = Path(name.lstrip("/"))
            for group in (leaf, *leaf.parents):  # a container may see its group as the root
                with contextlib.suppress(OSError, ValueError):  # out of sight, or a limit of "max"
                    yield _room_in(_CGROUPS / controller / group, *_CGROUP_FILES[controller])


def _room_in(group: Path, limit: str, use: str, prefix: str) -> int:
    """Return the bytes left in a cgroup. Cached files count, since the system can drop them."""
    stat = dict(line.split() for line in (group / "memory.stat").read_text("utf-8").splitlines())
    cached = sum(int(stat.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
    return max(int((group / limit).read_bytes()) - int((group / use).read_bytes()) + cached, 0)


def require_memory(task: str, count: int, devices: Sequence[Any], culprits: str = "") -> None:
    """Refuse a task that needs more bytes on each of these local devices than they have.

    `culprits` names the settings to lower, where they are known.
    """
    if count > (free := free_memory(devices)):
        raise InputError(
            f"{task} needs at least {_size(count)} on each device, and {_size(free)} is free. "
            f"Lower {culprits or _ADVICE[task]}."
        )


def require_memory_to_save(count: float, culprits: str) -> None:
    """Refuse a run that needs more bytes of the host's memory during a checkpoint than it has."""
    if count > (free := free_host_memory()):
        raise InputError(
            f"Training needs at least {_size(count)} of the host's memory while it saves a "
            f"checkpoint, and {_size(free)} is free. Lower {culprits or _ADVICE['Training']}."
        )


def describe_memory(training: int, evaluation: int) -> str:
    return (
        f"Memory: this process holds {_size(psutil.Process().memory_info().rss)}. While they run, "
        f"updates take {_size(training)} on each device, and evaluation {_size(evaluation)}."
    )


def _size(count: float) -> str:
    power = min(int(math.log(max(count, 1), 1000)), 4)
    return f"{count / 1000**power:.1f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"
