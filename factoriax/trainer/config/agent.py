"""The `agent` section, checked against the class that its `_target_` names."""

import contextlib
import dataclasses
import inspect
import typing
from collections.abc import Mapping
from typing import Any

import flax.linen as nn

from factoriax.common.settings import parse
from factoriax.errors import InputError
from factoriax.trainer.loop.algorithm import Algorithm, Bonus
from factoriax.trainer.loop.starts import Starts
from factoriax.trainer.plugins import TARGET, blamed, import_target, instantiate


def algorithm_class(target: object) -> type[Algorithm]:
    cls = import_target(target, "agent")
    if not (inspect.isclass(cls) and issubclass(cls, Algorithm)):
        raise InputError(f"{target} must be a subclass of factoriax.training.Algorithm.")
    if inspect.isabstract(cls):
        raise InputError(f"{target} lacks {' and '.join(sorted(cls.__abstractmethods__))}.")
    if inspect.get_annotations(cls) and "__dataclass_fields__" not in vars(cls):
        raise InputError(f"{target} needs @dataclasses.dataclass(frozen=True), for its settings.")
    return cls


def parse_agent(agent: Mapping[str, Any]) -> Algorithm:
    """Return the algorithm with these settings, in which each `_target_` is instantiated."""
    cls = algorithm_class(agent[TARGET])
    settings = {key: value for key, value in agent.items() if key != TARGET}
    with blamed(cls):
        return parse(cls, _with_linen(cls, instantiate(settings, "agent")), "agent.")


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
    if dataclasses.is_dataclass(value) and not isinstance(value, nn.Module | Bonus | Starts):
        value = vars(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError
