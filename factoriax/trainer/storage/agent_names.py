"""Working out from a run's settings which `agent=` choice it was trained with."""

import functools
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

from factoriax.common.settings import flatten
from factoriax.trainer.config.agent import algorithm_class, completed
from factoriax.trainer.config.defaults import CONFIG_MODULE, built_in
from factoriax.trainer.plugins import TARGET

_ALGORITHM = f"agent.{TARGET}"
_PPO = "factoriax.agents.PPO"  # of a file that names no class


class AgentChoice(NamedTuple):
    name: str
    defaults: Mapping[str, Any]  # the flat settings that it gives on the level


def agent_choice(settings: Mapping[str, Any], level: str) -> AgentChoice:
    """Return the built-in agent that is nearest to these flat settings on this level.

    A plug-in, whose code is never imported, has the name of its class.
    """
    target = settings[_ALGORITHM]
    names = [name for name, file in _agent_files().items() if file[_ALGORITHM] == target]
    if not names:
        name = target.rpartition(".")[2]
        return AgentChoice(target if name.lower() in _agent_files() else name, {})
    choices = [AgentChoice(name, _defaults(name, level)) for name in names]
    keys = {key for name in names for key in _agent_files()[name]}

    def distance(choice: AgentChoice) -> tuple[int, int, int]:
        pairs = [(settings.get(key), choice.defaults.get(key)) for key in keys]
        in_kind = sum(_kind(stored) != _kind(default) for stored, default in pairs)
        return in_kind, sum(stored != default for stored, default in pairs), len(choice.name)

    return min(choices, key=distance)


def _kind(value: object) -> object:
    """A word, or whether a part is on. A size or a rate says less about which agent it is."""
    return value if isinstance(value, str) else bool(value)


@functools.cache
def _agent_files() -> dict[str, dict[str, Any]]:
    """The flat settings of each built-in agent's file, by its name."""

    def read(name: str) -> dict[str, Any]:
        own, inherited = flatten(built_in("agent", name)), {_ALGORITHM: _PPO}
        for parent in [*own.pop("defaults", ()), *own.pop("agent.defaults", ())]:
            inherited |= read(parent) if parent != "_self_" else {}
        return inherited | own

    files = (file.name for file in (resources.files(CONFIG_MODULE) / "agent").iterdir())
    names = sorted(name.removesuffix(".yaml") for name in files if name.endswith(".yaml"))
    return {name: read(name) for name in names}


@functools.cache
def _defaults(name: str, level: str) -> dict[str, Any]:
    """The class's defaults, under the level's tuning, under the agent's file."""
    file = _agent_files()[name]
    target = file[_ALGORITHM]
    tuning = built_in("level", level).get("tuning", {}) if level.isidentifier() else {}
    layers = (
        completed({TARGET: target}),
        tuning.get("all", {}),
        tuning.get(algorithm_class(target).name, {}),
    )
    return {k: v for layer in layers for k, v in flatten(layer, "agent.").items()} | file
