"""The environment that a config describes."""

import dataclasses
import importlib
import inspect
from pathlib import Path
from types import ModuleType
from typing import Any

import jax
import numpy as np

from factoriax import LEVELS, FactoriaxEnv, Level
from factoriax.agents.imitation import Teacher
from factoriax.agents.scripted import scripted_player
from factoriax.env.base import Environment
from factoriax.errors import InputError
from factoriax.levels import find_level
from factoriax.levels.open_world import open_world
from factoriax.runs.members import swept_terms
from factoriax.runs.process import say
from factoriax.runs.rewards import build_reward, reward_on
from factoriax.runs.schema import Config, LevelConfig, ObservationConfig, RewardConfig

# The keys of `level` that only some choices take.
_OWN_KEYS = {
    "path": ("file",),
    "id": ("gymnax", "navix"),
    "width": ("open_world",),
    "height": ("open_world",),
    "shares": ("open_world",),
}


def build_env(config: Config) -> tuple[Environment[Any, Any], Any]:
    level, terms = config.level, dict(config.reward.terms)
    for name in swept_terms(config):
        terms[name] = {**(terms[name] if isinstance(terms[name], dict) else {}), "weight": 1}
    config = dataclasses.replace(config, reward=dataclasses.replace(config.reward, terms=terms))
    for key, owners in _OWN_KEYS.items():
        if getattr(level, key) not in (None, {}) and level.name not in owners:
            raise InputError(f"level.{key} is for level={' or '.join(owners)}, not {level.name}.")
    if level.name in _OWN_KEYS["id"]:
        foreign = _foreign_env(config)
        return foreign, foreign.default_params
    ours, view = _build_level(level), config.observation
    env = FactoriaxEnv(
        ours, reward_fn=reward_on(ours, config.reward), obs=view.name, obs_radius=view.radius
    )
    return env, env.default_params.replace(
        discount=np.float32(config.agent.gamma),
        bootstrap_time_limit=np.bool_(config.agent.bootstrap_time_limit),
    )


def warn_of_unused_radius(config: Config, env: Environment[Any, Any]) -> None:
    """The level's own radius passes, since a stored config spells it out for any view."""
    if not isinstance(env, FactoriaxEnv) or env.obs_radius == env.level.radius:
        return
    if "radius" not in inspect.signature(env.obs_fn).parameters:
        name = config.observation.name or env.level.observation
        say(f"Warning: observation.radius is ignored, since observation={name} has no radius.")


def check_help(config: Config, env: Environment[Any, Any]) -> None:
    """Refuses a curriculum or a bonus that needs what this environment lacks."""
    agent, source = config.agent, config.agent.curriculum.source
    if source == "own" and not env.achievement_ids:
        raise InputError(
            f"A curriculum of own states needs achievements: {config.level.name} has none."
        )
    if agent.bonus == "records" and not isinstance(env, FactoriaxEnv):
        raise InputError(f"agent.bonus=records counts items: {config.level.name} has none.")


def teacher_for(config: Config, env: Environment[Any, Any]) -> Teacher | None:
    """The level's scripted player, if these settings use it."""
    agent, source = config.agent, config.agent.curriculum.source
    if not (agent.kind == "scripted" or agent.imitation_steps or source == "scripted"):
        return None
    if not isinstance(env, FactoriaxEnv):
        raise InputError(f"level={config.level.name} has no scripted player.")
    return scripted_player(env.level)


def spelled_out(config: Config, env: Environment[Any, Any]) -> Config:
    """With the level's own reward and observation by name, so that a stored config stands alone."""
    if not isinstance(env, FactoriaxEnv):
        return config
    reward = config.reward
    if not (reward.name or reward.terms):
        reward = dataclasses.replace(reward, name=env.level.reward)
    view = ObservationConfig(config.observation.name or env.level.observation, env.obs_radius)
    return dataclasses.replace(config, reward=reward, observation=view)


def _build_level(config: LevelConfig) -> Level:
    if config.name == "file":
        if config.path is None:
            raise InputError("level=file needs level.path, as in level.path=my_level.yaml.")
        level = find_level(Path(config.path).expanduser())
    elif config.name == "open_world":
        size = {key: n for key in ("width", "height") if (n := getattr(config, key)) is not None}
        level = open_world(**size, shares=config.shares)
    else:
        level = LEVELS[config.name]
    if config.max_timesteps is not None:
        params = level.params.replace(max_timesteps=np.int32(config.max_timesteps))
        level = dataclasses.replace(level, params=params)
    if config.layout == "fixed":
        generate = level.generate
        level = dataclasses.replace(level, generate=lambda _: generate(jax.random.key(0)))
    return level


def _foreign_env(config: Config) -> Environment[Any, Any]:
    level, reward = config.level, config.reward
    if level.id is None:
        raise InputError(f"level={level.name} needs level.id, the environment's name there.")
    unused = {
        "level.layout": level.layout != "random",
        "observation.radius": config.observation.radius is not None,
        "reward.achievement_weights": bool(reward.achievement_weights),
        "observation": level.name == "gymnax" and config.observation.name is not None,
        "reward": level.name == "gymnax" and reward != RewardConfig(),
    }
    if keys := [key for key, is_set in unused.items() if is_set]:
        raise InputError(f"level={level.name} takes no {' or '.join(keys)}.")
    adapter = _adapter(level.name)
    env: Environment[Any, Any]
    if level.name == "gymnax":
        env = adapter.FromGymnax(level.id, level.max_timesteps)
    else:
        paid = None if reward == RewardConfig() else build_reward(reward, "", adapter.find_reward)
        env = adapter.FromNavix(level.id, paid, config.observation.name, level.max_timesteps)
    return env


def _adapter(library: str) -> ModuleType:
    try:
        return importlib.import_module(f"factoriax.env.adapters.{library}")
    except ModuleNotFoundError as error:
        raise InputError(f'{error}: install it with pip install ".[{library}]".') from None
