"""A reward from its config: a name, weighted terms, and weights for achievements."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from factoriax.common.checks import member
from factoriax.common.settings import convert
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.achievements import index_of
from factoriax.game.engine.constants import Machine
from factoriax.game.engine.rewards import Reward, WeightedSum, achievement_reward
from factoriax.game.engine.rewards.blocks import ItemChoice
from factoriax.game.levels import Level
from factoriax.trainer.config.schema import AUTO, RewardConfig
from factoriax.trainer.plugins import TARGET, function_from, instantiate

Lookup = Callable[[str], Reward]


def wants_default(config: RewardConfig) -> bool:
    """Whether it asks for the level's default reward, with or without terms, by naming none."""
    return config.name == AUTO or not (config.name or config.terms)


def with_default_named(config: RewardConfig, default: str) -> RewardConfig:
    """Return it with this name, if it wants the default."""
    return dataclasses.replace(config, name=default) if wants_default(config) else config


def build_reward(config: RewardConfig, default: str, lookup: Lookup) -> Reward:
    """The named reward, or the default, plus the terms. Terms with no name at all stand alone.

    `lookup` finds a name. A term that has the reward's own name gives it a weight or arguments.
    """
    config = with_default_named(config, default)
    if not config.terms:
        return lookup(config.name or default)
    specs: dict[str, Any] = ({config.name: {}} if config.name else {}) | config.terms
    return WeightedSum({name: _term(name, spec, lookup) for name, spec in specs.items()})


def _term(name: str, spec: Any, lookup: Lookup) -> tuple[float, Reward]:
    key = f"reward.terms.{name}"
    arguments = (
        dict(spec) if isinstance(spec, Mapping) else {} if spec is None else {"weight": spec}
    )
    weight = convert(float, arguments.pop("weight", 1.0), f"{key}.weight")
    if TARGET in arguments:
        function, arguments = function_from(arguments, key, "reward"), {}
        if isinstance(function, functools.partial):  # its arguments are read as a built-in's are
            arguments = dict(function.keywords)
            inner, first = function.func, function.args
            function = functools.partial(inner, *first) if first else inner
    else:
        function = lookup(convert(str, arguments.pop("reward", name), f"{key}.reward"))
        arguments = instantiate(arguments, key)
    signature = inspect.signature(function)
    for argument, value in arguments.items():
        if argument not in signature.parameters and "**" not in str(signature):
            known = ["weight", *list(signature.parameters)[3:]]
            raise UnknownNameError.among(f"argument of {key}", argument, known)
        parameter = signature.parameters.get(argument)
        default = getattr(parameter, "default", None)
        if (choice := _item_choice(parameter)) and value is not None:
            arguments[argument] = choice._replace(noun=f"{choice.noun} for {key}").find(value)
        elif isinstance(default, Machine):
            arguments[argument] = member(Machine, value, "machine")
        elif isinstance(default, bool | float):
            arguments[argument] = convert(type(default), value, f"{key}.{argument}")
    try:
        signature.bind("prev_state", "new_state", "params", **arguments)
    except TypeError as error:
        raise InputError(f"{key} must take (prev_state, new_state, params): {error}.") from None
    return weight, functools.partial(function, **arguments) if arguments else function


def _item_choice(parameter: inspect.Parameter | None) -> ItemChoice | None:
    notes = getattr(getattr(parameter, "annotation", None), "__metadata__", ())
    return next((note for note in notes if isinstance(note, ItemChoice)), None)


def reward_on(level: Level, config: RewardConfig) -> Reward:
    """The configured reward on one of our levels. Achievement weights leave the score alone."""
    achievements = list(level.achievements)
    for name, weight in config.achievement_weights.items():
        index = index_of(achievements, name)
        achievements[index] = dataclasses.replace(achievements[index], weight=weight)
    level = dataclasses.replace(level, achievements=tuple(achievements))
    reward = build_reward(config, level.reward, level.reward_fn)
    if config.achievement_weights and not _pays_achievements(reward):
        raise InputError(
            "reward.achievement_weights has no effect on this reward. "
            "Use reward=achievements, or add the term: reward.terms.achievements=1."
        )
    return reward


def _pays_achievements(reward: Reward) -> bool:
    if isinstance(reward, WeightedSum):
        return any(_pays_achievements(term) for _, term in reward.terms.values())
    return getattr(reward, "func", None) is achievement_reward
