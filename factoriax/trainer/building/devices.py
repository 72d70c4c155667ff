"""The devices that a run trains on, and default sizes that divide between them."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from factoriax.errors import InputError
from factoriax.trainer.building.algorithms import check_sizes
from factoriax.trainer.config.schema import Config
from factoriax.trainer.host.hardware import devices_of_each_process
from factoriax.trainer.host.process import say
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.loop.tasks import Task

_ENVS_PER_CORE = 16  # at least


def choose_devices(config: Config, check: Callable[[int], None]) -> list[Any]:
    """The first `devices` of each process. By default, every accelerator, or as many of a CPU's
    cores as the sizes divide between. `check` refuses a number of devices.
    """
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


def fitted(config: Config, algorithm: Algorithm, tasks: Sequence[Task]) -> Config:
    """Moves the default sizes where they do not divide between teams, devices or minibatches.

    It keeps as many minibatches as it can, then as many devices, then the nearest batch.
    """

    def devices_for(sizes: dict[str, int]) -> int:
        own = dataclasses.replace(config, agent=config.agent | sizes)
        check = functools.partial(check_sizes, own, dataclasses.replace(algorithm, **sizes), tasks)  # type: ignore[arg-type]
        with contextlib.suppress(InputError):
            return len(choose_devices(own, check))
        return 0

    if devices_for({}):
        return config
    usual, parts = algorithm.num_envs, config.agent.get("minibatches")
    reach = 0 if config.sets("agent.num_envs") else usual // 4
    batches = sorted(range(usual - reach, usual + reach + 1), key=lambda n: abs(n - usual))
    fewer = range(parts - 1, 0, -1) if parts and not config.sets("agent.minibatches") else ()
    for split in [{}, *({"minibatches": count} for count in fewer)]:
        sizes = max(({"num_envs": n, **split} for n in batches), key=devices_for)
        if devices_for(sizes):
            moved = [f"agent.{key}={n}" for key, n in sizes.items() if n != config.agent[key]]
            say(f"Note: this run uses {' and '.join(moved)}, so that its sizes divide evenly.")
            return dataclasses.replace(config, agent=config.agent | sizes)
    return config  # choosing the devices says what does not fit
