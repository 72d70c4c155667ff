"""The environments that a config describes: a level's own, and the wrappers around it."""

import dataclasses
import functools
import importlib
import inspect
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import jax
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.params import RULES_VERSION
from factoriax.game.env.base import AnyEnvironment, Environment, reward_terms_of
from factoriax.game.env.requirements import require
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.levels.level import Level, Objective
from factoriax.trainer.building.levels import (
    FOREIGN,
    build_level,
    check_own_level,
    is_factory,
    level_files,
    parts_of,
)
from factoriax.trainer.building.members import swept_terms
from factoriax.trainer.building.observations import (
    check_own_observation,
    common_view,
    observation_of,
)
from factoriax.trainer.building.rewards import Lookup, build_reward, reward_on, with_default_named
from factoriax.trainer.caching.store import kept
from factoriax.trainer.config.schema import (
    AUTO,
    Config,
    LevelConfig,
    ObservationConfig,
    RewardConfig,
)
from factoriax.trainer.loop.tasks import Task

_Env = Environment[Any, Any]
MAX_TIME_LIMIT = 1_000_000  # steps. Evaluation plays each of its episodes to the end.


def build_tasks(config: Config) -> list[Task]:
    """Return one task for each level. A term whose weight differs by member gets weight 1."""
    terms = dict(config.reward.terms)
    for name in swept_terms(config):
        terms[name] = {**(terms[name] if isinstance(terms[name], dict) else {}), "weight": 1}
    config = dataclasses.replace(config, reward=dataclasses.replace(config.reward, terms=terms))
    parts, weights = zip(*parts_of(config.level), strict=True)
    envs = _factory_envs(config, parts) if any(map(is_factory, parts)) else _envs(config, parts)
    discount = np.float32(config.agent["gamma"]), np.bool_(config.agent["bootstrap_time_limit"])
    tasks = []
    for env, weight in zip(envs, weights, strict=True):
        if config.wrappers:
            from factoriax.trainer.building.wrappers import wrapped

            env = wrapped(env, config.wrappers)
        if swept_terms(config):
            require("members", env)
        if config.command.given is not None:  # what is stored opens, whatever its limit
            check_time_limit(env)
        if config.skills:
            from factoriax.game.env.skills import SkillEnv

            env = SkillEnv(env)  # outermost, since it discounts each tick
        tasks.append(Task(env, env.default_params, weight).with_discount(*discount))
    return tasks


def check_time_limit(env: _Env) -> None:
    """Refuse a level whose episodes could not be played to their end."""
    if (limit := env.time_limit(env.default_params) or 0) > MAX_TIME_LIMIT:
        raise InputError(
            f"The time limit of {env.name} is {limit:,} steps, and an episode must be played to "
            f"its end. Set level.max_timesteps to at most {MAX_TIME_LIMIT:,}."
        )


def build_env(config: Config) -> tuple[Any, Any]:
    """Return the environment and its settings, for a command that works on one level."""
    first, *others = build_tasks(config)
    if others:
        raise InputError("This takes one level, and no mix.")
    return first.env, first.params


def _envs(config: Config, parts: Sequence[LevelConfig]) -> list[_Env]:
    foreign = [part.name in FOREIGN and not part._target_ for part in parts]
    built = [None if skip else build_level(p) for p, skip in zip(parts, foreign, strict=True)]
    levels = [level for level in built if isinstance(level, Level)]
    if len(levels) < len(built):
        if len(built) > 1:
            raise InputError("level.of takes levels, and no environments of another kind.")
        return [_other_env(config, built[0])]
    _check_mix(config, levels)
    view = common_view(config.observation, levels)
    reward = with_default_named(config.reward, _default_reward(levels))
    return [
        _level_env(level, part, _own_reward(reward, level, len(levels) > 1), view)
        for level, part in zip(levels, parts, strict=True)
    ]


def _default_reward(levels: Sequence[Level]) -> str:
    """Return the one name under which each of these levels pays its default."""
    name, *others = {level.reward for level in levels}
    return "default" if others else name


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


def _level_env(
    level: Level, part: LevelConfig, reward: RewardConfig, view: ObservationConfig
) -> _Env:
    players, parts = part.players or level.players, (reward_on(level, reward), observation_of(view))
    game = FactoriaxEnv(level, None, *parts, view.radius, players)
    if part._target_:
        check_own_level(game, part._target_)
    if view._target_:
        check_own_observation(game)
    env: _Env = game
    if players and players > 1:
        from factoriax.game.env.team import Team

        env = Team(game, players)
    mission = level.mission_length or 0
    mixing = mission if view.targets is None else view.targets, view.levels or ()
    if mixing != (mission, ()):
        from factoriax.game.env.mixing import MixedObservation

        env = MixedObservation(env, *mixing)
    return env


def _factory_envs(config: Config, parts: Sequence[LevelConfig]) -> list[_Env]:
    from factoriax.game.env.factory import factory_reward
    from factoriax.game.env.making import make_factory

    if not all(map(is_factory, parts)):
        raise InputError("level.of cannot mix factory levels with others, whose views differ.")
    if len({p.name for p in parts}) < len(parts) or len({p.mode or "blueprint" for p in parts}) > 1:
        raise InputError("level.of takes each factory level once, and all in one mode.")
    envs: list[_Env] = []
    for part in parts:
        _refuse_unused("A factory level", config, part, "reward", "name", "_target_", "radius")
        env, params = make_factory(
            part.name,
            part.mode or "blueprint",
            reward=build_reward(config.reward, "shaped", factory_reward),
            observation=observation_of(config.observation),
            radius=config.observation.radius,
            missing="all" if part.missing is None else part.missing,
            tasks=part.tasks,
        )
        limit = np.int32(part.max_timesteps or params.max_timesteps)
        env.default_params = params.replace(max_timesteps=limit)
        envs.append(env)
    return envs


def _other_env(config: Config, own: Any) -> _Env:
    """Return a user's own environment if there is one, or else gymnax's or NAVIX's."""
    level, reward, view = config.level, config.reward, config.observation
    if own is None and level.id is None:
        raise InputError(f"level={level.name} needs level.id, the environment's name there.")
    navix = own is None and level.name == "navix"
    used = ("reward", "name") if navix else () if own is None else ("rules_version",)
    _refuse_unused(f"level={level._target_ or level.name}", config, level, *used)
    env: _Env = own
    if navix:
        adapter = _adapter("navix")
        lookup: Lookup = functools.partial(_navix_reward, level.id)
        reward_fn = build_reward(reward, "default", lookup) if reward.name or reward.terms else None
        env = adapter.FromNavix(level.id, reward_fn, view.name, level.max_timesteps)
    elif own is None:
        env = _adapter("gymnax").FromGymnax(level.id, level.max_timesteps)
    return env


def _navix_reward(task: Any, name: str) -> Any:
    """Return NAVIX's function of this name, or for `default` what the task itself pays."""
    if name == "default":
        return functools.partial(_paid_by_navix, task)
    return _adapter("navix").find_reward(name)


def _paid_by_navix(task: str, prev_state: Any, action: Any, state: Any) -> Any:
    """The task is kept by its name, since its own function is a lambda, which cannot be copied."""
    return _adapter("navix").FromNavix(task).reward_fn(prev_state, action, state)


def _refuse_unused(who: str, config: Config, level: LevelConfig, *used: str) -> None:
    """Refuse the settings of a `Level` that are given, less those that end with a `used` word."""
    reward, view = config.reward, config.observation
    given = {
        "level.layout": level.layout != "random",
        "level.rules_version": level.rules_version != RULES_VERSION,
        "level.players": level.players,
        "reward": reward.name or reward.terms,
        "reward.achievement_weights": reward.achievement_weights,
        "observation.name": view.name,
        "observation._target_": view._target_,
        **{
            f"observation.{k}": getattr(view, k) is not None
            for k in ("radius", "targets", "levels")
        },
    }
    if keys := [key for key, is_set in given.items() if is_set and not key.endswith(used)]:
        raise InputError(f"{who} takes no {' or '.join(keys)}.")


def _adapter(library: str) -> ModuleType:
    try:
        return importlib.import_module(f"factoriax.game.env.adapters.{library}")
    except ModuleNotFoundError as error:
        raise InputError(f'{error}: install it with pip install ".[{library}]".') from None


def unused_radius(config: Config, tasks: Sequence[Task]) -> str | None:
    """Return a warning if `observation.radius` has no effect.

    A level's own radius passes, since a stored config spells it out for any view.
    """
    game: Any = tasks[0].env.unwrapped
    if not game.level or game.obs_radius in (level.radius for level in _levels(tasks)):
        return None
    if "radius" not in inspect.signature(game.obs_fn).parameters:
        name = config.observation._target_ or config.observation.name or game.level.observation
        return f"Warning: observation.radius is ignored, since observation={name} has no radius."
    return None


def _levels(tasks: Sequence[Task]) -> list[Level]:
    return [task.env.level for task in tasks if task.env.level]


def spelled_out(config: Config, tasks: Sequence[Task]) -> Config:
    """Return the config with its levels' own reward, observation and objective written in."""
    if config.objective == "auto":
        mixed = len(tasks) > 1  # whose scores have different units
        objective = "success_then_score" if mixed else objective_on(tasks[0])
        config = dataclasses.replace(config, objective=objective)
    level, reward, levels = config.level, config.reward, _levels(tasks)
    if level._target_:
        level = dataclasses.replace(level, name=tasks[0].env.name)
    if reward.name == AUTO and reward.terms:  # the default was built as the first term
        reward = with_default_named(reward, reward_terms_of(tasks[0].env.unwrapped)[0])
    if not levels:
        return dataclasses.replace(config, level=level, reward=reward)
    reward = with_default_named(reward, _default_reward(levels))
    view = common_view(config.observation, levels)
    return dataclasses.replace(config, level=level, reward=reward, observation=view)


def objective_on(task: Task) -> Objective:
    """Return what one level asks for."""
    return (task.env.objective or "success_then_score") if has_goal(task) else "score"


def has_goal(task: Task) -> bool:
    """Return whether success depends on the state at all, unlike `lambda state: False`."""
    env, params = task.env.unwrapped, task.params
    if env.objective and not env.level:
        return True
    return kept(_success_reads_the_state, env, params)


def _success_reads_the_state(env: AnyEnvironment, params: Any) -> bool:
    def success(key: jax.Array, state: Any, action: Any) -> Any:
        if env.level:
            return env.level.goal(state)
        return env.advance(key, state, action, params)[1].info["success"]

    key = jax.random.key(0)
    traced = jax.make_jaxpr(success)(key, jax.eval_shape(env.start, key, params), 0).jaxpr
    return any(dce_jaxpr(traced, used_outputs=True)[1])  # which of its inputs are needed
