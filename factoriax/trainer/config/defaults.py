"""Telling the settings that a user gave from those that are left to a default.

Until it is set, each key is `${default:KEY}`. So a config can refer to it, another algorithm never
sees PPO's keys, and a resume knows what its command leaves open.
"""

import dataclasses
import functools
import re
from collections.abc import Mapping
from importlib import resources
from typing import Any

from omegaconf import DictConfig, OmegaConf

from factoriax.common.settings import flatten
from factoriax.trainer.config.agent import algorithm_class
from factoriax.trainer.config.schema import Config, as_data
from factoriax.trainer.plugins import TARGET

CONFIG_MODULE, CONFIG_NAME = "factoriax.configs", "train"
SCHEMA: dict[str, Any] = as_data(Config()) | {"trust": False}

# Naming a choice of a group sets the keys that tell it from the others. The rest of one of our
# files is tuning, which counts as a default.
_SET_BY_CHOICE = {
    "level": ("level.name", "level.of", "level._target_"),
    "reward": ("reward.name",),
    "observation": ("observation.name", "observation._target_"),
    "agent": (
        *(f"agent.{key}" for key in (TARGET, "torso", "memory", "decode")),
        *("agent.core._target_", "agent.curriculum.source", "skills"),
    ),
}
_DEFAULT_OF = {
    "cpu_sizes.total_steps": "total_steps",
    "cpu_sizes.budget_factor": "total_steps",
    "cpu_sizes.num_envs": "agent.num_envs",
}


def built_in(group: str, name: object) -> dict[str, Any]:
    """What our file for this choice holds, if there is one, from the root of the config."""
    file = resources.files(CONFIG_MODULE) / group / f"{name}.yaml"
    text = file.read_text("utf-8") if file.is_file() else ""
    data: Any = OmegaConf.to_container(OmegaConf.create(text))
    return data if "@package _global_" in text or not group else {group: data}


PPO = built_in("agent", "ppo")["agent"][TARGET]  # the other files of `ppo_*` name no class


def _class_defaults(target: object) -> dict[str, Any]:
    cls = algorithm_class(target)
    defaults = {field.name: field.default for field in dataclasses.fields(cls)}
    return defaults | {"curriculum": dataclasses.asdict(cls.curriculum)}


def unset() -> dict[str, Any]:
    """Every key, with no value given."""

    def blank(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: blank(item, f"{key}.{name}") for name, item in value.items()}
        return f"${{default:{key}}}"

    agent = {TARGET: PPO, **_class_defaults(PPO)}
    return {key: blank(value, key) for key, value in (SCHEMA | {"agent": agent}).items()}


def _overlaid(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings are joined key by key, unless the upper one names code of its own."""
    joined = dict(lower)
    for key, value in upper.items():
        both = isinstance(value, dict) and isinstance(lower.get(key), dict) and TARGET not in value
        joined[key] = _overlaid(lower[key], value) if both else value
    return joined


def _tuning(root: DictConfig) -> dict[str, Any]:
    """What the level sets for every algorithm, and for those of this one's name."""
    tuning: Any = OmegaConf.to_container(root.tuning, resolve=True)
    name = algorithm_class(root.agent[TARGET]).name
    return _overlaid(tuning.get("all", {}), tuning.get(name, {}))


def _default(key: str, *, _root_: DictConfig) -> Any:
    if key == f"agent.{TARGET}":
        return PPO
    value: Any = SCHEMA
    if key.startswith("agent."):
        value = {"agent": _overlaid(_class_defaults(_root_.agent[TARGET]), _tuning(_root_))}
    value = functools.reduce(dict.get, key.split("."), value)
    if isinstance(value, list | tuple):
        return OmegaConf.create(list(value), flags={"allow_objects": True})
    return value if isinstance(value, bool | int | float | str) else None


OmegaConf.register_new_resolver("default", _default, replace=True)


def is_unset(key: str, raw: object) -> bool:
    """Whether nothing has set this key, from its value before any interpolation."""
    return raw == f"${{default:{key}}}"


def resolved(root: DictConfig) -> dict[str, Any]:
    """The keys that the level, a file or the user has set. The classes have the other defaults."""

    def kept(values: Any, raw: Any, prefix: str) -> Any:
        if not isinstance(raw, dict):
            return values
        keys = [key for key in values if not is_unset(f"{prefix}{key}", raw[key])]
        return {key: kept(values[key], raw[key], f"{prefix}{key}.") for key in keys}

    values = OmegaConf.to_container(root, resolve=True, throw_on_missing=True)
    data: dict[str, Any] = kept(values, OmegaConf.to_container(root), "")
    defaults = _class_defaults(target := root.agent[TARGET])
    tuned = {key: value for key, value in _tuning(root).items() if key in defaults}
    agent = _overlaid({TARGET: target, "curriculum": defaults["curriculum"]}, tuned)
    return data | {"agent": _overlaid(agent, data["agent"])}


def given_keys(root: DictConfig, hydra: DictConfig) -> frozenset[str]:
    """The keys that the command or the user's own files set. `hydra` is Hydra's own config."""
    typed = {override.partition("=")[0].lstrip("+") for override in hydra.overrides.task}
    ours = flatten(built_in("", CONFIG_NAME))
    for group in ("level", "agent"):
        ours |= flatten(built_in(group, hydra.runtime.choices.get(group)))
    raw: Any = OmegaConf.to_container(root)
    given = {
        _DEFAULT_OF.get(key, re.sub(r"^tuning\.\w+", "agent", key))
        for key, value in flatten(raw).items()
        if not is_unset(key, value)
        and (key in typed or value != ours.get(key, ...))
        and not (value is None and key in _DEFAULT_OF.values())
    }
    named = typed if hydra.job.config_name == CONFIG_NAME else typed | {"level", "agent"}
    return frozenset(given.union(*(_SET_BY_CHOICE.get(group, ()) for group in named)))
