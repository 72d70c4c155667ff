"""The environments that a config describes."""

import dataclasses
import importlib
import inspect
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from factoriax import Environment, FactoriaxEnv, Level
from factoriax.building.factories import factory_tasks
from factoriax.building.levels import (
    FOREIGN,
    build_level,
    check_own_level,
    is_factory,
    level_files,
    parts_of,
)
from factoriax.building.members import swept_terms
from factoriax.building.objective import default_objective
from factoriax.building.observations import check_own_observation, common_view, observation_of
from factoriax.building.rewards import build_reward, reward_on
from factoriax.config.schema import Config, LevelConfig, ObservationConfig, RewardConfig
from factoriax.engine.params import RULES_VERSION
from factoriax.env.mixing import MixableEnv
from factoriax.env.skills import SkillEnv
from factoriax.env.team import SeatEnv
from factoriax.errors import InputError, UnknownNameError
from factoriax.host.process import say
from factoriax.training.tasks import Task


def build_tasks(config: Config) -> list[Task]:
    """One for each level. A term whose weight differs by member gets weight 1."""
    tasks: list[Any] = _plain_tasks(config)
    return [task._replace(env=SkillEnv(task.env)) for task in tasks] if config.skills else tasks


def _plain_tasks(config: Config) -> list[Task]:
    terms = dict(config.reward.terms)
    for name in swept_terms(config):
        terms[name] = {**(terms[name] if isinstance(terms[name], dict) else {}), "weight": 1}
    config = dataclasses.replace(config, reward=dataclasses.replace(config.reward, terms=terms))
    parts = parts_of(config.level)
    if any(is_factory(part) for part, _ in parts):
        return factory_tasks(config, parts)
    built = [None if _is_foreign(part) else build_level(part) for part, _ in parts]
    levels = [level for level in built if isinstance(level, Level)]
    if len(levels) < len(built):
        if len(built) > 1:
            raise InputError("level.of takes levels, and no environments of another kind.")
        env = _other_env(config, built[0])
        return [Task(env, env.default_params)]
    _check_mix(config, levels)
    view, tasks = common_view(config.observation, levels), []
    discounting = np.float32(config.agent["gamma"]), np.bool_(config.agent["bootstrap_time_limit"])
    for level, (part, weight) in zip(levels, parts, strict=True):
        reward = _own_reward(config.reward, level, len(levels) > 1)
        env = _our_env(level, reward, view, part.players or level.players)
        if part._target_:
            check_own_level(env, part._target_)
        if view._target_:
            check_own_observation(env)
        tasks.append(Task(env, env.default_params, weight).discounted(*discounting))
    return tasks


def build_env(config: Config) -> tuple[Environment[Any, Any], Any]:
    """For what works on one level."""
    first, *others = build_tasks(config)
    if others:
        raise InputError("This takes one level, and no mix.")
    return first.env, first.params


def _is_foreign(level: LevelConfig) -> bool:
    return level.name in FOREIGN and not level._target_


def _check_mix(config: Config, levels: Sequence[Level]) -> None:
    for names in ([level.name for level in levels], [p.name for p in level_files(config.level)]):
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"level.of holds {repeated[0]} twice. Use level.weights, or rename.")
    ids = [achievement.id for level in levels for achievement in level.achievements]
    if len(levels) > 1 and (unknown := config.reward.achievement_weights.keys() - ids):
        raise UnknownNameError.among("achievement", min(unknown), dict.fromkeys(ids))


def _own_reward(reward: RewardConfig, level: Level, mixed: bool) -> RewardConfig:
    """In a mix, a level takes the weights of the achievements that it has."""
    ids = {achievement.id for achievement in level.achievements}
    weights = {k: v for k, v in reward.achievement_weights.items() if k in ids or not mixed}
    return dataclasses.replace(reward, achievement_weights=weights)


def _our_env(
    level: Level, reward: RewardConfig, view: ObservationConfig, players: int | None
) -> FactoriaxEnv:
    parts = {
        "reward_fn": reward_on(level, reward),
        "obs": observation_of(view),
        "obs_radius": view.radius,
    }
    own = level.mission_length or 0
    mixing = own if view.targets is None else view.targets, view.levels or ()
    if players is not None and players > 1:
        return SeatEnv(level, players, *mixing, **parts)
    if mixing == (own, ()):
        return FactoriaxEnv(level, num_players=players, **parts)
    return MixableEnv(level, *mixing, num_players=players, **parts)


def warn_of_unused_radius(config: Config, tasks: Sequence[Task]) -> None:
    """A level's own radius passes, since a stored config spells it out for any view."""
    env = tasks[0].env
    if not isinstance(env, FactoriaxEnv) or env.obs_radius in (lv.radius for lv in _levels(tasks)):
        return
    if "radius" not in inspect.signature(env.obs_fn).parameters:
        name = config.observation._target_ or config.observation.name or env.level.observation
        say(f"Warning: observation.radius is ignored, since observation={name} has no radius.")


def _levels(tasks: Sequence[Task]) -> list[Level]:
    return [task.env.level for task in tasks if isinstance(task.env, FactoriaxEnv)]


def spelled_out(config: Config, tasks: Sequence[Task]) -> Config:
    """With the levels' own reward, observation and objective, so that a config stands alone."""
    if config.objective == "auto":
        config = dataclasses.replace(config, objective=default_objective(config, tasks))
    level, reward, levels = config.level, config.reward, _levels(tasks)
    if level._target_:
        level = dataclasses.replace(level, name=tasks[0].env.name)
    if not levels:
        return dataclasses.replace(config, level=level)
    if not (reward.name or reward.terms):
        name, *others = {level.reward for level in levels}
        reward = dataclasses.replace(reward, name="default" if others else name)
    view = common_view(config.observation, levels)
    return dataclasses.replace(config, level=level, reward=reward, observation=view)


def _other_env(config: Config, own: Any) -> Environment[Any, Any]:
    """A user's own environment if there is one, or else gymnax's or NAVIX's."""
    level, reward, view = config.level, config.reward, config.observation
    if own is None and level.id is None:
        raise InputError(f"level={level.name} needs level.id, the environment's name there.")
    navix = own is None and level.name == "navix"
    unused = {
        "level.layout": level.layout != "random",
        "level.rules_version": own is None and level.rules_version != RULES_VERSION,
        "level.players": level.players is not None,
        **{
            f"observation.{key}": getattr(view, key) is not None
            for key in ("radius", "targets", "levels", "_target_")
        },
        "reward.achievement_weights": bool(reward.achievement_weights),
        "observation": not navix and view.name is not None,
        "reward": not navix and reward != RewardConfig(),
    }
    if keys := [key for key, is_set in unused.items() if is_set]:
        raise InputError(f"level={level._target_ or level.name} takes no {' or '.join(keys)}.")
    env: Environment[Any, Any] = own
    if navix:
        adapter = _adapter("navix")
        paid = None if reward == RewardConfig() else build_reward(reward, "", adapter.find_reward)
        env = adapter.FromNavix(level.id, paid, view.name, level.max_timesteps)
    elif own is None:
        env = _adapter("gymnax").FromGymnax(level.id, level.max_timesteps)
    return env


def _adapter(library: str) -> ModuleType:
    try:
        return importlib.import_module(f"factoriax.env.adapters.{library}")
    except ModuleNotFoundError as error:
        raise InputError(f'{error}: install it with pip install ".[{library}]".') from None
