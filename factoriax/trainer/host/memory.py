"""Whether a run fits in the memory of its devices."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil

from factoriax.errors import InputError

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


def needed_by(program: Any) -> int:
    """The bytes that a compiled program takes on each of its devices while it runs."""
    sizes = program.memory_analysis()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return int(held + sizes.temp_size_in_bytes)


def free_memory(devices: Sequence[Any]) -> float:
    """The bytes that each of these local devices has."""
    if free := (devices[0].memory_stats() or {}).get("bytes_limit"):
        return float(free)
    return _free_on_host() / len(devices)  # a CPU's


def _free_on_host() -> int:
    return int(min([psutil.virtual_memory().available, *_room_in_cgroups()]))


def _room_in_cgroups() -> Iterator[int]:
    """What is left under each limit on this process, such as a container's or a Slurm job's."""
    for line in _OWN_CGROUPS.read_text("utf-8").splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in _CGROUP_FILES:
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):  # a container may see its own group as the root
                with contextlib.suppress(OSError, ValueError):  # out of sight, or a limit of "max"
                    yield _room_in(_CGROUPS / controller / group, *_CGROUP_FILES[controller])


def _room_in(group: Path, limit: str, use: str, prefix: str) -> int:
    """Cached files count as room, since the system drops them on demand."""
    stat = dict(line.split() for line in (group / "memory.stat").read_text("utf-8").splitlines())
    cached = sum(int(stat.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
    return max(int((group / limit).read_bytes()) - int((group / use).read_bytes()) + cached, 0)


def require_memory(task: str, count: int, devices: Sequence[Any], culprits: str = "") -> None:
    """Refuses a task that needs more bytes on each of these local devices than they have.

    `culprits` names the settings to lower, where they are known.
    """
    if count > (free := free_memory(devices)):
        raise InputError(
            f"{task} needs at least {_size(count)} on each device, and {_size(free)} is free. "
            f"Lower {culprits or _ADVICE[task]}."
        )


def require_memory_to_save(count: float, culprits: str) -> None:
    """Refuses a run that needs more bytes of the host's memory during a checkpoint than it has."""
    if count > (free := _free_on_host()):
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
