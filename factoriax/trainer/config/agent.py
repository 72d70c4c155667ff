"""The `agent` section, whose keys and defaults are the fields of the class that it names."""

import contextlib
import dataclasses
import inspect
import typing
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
from omegaconf import DictConfig, OmegaConf

from factoriax.common.settings import convert, parse
from factoriax.errors import InputError
from factoriax.trainer.loop.algorithm import Algorithm, Bonus
from factoriax.trainer.loop.starts import Starts
from factoriax.trainer.plugins import PARTIAL, TARGET, blamed, import_target, instantiate


def algorithm_class(target: object) -> type[Algorithm]:
    """Import the class that `agent._target_` names, and refuse one that cannot be trained."""
    cls = import_target(target, "agent")
    if not (inspect.isclass(cls) and issubclass(cls, Algorithm)):
        raise InputError(f"{target} must be a subclass of factoriax.training.Algorithm.")
    if inspect.isabstract(cls):
        raise InputError(f"{target} lacks {' and '.join(sorted(cls.__abstractmethods__))}.")
    if inspect.get_annotations(cls) and "__dataclass_fields__" not in vars(cls):
        raise InputError(f"{target} needs @dataclasses.dataclass(frozen=True), for its settings.")
    return cls


def with_agent_defaults(root: DictConfig, dtype: str | None = None) -> DictConfig:
    """Return a copy of a composed config in which `agent` also has the keys that nothing has set.

    From weakest to strongest, a key comes from the class, from `dtype`, from the level's
    `tuning.all`, from its tuning for this algorithm, and from the files and overrides. Nothing is
    resolved yet, so any key can refer to one of these, as in `run_dir=lr${agent.lr}`.

    Args:
        root: What Hydra composed.
        dtype: The type in which the device multiplies best, for a class that learns well in it.
    """
    raw: Any = OmegaConf.to_container(root)
    cls = algorithm_class(root.agent[TARGET])
    defaults = {TARGET: None, **class_defaults(cls)}
    if dtype and getattr(cls, "suits_bfloat16", False):
        defaults["dtype"] = dtype
    tuning = convert(dict[str, dict[str, Any]], raw["tuning"], "tuning")
    tuned = _overlaid(tuning.get("all", {}), tuning.get(cls.name, {}))
    fields = {field.name for field in dataclasses.fields(cls)}
    defaults = _overlaid(defaults, {key: tuned[key] for key in tuned if key in fields})
    # `train.yaml` leaves the batch null, since the device scales the algorithm's default.
    if raw["cpu_sizes"].get("num_envs") is None:
        raw["cpu_sizes"]["num_envs"] = defaults.get("num_envs")
    return OmegaConf.create(dict(raw, agent=_overlaid(defaults, raw["agent"])))


def class_defaults(cls: type[Algorithm]) -> dict[str, Any]:
    """Return the defaults that are plain data. One that is an object stays in the code."""
    defaults = {}
    for field in dataclasses.fields(cls):
        is_section = dataclasses.is_dataclass(field.default) and field.name != "curriculum"
        if field.init and not is_section:
            with contextlib.suppress(TypeError):
                defaults[field.name] = _plain(field.default)
    return defaults


def _overlaid(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Join two mappings key by key. An upper value that names code replaces the lower whole."""
    joined = dict(lower)
    for key, value in upper.items():
        both = isinstance(value, dict) and isinstance(lower.get(key), dict) and TARGET not in value
        joined[key] = _overlaid(lower[key], value) if both else value
    return joined


def parse_agent(agent: Mapping[str, Any]) -> Algorithm:
    """Return the algorithm with these settings, in which each `_target_` is instantiated."""
    cls = algorithm_class(agent[TARGET])
    settings = {key: value for key, value in agent.items() if key != TARGET}
    for field in dataclasses.fields(cls):
        if field.metadata.get("function") and isinstance(settings.get(field.name), Mapping):
            settings[field.name] = _not_called(settings[field.name], f"agent.{field.name}")
    with blamed(cls):
        return parse(cls, _with_linen(cls, instantiate(settings, "agent")), "agent.")


def _not_called(call: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Return the settings of a function that the algorithm will call itself."""
    if TARGET not in call:
        raise InputError(f"{key} has arguments, but no {key}.{TARGET} to name their function.")
    return {PARTIAL: True, **call}


def _with_linen(cls: type[Algorithm], settings: dict[str, Any]) -> dict[str, Any]:
    """A setting that takes a Linen module takes an NNX one too."""
    for name, hint in typing.get_type_hints(cls).items():
        value, takes_linen = settings.get(name), nn.Module in (hint, *typing.get_args(hint))
        if takes_linen and callable(value) and not isinstance(value, nn.Module):
            from factoriax.trainer.config.nnx_modules import as_linen  # NNX is slow to import

            settings[name] = as_linen(value, f"agent.{name}")
    return settings


def completed(agent: Mapping[str, Any]) -> dict[str, Any]:
    """Return the section checked, and with every default spelled out that is plain data."""
    algorithm = parse_agent(agent)
    found = {TARGET: agent[TARGET]}
    for name in (field.name for field in dataclasses.fields(algorithm) if field.init):
        if name in agent:
            found[name] = agent[name]
        if not _names_code(agent.get(name)):
            with contextlib.suppress(TypeError):  # an object stays as given, or in the code
                found[name] = _plain(getattr(algorithm, name))
    return found


def _names_code(data: Any) -> bool:
    if isinstance(data, Mapping):
        return TARGET in data or any(map(_names_code, data.values()))
    return isinstance(data, list | tuple) and any(map(_names_code, data))


def _plain(value: Any) -> Any:
    """Return a value as data that YAML can hold, or raise a `TypeError`."""
    if dataclasses.is_dataclass(value) and not isinstance(value, nn.Module | Bonus | Starts):
        value = vars(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError
