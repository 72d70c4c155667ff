"""Whether the sizes of a run fit the machine: its devices, and their memory."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax

from factoriax.common.settings import flatten
from factoriax.errors import InputError
from factoriax.trainer.building.algorithms import build_algorithm
from factoriax.trainer.config.schema import Config
from factoriax.trainer.host.hardware import (
    devices_of_each_process,
    require_memory,
    require_memory_to_save,
)
from factoriax.trainer.host.population import Population, bytes_of
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.loop.tasks import Task, share_out
from factoriax.trainer.plugins import refusing
from factoriax.trainer.storage.checkpoints import MEMORY_FACTOR, Checkpoint

_ENVS_PER_CORE = 16  # at least
_MAX_UPDATES = 2**31 - 1


def check_sizes(config: Config, algorithm: Algorithm, tasks: Sequence[Task], devices: int) -> None:
    """Refuse sizes that cannot work on this many devices."""
    size = algorithm.num_envs
    if size % devices:
        choices = ", ".join(str(n) for n in range(1, min(size, 64) + 1) if size % n == 0)
        raise InputError(
            f"agent.num_envs={size} does not divide between {devices} devices. "
            f"Use a multiple of {devices}, or set devices to one of: {choices}."
        )
    share_out(tasks, size // devices)
    with refusing(algorithm.check):
        algorithm.check(devices)
    if not 1 <= config.budget <= _MAX_UPDATES:
        raise InputError(
            f"total_steps={config.total_steps} must be from one update (agent.num_envs={size} x "
            f"agent.rollout_steps={algorithm.rollout_steps} = {algorithm.steps_per_update:,} "
            f"steps) to {_MAX_UPDATES:,} updates."
        )


def choose_devices(config: Config, algorithm: Algorithm, tasks: Sequence[Task]) -> list[jax.Device]:
    """Return the first `devices` of each process, and refuse sizes that cannot work on them.

    The default is every accelerator, or as many of a CPU's cores as the sizes divide between.
    """
    check = functools.partial(check_sizes, config, algorithm, tasks)
    processes, available = jax.process_count(), devices_of_each_process()
    count = config.devices or available
    if count > available:
        which = "this process" if processes == 1 else "one of the processes"
        raise InputError(f"devices={count}, but {which} has {available}.")

    def fits(count: int) -> bool:
        with contextlib.suppress(InputError):
            check(count * processes)
            return True
        return False

    if config.devices is None and jax.default_backend() == "cpu":
        most = min(count, config.agent["num_envs"] // processes // _ENVS_PER_CORE)
        count = next(filter(fits, range(most, 1, -1)), 1)
    check(count * processes)
    return [d for process in range(processes) for d in jax.local_devices(process)[:count]]


def with_sizes_that_divide(
    config: Config, algorithm: Algorithm, tasks: Sequence[Task]
) -> tuple[Config, Algorithm, str | None]:
    """Move the default sizes where they do not divide between teams, devices or minibatches.

    It keeps as many minibatches as it can, then as many devices, then the nearest batch.

    Returns:
        The settings and the algorithm with those sizes, and a note for the user if any moved.
    """

    def resized(sizes: dict[str, Any]) -> tuple[Config, Algorithm]:
        settings = dataclasses.replace(config, agent=config.agent | sizes)
        return settings, dataclasses.replace(algorithm, **sizes)

    def devices_for(sizes: dict[str, int]) -> int:
        with contextlib.suppress(InputError):
            return len(choose_devices(*resized(sizes), tasks))
        return 0

    if devices_for({}):
        return config, algorithm, None
    usual, parts = algorithm.num_envs, config.agent.get("minibatches")
    reach = 0 if config.sets("agent.num_envs") else usual // 4
    batches = sorted(range(usual - reach, usual + reach + 1), key=lambda n: abs(n - usual))
    fewer = range(parts - 1, 0, -1) if parts and not config.sets("agent.minibatches") else ()
    for split in [{}, *({"minibatches": count} for count in fewer)]:
        sizes = max(({"num_envs": n, **split} for n in batches), key=devices_for)
        if devices_for(sizes):
            moved = [f"agent.{key}={n}" for key, n in sizes.items() if n != config.agent[key]]
            note = f"Note: this run uses {' and '.join(moved)}, so that its sizes divide evenly."
            settings, _ = resized(sizes)
            return settings, build_algorithm(settings), note
    return config, algorithm, None  # choosing the devices says what does not fit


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
