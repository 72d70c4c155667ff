"""From what users type or pass to the overrides that Hydra takes."""

import ast
import contextlib
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf.errors import OmegaConfBaseException

from factoriax.common.settings import flatten
from factoriax.errors import InputError
from factoriax.game.engine.rewards import REWARDS
from factoriax.game.levels.scenarios import SCENARIOS
from factoriax.trainer.config.destination import FOLDER_KEYS, check_local
from factoriax.trainer.plugins import TARGET, as_target, name_of

Overrides = Mapping[str, Any] | Sequence[str]

GROUPS = ("level", "reward", "observation", "agent")
_HYDRAS_FLAGS = ("--cfg", "--package", "--config-path", "--config-name", "--config-dir", "--info")
_QUOTED = r"""('(?:\\.|[^'])*'|"(?:\\.|[^"])*")"""
# A quoted text, which stays, or a `None` that is a whole value.
_NONE = re.compile(_QUOTED + r"|(?<![^\[(,: ])None(?= *(?:[\]),}]|$))")
_PATH_KEYS = ("run_dir", "init_from", "level.path", "wandb.group", "wandb.project")


def as_hydra_takes_them(arguments: Overrides) -> list[str]:
    """Return Hydra's overrides for these, with the level's group where other keys imply it."""
    if hasattr(arguments, "keys"):  # wandb.config is no Mapping
        try:
            arguments = as_overrides(dict(arguments))  # type: ignore[arg-type]
        except OmegaConfBaseException as error:  # reading a DictConfig resolves it
            raise InputError(str(error)) from None
    taken = []
    for argument in (one for typed in arguments for one in _from_python(typed)):
        key, _, value = argument.partition("=")
        mixes = key == "level" and re.fullmatch(r"\[.*\]", value)
        taken += ["level=mix", f"level.of={value}"] if mixes else [_as_hydra_takes_it(argument)]
    keys = {argument.partition("=")[0].lstrip("+") for argument in taken}
    if "level._target_" in keys and "level" not in keys:  # or it would get the default's budget
        first = next(i for i, one in enumerate(taken) if one.lstrip("+").startswith("level._t"))
        taken.insert(first, "level=custom")
    return taken


def _from_python(argument: str) -> list[str]:
    """A W&B agent spells values as Python prints them, and puts two hyphens before each key."""
    key, equals, value = argument.partition("=")
    key = key.removeprefix("--") if equals and key not in _HYDRAS_FLAGS else key
    if "{''" in re.sub(_QUOTED, "''", value):  # a dict, whose keys are quoted
        with contextlib.suppress(ValueError, SyntaxError):  # Hydra then says what it cannot read
            return as_overrides({key: ast.literal_eval(value)})
    return [key + equals + _NONE.sub(lambda found: found[1] or "null", value)]


def _as_hydra_takes_it(argument: str) -> str:
    """Return the override in Hydra's spelling. Refuses one that Hydra would misread."""
    key, _, value = argument.partition("=")
    if key in GROUPS and value == "null":
        raise InputError(f"{key} cannot be null. Leave it out for its default.")
    if key.lstrip("+") in FOLDER_KEYS:  # before Hydra makes it
        check_local(key, value.strip("'\""))
    # Hydra would merge the files of a list, the last one winning. A mapping may hold lists.
    if (group := key.lstrip("+")) in GROUPS and re.match(r"[^{]*\[", value):
        raise InputError(
            f"{group} takes one name, not the list {value}. For a run with each, give the "
            f"training command --multirun {group}=first,second."
        )
    if re.fullmatch(r"\+(level|observation|agent)\.[\w.]+", key):  # these take any key as it is
        return f"+{argument}"
    if key == "level" and value in SCENARIOS:
        return f"level={SCENARIOS[value].name}"
    if key == "reward" and value.removesuffix("_reward") in REWARDS:
        return f"reward={value.removesuffix('_reward')}"
    if key in _PATH_KEYS and re.fullmatch(r"[\d_.eE+-]+", value):  # Hydra would read a number
        return f"{key}='{value}'"
    if re.fullmatch(r"reward\.terms\.\w+", key) and re.fullmatch(r"[\d_.eE+,-]+", value):
        return f"++{key}.weight={value}"  # so that both spellings are stored alike
    return argument


def as_overrides(settings: Mapping[str, Any]) -> list[str]:
    """Overrides from a mapping, whose keys may be nested or dotted. Text stays text."""
    flat = flatten(_with_code_named(settings), keep_empty=True)
    if "level" not in flat and "level.name" in flat and not flat.get("level._target_"):
        flat["level"] = flat.pop("level.name")  # so that the level brings its settings
    return [
        f"{key}={value if key in GROUPS and isinstance(value, str) else _spelled(value)}"
        for key, value in flat.items()
        # An empty section says nothing. Further down, it is a term with no arguments, or the like.
        if key.count(".") > 1 or not isinstance(value, Mapping)
    ]


def _with_code_named(value: Any, key: str = "") -> Any:
    """A function or a class is a name under `_target_`, and elsewhere arrives as it was given."""
    if callable(value):
        return name_of(value) if key.endswith(TARGET) else _with_code_named(as_target(value))
    if isinstance(value, Mapping):
        return {name: _with_code_named(item, str(name)) for name, item in value.items()}
    return list(map(_with_code_named, value)) if isinstance(value, list | tuple) else value


def _spelled(value: Any) -> str:
    if hasattr(value, "__array__"):
        value = np.asarray(value)
        value = list(value) if value.ndim else value[()]
    if value is None or isinstance(value, numbers.Number | np.bool_):
        return "null" if value is None else str(value)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_spelled(item)}" for key, item in value.items()) + "}"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return f"[{','.join(map(_spelled, value))}]"
    text = re.sub(r"(\\*)\$\{", r"\1\1\\${", str(value))  # OmegaConf's escapes
    return QuotedString(text, Quote.single).with_quotes()
