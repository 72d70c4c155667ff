"""The environments of a config whose levels are factory levels."""

from collections.abc import Sequence

import numpy as np

from factoriax import make_factory
from factoriax.building.levels import is_factory
from factoriax.building.observations import observation_of
from factoriax.config.schema import Config, LevelConfig
from factoriax.engine.params import RULES_VERSION
from factoriax.errors import InputError
from factoriax.training.tasks import Task


def factory_tasks(config: Config, parts: Sequence[tuple[LevelConfig, float]]) -> list[Task]:
    names, reward, view = [part.name for part, _ in parts], config.reward, config.observation
    if not all(is_factory(part) for part, _ in parts):
        raise InputError("level.of cannot mix factory levels with others, whose actions differ.")
    if len(set(names)) < len(names) or len({part.mode or "blueprint" for part, _ in parts}) > 1:
        raise InputError("level.of takes each factory level once, and all in one mode.")
    unused = {
        "level.layout": any(part.layout != "random" for part, _ in parts),
        "level.players": any(part.players for part, _ in parts),
        "level.rules_version": any(part.rules_version != RULES_VERSION for part, _ in parts),
        "reward.terms": reward.terms,
        "reward.achievement_weights": reward.achievement_weights,
        "observation.targets": view.targets,
        "observation.levels": view.levels,
    }
    if keys := [key for key, is_set in unused.items() if is_set]:
        raise InputError(f"A factory level takes no {' or '.join(keys)}.")
    tasks = []
    for part, weight in parts:
        env, params = make_factory(
            part.name,
            part.mode or "blueprint",
            reward=reward.name,
            observation=observation_of(view),
            radius=view.radius,
            missing="all" if part.missing is None else part.missing,
            tasks=part.tasks,
        )
        limit = np.int32(part.max_timesteps or params.max_timesteps)
        tasks.append(Task(env, params.replace(max_timesteps=limit), weight))
    return tasks
