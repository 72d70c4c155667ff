"""Whether a run fits in the memory of its devices."""

import math
from collections.abc import Sequence
from typing import Any

import psutil

from factoriax.errors import InputError

_ADVICE = {
    "Training": "agent.num_envs, agent.rollout_steps or num_seeds, or raise agent.minibatches",
    "Evaluation": "eval.episodes (--episodes in factoriax eval), or the size of the map",
}


def needed_by(program: Any) -> int:
    """The bytes that a compiled program takes on each of its devices while it runs."""
    sizes = program.memory_analysis()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return int(held + sizes.temp_size_in_bytes)


def free_memory(devices: Sequence[Any]) -> float:
    """The bytes that each of these local devices has."""
    free = (devices[0].memory_stats() or {}).get("bytes_limit")
    return float(free or psutil.virtual_memory().available / len(devices))  # a CPU's share it


def require_memory(task: str, count: int, devices: Sequence[Any]) -> None:
    """Refuses a task that needs more bytes on each of these local devices than they have."""
    if count > (free := free_memory(devices)):
        raise InputError(
            f"{task} needs at least {_size(count)} on each device, and {_size(free)} is free. "
            f"Lower {_ADVICE[task]}."
        )


def describe_memory(training: int, evaluation: int) -> str:
    return (
        f"Memory: this process holds {_size(psutil.Process().memory_info().rss)}. While they run, "
        f"updates take {_size(training)} on each device, and evaluation {_size(evaluation)}."
    )


def _size(count: float) -> str:
    power = min(int(math.log(max(count, 1), 1000)), 4)
    return f"{count / 1000**power:.1f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"
