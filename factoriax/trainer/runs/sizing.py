"""Whether a run fits in memory, through its checkpoints, and which settings make it large."""

import jax

from factoriax.common.settings import flatten
from factoriax.trainer.config.schema import Config
from factoriax.trainer.host.hardware import require_memory, require_memory_to_save
from factoriax.trainer.loop.population import Population, bytes_of
from factoriax.trainer.storage.checkpoints import MEMORY_FACTOR, Checkpoint


def require_room_to_train(config: Config, population: Population, needed: int) -> None:
    """Refuse a run of which a program needs more bytes on each device than there are."""
    is_mostly_state = 3 * population.state_memory() > needed  # a program may hold it twice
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
    """Name the settings that are lengths of the state's largest arrays, the longest first.

    Going by the shapes, it finds the size of a plug-in's buffer or layer as well as of ours. Short
    lengths are left out, since they matter little, and many settings share one by chance.
    """
    arrays = jax.tree.leaves(population.shapes)
    least = max(map(bytes_of, arrays)) / 4
    lengths = {n for array in arrays if bytes_of(array) >= least for n in array.shape[1:] if n > 1}
    found = [
        (length, f"{key}={value}")
        for key, value in flatten(config.agent, "agent.").items()
        for length in lengths
        if length in (value if isinstance(value, list | tuple) else [value])
    ]
    found.sort(reverse=True)
    names = list(dict.fromkeys(name for length, name in found if length**2 >= found[0][0]))
    if names and len(population.seeds) > 1:
        names.append(f"num_seeds (there are {len(population.seeds)} members)")
    return " or ".join(names)
