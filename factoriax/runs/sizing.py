"""Whether a run fits in memory, through its checkpoints, and which settings make it large."""

import jax

from factoriax.config.schema import Config
from factoriax.host.memory import require_memory, require_memory_to_save
from factoriax.settings import flatten
from factoriax.storage.checkpoints import MEMORY_FACTOR, Checkpoint
from factoriax.training.population import Population, bytes_of


def require_room_to_train(config: Config, population: Population, needed: int) -> None:
    """Refuse a run of which a program needs more bytes on each device than there are."""
    is_mostly_state = 2 * population.state_memory() > needed
    culprits = _settings_behind_state(config, population) if is_mostly_state else ""
    require_memory("Training", needed, population.mesh.local_devices, culprits)


def require_room_to_save(config: Config, population: Population, loaded: Checkpoint | None) -> None:
    """Refuse a run whose checkpoints the host cannot hold. What `loaded` takes will be freed."""
    shapes, devices = population.shapes, population.mesh.local_devices
    best = bytes_of(shapes.weights)  # which the host holds all the time
    needed = MEMORY_FACTOR * (bytes_of(shapes) + best) + best
    if devices[0].platform == "cpu":
        needed += population.state_memory() * len(devices)
    needed -= bytes_of(loaded.arrays) if loaded else 0
    require_memory_to_save(needed, _settings_behind_state(config, population))


def _settings_behind_state(config: Config, population: Population) -> str:
    """Name the settings that are lengths of the state's largest array, the largest first.

    Going by the shape, it finds the size of a plug-in's buffer or layer as well as of ours.
    """
    members, *lengths = max(jax.tree.leaves(population.shapes), key=bytes_of).shape
    found = [
        (length, f"{key}={value}")
        for key, value in flatten(config.agent, "agent.").items()
        for length in {*lengths} - {0, 1}
        if length in (value if isinstance(value, list | tuple) else [value])
    ]
    names = list(dict.fromkeys(name for _, name in sorted(found, reverse=True)))
    if names and members > 1:
        names.append(f"the number of members, {members}")
    return " or ".join(names)
