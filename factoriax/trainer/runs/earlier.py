"""What a command takes over from a stored run, and where it has the last word over that run."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from factoriax.common.settings import flatten
from factoriax.errors import InputError
from factoriax.trainer.config.agent import completed
from factoriax.trainer.config.overrides import as_overrides
from factoriax.trainer.config.schema import (
    AUTO,
    Command,
    Config,
    WandbConfig,
    as_data,
    parse_config,
    with_data,
)
from factoriax.trainer.host.hardware import devices_of_each_process
from factoriax.trainer.host.process import say
from factoriax.trainer.plugins import TARGET
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.saved_run import SavedRun
from factoriax.trainer.storage.trust import require_trust

_USUAL = {"entity": (None,), "project": (None, "factoriax")}  # some runs spell out the default


def with_earlier_settings(config: Config) -> Config:
    """Return the settings with what the command leaves unset taken from a stored run.

    That is the run in `run_dir`, if there is one to resume. Otherwise, with `init_from`, the
    observation gets the inputs that those weights expect.
    """
    _check_wandb_settings(config.wandb)
    folder = RunFolder(config.run_dir) if config.run_dir else None
    if folder is not None and folder.holds_results():
        return _resumed(config, folder)
    if config.init_from is not None:
        from factoriax.trainer.storage.transfer import with_inputs_of

        return with_inputs_of(SavedRun(config.init_from, config.command.trust).config, config)
    if config.init_members != "best":
        raise InputError("init_members needs init_from, the run to start from.")
    return config


def _resumed(config: Config, folder: RunFolder) -> Config:
    """Return the stored settings, with each key that the command gives in place of theirs."""

    def merged(old: dict[str, Any], new: dict[str, Any], prefix: str) -> dict[str, Any]:
        def value_of(key: str) -> Any:
            both = isinstance(new[key], dict) and isinstance(old.get(key), dict)
            return merged(old[key], new[key], f"{prefix}{key}.") if both else new[key]

        typed = {key: value_of(key) for key in new if config.sets(f"{prefix}{key}")}
        if prefix == "wrappers.":  # an argument alone says nothing of its wrapper's place
            named = [key for key in typed if config.sets(f"{prefix}{key}.{TARGET}")]
            return in_typed_order(old | typed, named)
        is_ordered = prefix.startswith(("members.grid.", "members.sample."))
        return in_typed_order(old | typed, list(typed)) if is_ordered else old | typed

    chosen = [key for key in ("wandb.entity", "wandb.project") if config.sets(key)]
    earlier = without_destination(folder.read_config(), chosen)
    old, new = as_data(earlier), as_data(config)
    data = merged(old, new, "") | {key: new[key] for key in ("run_dir", "distributed")}
    if _subject(data) != _subject(old):
        return config  # its settings would mean nothing here, and the folder refuses the command
    if (data["devices"] or 0) > devices_of_each_process():
        data["devices"] = config.devices
    require_trust(with_data(config, data), folder.path, config.command.trust)
    data["agent"] = completed(data["agent"])
    usual = flatten(new)
    kept = {k: v for k, v in flatten(data).items() if usual.get(k) not in (None, "auto", v)}
    if config.reward.name == AUTO and earlier.reward.terms and not earlier.reward.name:
        kept["reward.name"] = None  # its terms stand alone
    if kept:
        say(f"Note: this run keeps its own {' '.join(as_overrides(kept))}")
    command = _continued(earlier.command, config.command)
    return dataclasses.replace(parse_config(data), command=command)


def _continued(stored: Command, command: Command) -> Command:
    """Return the record of a resumed run: its first choices, and the overrides of every command."""
    before = [word for word in stored.overrides if word not in command.overrides]
    overrides = *before, *command.overrides
    return dataclasses.replace(command, choices=stored.choices, overrides=overrides)


def _subject(data: dict[str, Any]) -> tuple[str, str]:
    """Return the level and the algorithm, on which the meaning of the other keys depends."""
    return data["level"][TARGET] or data["level"]["name"], data["agent"][TARGET]


def without_destination(stored: Config, typed: Sequence[str]) -> Config:
    """Return the settings less those that say whether and where metrics are uploaded.

    The run may be anyone's, so only the user chooses those. `typed` has the keys that they set.
    """
    left_out = [
        f"wandb.{key}={value!r:.80}"
        for key in _USUAL
        if (value := getattr(stored.wandb, key)) not in _USUAL[key] and f"wandb.{key}" not in typed
    ]
    if left_out:
        say(
            f"Note: a stored run does not choose where W&B uploads, so {' '.join(left_out)} is "
            "left out. Give it to the command if you want it."
        )
    mode = "auto" if stored.wandb.mode == "online" else stored.wandb.mode
    kept = dataclasses.replace(stored.wandb, mode=mode, entity=None, project=None)
    return dataclasses.replace(stored, wandb=kept)


def in_typed_order(section: Mapping[str, Any], typed: Sequence[str]) -> dict[str, Any]:
    """Return the section with the keys that the command names in the command's order.

    Each of the others keeps its place.
    """
    named = iter(dict.fromkeys(typed))
    order = [next(named) if key in typed else key for key in section]
    return {key: section[key] for key in order}


def _check_wandb_settings(wandb: WandbConfig) -> None:
    """W&B takes its server, entity and project from a file in the working folder."""
    for file in (Path("wandb", "settings"), Path(".wandb", "settings")):
        if wandb.mode != "disabled" and file.exists() and RunFolder(Path.cwd()).is_a_run():
            raise InputError(
                f"The working folder is a run's, and its {file} would choose where W&B uploads. "
                "Train from another folder, or delete that file."
            )
