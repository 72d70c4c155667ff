"""The levels that a config's `level` section describes: one, or the parts of a mix."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from factoriax.errors import InputError
from factoriax.game.engine.state import EnvState
from factoriax.game.env.base import Environment
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.levels import LEVELS, find_level
from factoriax.game.levels.level import Level
from factoriax.trainer.config.schema import LevelConfig, parse_level
from factoriax.trainer.plugins import (
    PARTIAL,
    TARGET,
    BrokenRuleError,
    blamed,
    import_target,
    instantiate,
)

FOREIGN = ("gymnax", "navix")
FACTORY_KEYS = ("mode", "missing", "tasks")
# The keys of `level` that only some choices take.
_OWN_KEYS = {
    "path": ("file",),
    "id": FOREIGN,
    "width": ("open_world",),
    "height": ("open_world",),
    "shares": ("open_world",),
    "of": ("mix",),
    "weights": ("mix",),
}


def factory_levels() -> tuple[str, ...]:
    """Return the names of the factory levels. A run on any other level never imports them."""
    from factoriax.game.factories.levels import FACTORY_LEVELS

    return tuple(FACTORY_LEVELS)


def level_named(name: str) -> LevelConfig:
    """Return the settings of the level with this name, or in this file."""
    return LevelConfig("file", path=name) if _is_file(name) else LevelConfig(name)


def _is_file(name: str) -> bool:
    return name not in LEVELS and bool(Path(name).suffix)


def parts_of(level: LevelConfig) -> list[tuple[LevelConfig, float]]:
    """Return each level of a mix with its weight, or else the one level."""
    _check_keys(level)
    if level.name != "mix" or level._target_:
        return [(level, 1.0)]
    if not level.of:
        raise InputError("level=mix needs level.of, as in level.of=[craft_pallets,craft_miners].")
    weights = (1.0,) * len(level.of) if level.weights is None else level.weights
    if len(weights) != len(level.of) or min(weights) <= 0:
        raise InputError(f"level.weights must list {len(level.of)} numbers above 0.")
    return [(_part(level, one), weight) for one, weight in zip(level.of, weights, strict=True)]


def _part(mix: LevelConfig, entry: Any) -> LevelConfig:
    part = level_named(entry) if isinstance(entry, str) else parse_level(entry, "level.of")
    shared = {key: getattr(mix, key) for key in FACTORY_KEYS if getattr(part, key) is None}
    _check_keys(part := dataclasses.replace(part, **shared))
    if part.name in ("mix", *FOREIGN):
        raise InputError(f"level.of cannot hold {part.name}.")
    layout = "fixed" if "fixed" in (mix.layout, part.layout) else "random"
    limit = part.max_timesteps or mix.max_timesteps
    own: dict[str, Any] = {"layout": layout, "players": part.players or mix.players}
    own["rules_version"] = min(part.rules_version, mix.rules_version)
    return dataclasses.replace(part, max_timesteps=limit, **own)


def _check_keys(level: LevelConfig) -> None:
    """Refuse a key that this choice of level does not take."""
    of_factories = [key for key in FACTORY_KEYS if getattr(level, key) is not None]
    takers = _OWN_KEYS | {key: (*factory_levels(), "mix") for key in of_factories}
    for key, owners in takers.items():
        if getattr(level, key) not in (None, {}) and level.name not in owners:
            raise InputError(f"level.{key} is for level={' or '.join(owners)}, not {level.name}.")


def with_level_files(level: LevelConfig, change: Callable[[str], str]) -> LevelConfig:
    """Return the section with `change` applied to the path of each level file."""

    def changed(entry: Any) -> Any:
        if isinstance(entry, Mapping) and entry.get("name") == "file" and entry.get("path"):
            return {**entry, "path": change(entry["path"])}
        return change(entry) if isinstance(entry, str) and _is_file(entry) else entry

    mixed = level.of and tuple(map(changed, level.of))
    return dataclasses.replace(level, path=level.path and change(level.path), of=mixed)


def level_files(level: LevelConfig) -> list[Path]:
    paths = []

    def note(path: str) -> str:
        paths.append(Path(path).expanduser())
        return path

    with_level_files(level, note)
    return paths


def is_factory(level: LevelConfig) -> bool:
    """Return whether this is a level of the factory benchmark."""
    is_other = level._target_ or level.name in (*LEVELS, *FOREIGN, "file", "mix", "custom")
    return not is_other and level.name in factory_levels()


def name_of_level(config: LevelConfig) -> str:
    return config.name if is_factory(config) else build_level(config).name


def build_level(config: LevelConfig) -> Level | Environment[Any, Any]:
    """Return the level that a section names. A user's function may give a whole environment."""
    if config._target_:
        level = _own_level(config)
        if isinstance(level, Environment):
            return level
    elif config.name == "file":
        if config.path is None:
            raise InputError("level=file needs level.path, as in level.path=my_level.yaml.")
        level = find_level(Path(config.path).expanduser())
    elif config.name == "custom":
        raise InputError("level=custom needs level._target_, the function that makes the level.")
    elif config.name == "open_world":
        from factoriax.game.levels.open_world import open_world

        size = {key: n for key in ("width", "height") if (n := getattr(config, key)) is not None}
        level = open_world(**size, shares=config.shares)
    else:
        level = find_level(config.name)
    if config.max_timesteps is not None:
        params = level.params.replace(max_timesteps=np.int32(config.max_timesteps))
        level = dataclasses.replace(level, params=params)
    if config.rules_version < level.params.rules_version:
        params = level.params.replace(rules_version=config.rules_version)
        level = dataclasses.replace(level, params=params)
    if config.layout == "fixed":
        generate = level.generate
        level = dataclasses.replace(level, generate=lambda _: generate(jax.random.key(0)))
    return level


def _own_level(config: LevelConfig) -> Level | Environment[Any, Any]:
    function = import_target(config._target_, "level")
    data = {TARGET: config._target_, **config.arguments, PARTIAL: False}  # we add no argument
    takes_limit = "max_timesteps" in inspect.signature(function).parameters
    if takes_limit and config.max_timesteps is not None:
        data["max_timesteps"] = config.max_timesteps
    level = instantiate(data, "level")
    if isinstance(level, Environment):
        if config.max_timesteps is not None and not takes_limit:
            raise InputError(f"{config._target_} takes no level.max_timesteps.")
        return level
    if not isinstance(level, Level):
        raise InputError(f"{config._target_} must return a Level, not {type(level).__name__}.")
    # A built-in name is only the group that the config was composed from.
    renamed = config.name not in (*LEVELS, *factory_levels(), "custom")
    return dataclasses.replace(level, name=config.name) if renamed else level


def check_own_level(env: FactoriaxEnv, target: str) -> None:
    """Trace a start and a step by themselves, so that an error names the level."""

    def step() -> None:
        state = env.level.generate(jax.random.key(0))
        if not isinstance(state, EnvState):
            raise BrokenRuleError(
                f"Its generate must give an EnvState, not {type(state).__name__}."
            )
        outcome = env.advance(jax.random.key(0), state, 0, env.default_params)[1]
        goal, score = outcome.info["success"], outcome.info["score"]
        parts = {"goal": goal, "score": score, "ends": outcome.terminated, "reward": outcome.reward}
        for name, value in parts.items():
            if value.ndim:
                raise BrokenRuleError(f"Its {name} must be one value, not {list(value.shape)}.")

    with blamed(target):
        jax.eval_shape(step)
