"""From a config to a run's algorithm and levels, with every default that depends on them."""

import dataclasses
from collections.abc import Sequence

from factoriax.trainer.building.algorithms import build_algorithm, check_levels, common_spec
from factoriax.trainer.building.devices import fitted
from factoriax.trainer.building.environments import build_tasks, spelled_out, warn_of_unused_radius
from factoriax.trainer.building.members import check_members
from factoriax.trainer.config.schema import Config
from factoriax.trainer.host.process import say
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.loop.tasks import Task


def planned(config: Config) -> tuple[Config, Algorithm, list[Task]]:
    """The config as the run stores it. Nothing is compiled."""
    algorithm = build_algorithm(config)
    check_members(config, algorithm)
    tasks = build_tasks(config)
    check_levels(algorithm, tasks)
    common_spec(tasks)
    warn_of_unused_radius(config, tasks)
    warn_of_unused_search(config)
    if algorithm.learns:
        config = fitted(config, algorithm, tasks)
    else:
        config = dataclasses.replace(config, total_steps=0)
    config = spelled_out(config, tasks)
    return config, build_algorithm(config), tasks


def warn_of_unused_search(config: Config) -> None:
    """A level's own settings pass, since they come whether or not a run searches."""
    if config.sets("search") and not config.searches:
        say("Warning: search.* is ignored, since agent.curriculum.source is not search.")


def describe_run(config: Config, tasks: Sequence[Task]) -> str:
    reward, view = config.reward, config.observation
    names = dict.fromkeys([reward.name, *reward.terms])  # a term may weigh the named reward
    paid = " + ".join(filter(None, names)) or "the level's own"
    seen = view.name or view._target_ or "the level's own"
    levels = ", ".join(task.env.name for task in tasks)
    return f"Level: {levels}. Reward: {paid}. Observation: {seen}."
