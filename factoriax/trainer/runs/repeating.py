"""A run's own `config.yaml`, as the config of a new run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from factoriax.common.settings import flatten
from factoriax.errors import InputError
from factoriax.trainer.config.defaults import CONFIG_MODULE, CONFIG_NAME
from factoriax.trainer.config.overrides import Overrides, as_hydra_takes_them, as_overrides
from factoriax.trainer.plugins import TARGET
from factoriax.trainer.runs.inherited import in_typed_order, is_a_run, without_destination
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.identity import settings_in_effect
from factoriax.trainer.storage.trust import require_trust

_NOT_REPEATED = ("run_dir.", "distributed.")
_NAME = r"[\w-]+"
_NAMES_A_WRAPPER = rf"\+*wrappers\.({_NAME})(\.{TARGET}=|=\{{.*{TARGET})"


def command_for(
    overrides: Overrides, config_dir: str | Path | None, config_name: str
) -> tuple[list[str], str | Path | None, str]:
    """Return the arguments for `load_config`, with a file that a run wrote as overrides."""
    taken = as_hydra_takes_them(overrides)
    folder = str(resources.files(CONFIG_MODULE)) if config_dir is None else config_dir
    file = Path(folder).expanduser() / f"{config_name.removesuffix('.yaml')}.yaml"
    if not _is_a_runs(file):
        return taken, config_dir, config_name
    if config_dir is None:  # the name is a path
        raise InputError(f"To repeat a run: --config-path {file.parent} --config-name {file.stem}")
    return _repeated(file, taken), None, CONFIG_NAME


def _is_a_runs(file: Path) -> bool:
    """Whether it lies where a run keeps its config, or has the key that only those have."""
    if not file.is_file():
        return False
    if file.name == "config.yaml" and is_a_run(file.parent):
        return True
    try:
        data = yaml.safe_load(file.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError):  # Hydra's reader takes more tags than this
        return b"format_version" in file.read_bytes()
    return isinstance(data, dict) and "format_version" in data


def _repeated(file: Path, overrides: Sequence[str]) -> list[str]:
    """The file's settings as overrides, less the keys and groups that these overrides set.

    Hydra never sees the file itself, whose text it would take for interpolations. So it composes
    the very settings that passed the gate, and the user's own.
    """
    config = RunFolder(file.parent, file.name).read_config()
    typed = {key.lstrip("+~"): value for key, _, value in (o.partition("=") for o in overrides)}
    require_trust(config, file, typed.get("trust", "").lower() == "true")
    data = settings_in_effect(without_destination(config, list(typed)))
    level = "custom" if data["level"][TARGET] else data["level"]["name"]
    _check_names(file, level, data)
    named = [found[1] for one in overrides if (found := re.match(_NAMES_A_WRAPPER, one))]
    added = {name: {TARGET: None} for name in named if name not in data["wrappers"]}
    data["wrappers"] = in_typed_order(data["wrappers"] | added, named)
    # A stored wrapper stays, so that it keeps its place; the later override has the last word.
    dropped = (*_NOT_REPEATED, *(f"{key}." for key in typed if not key.startswith("wrappers.")))
    stored = flatten(data, keep_empty=True)
    if not (config.reward.name or config.reward.terms):  # so that typed terms add to the default
        del stored["reward.name"]
    kept = {key: value for key, value in stored.items() if not f"{key}.".startswith(dropped)}
    if "level.name" in kept:
        kept = {"level": level} | kept
    # With the two signs, a term that is a bare weight stays one, as it was stored.
    own = [re.sub(r"^(?=reward\.terms\.)", "++", override) for override in as_overrides(kept)]
    return [*as_hydra_takes_them(own), *overrides]


def _check_names(file: Path, level: str, data: Mapping[str, Any]) -> None:
    """Values are quoted, but in a key or a group's choice Hydra would read a dot or a brace as
    structure, and so compose other settings than those that the gate saw.
    """
    swept = (part for key in _keys_in(data["members"]) for part in key.split("."))  # `agent.lr`
    for name in (level, *_keys_in({**data, "members": None}), *swept):
        if not re.fullmatch(_NAME, name):
            raise InputError(
                f"{file} cannot be repeated: the name {name!r:.80} holds more than letters, "
                "digits, _ and -."
            )


def _keys_in(data: Any) -> Iterator[str]:
    if isinstance(data, Mapping):
        yield from map(str, data)
        data = list(data.values())
    for item in data if isinstance(data, list | tuple) else ():
        yield from _keys_in(item)
