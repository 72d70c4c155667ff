"""The defaults of `agent.*`, which depend on the algorithm that a config ends up naming.

Until it is set, each of PPO's keys is `${default:KEY}`. So a config can refer to it, and a value
that a user gave can be told from one that another algorithm should never see.
"""

import dataclasses
from typing import Any

from omegaconf import DictConfig, OmegaConf

from factoriax.plugins import TARGET
from factoriax.runs.algorithms import PPO, algorithm_class


def _class_defaults(cls: Any) -> dict[str, Any]:
    defaults = {field.name: field.default for field in dataclasses.fields(cls)}
    return defaults | {"curriculum": dataclasses.asdict(cls.curriculum)}


def unset(defaults: dict[str, Any] | None = None, prefix: str = "") -> dict[str, Any]:
    defaults = defaults or {"kind": "ppo", **_class_defaults(algorithm_class(PPO))}
    return {
        key: unset(value, f"{key}.") if isinstance(value, dict) else f"${{default:{prefix}{key}}}"
        for key, value in defaults.items()
    }


def _tuning(root: DictConfig) -> dict[str, Any]:
    """What the level sets for every algorithm, and for those of this one's name."""
    tuning: Any = OmegaConf.to_container(root.tuning, resolve=True)
    return tuning.get("all", {}) | tuning.get(algorithm_class(root.agent[TARGET]).name, {})


def _default(key: str, *, _root_: DictConfig) -> Any:
    value: Any = _class_defaults(algorithm_class(_root_.agent[TARGET])) | _tuning(_root_)
    value["kind"] = "ppo" if _root_.agent[TARGET] == PPO else None
    for name in key.split("."):
        value = value.get(name)
    if isinstance(value, list | tuple):
        return OmegaConf.create(list(value), flags={"allow_objects": True})
    return value if isinstance(value, bool | int | float | str) else None


OmegaConf.register_new_resolver("default", _default, replace=True)


def resolved(root: DictConfig) -> dict[str, Any]:
    """The keys that the level, a file or the user has set. The class has the other defaults."""

    def given(values: Any, typed: Any, blank: Any) -> dict[str, Any]:
        kept = {key: value for key, value in values.items() if typed[key] != blank.get(key, ...)}
        if isinstance(typed.get("curriculum"), dict) and "curriculum" in kept:
            own = given(*(part["curriculum"] for part in (values, typed, blank)))
            kept["curriculum"] = _class_defaults(cls)["curriculum"] | own
        return kept

    cls = algorithm_class(root.agent[TARGET])
    fields = {field.name for field in dataclasses.fields(cls)}
    values = OmegaConf.to_container(root.agent, resolve=True, throw_on_missing=True)
    tuned = {key: value for key, value in _tuning(root).items() if key in fields}
    return tuned | given(values, OmegaConf.to_container(root.agent), unset())
