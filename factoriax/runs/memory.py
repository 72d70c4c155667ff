"""Whether a run fits in the memory of its devices."""

import math

import psutil

from factoriax.agents.population import Population
from factoriax.errors import InputError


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
