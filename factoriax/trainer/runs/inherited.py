"""Where a command has the last word over the stored run that it resumes or repeats."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from factoriax.errors import InputError
from factoriax.trainer.config.schema import Config, WandbConfig
from factoriax.trainer.host.process import say
from factoriax.trainer.storage.folder import RunFolder

_USUAL = {"entity": (None,), "project": (None, "factoriax")}  # some runs spell out the default


def is_a_run(folder: Path) -> bool:
    """Whether it holds what a run leaves behind, whatever its config says."""
    run = RunFolder(folder)
    return (folder / "config.yaml").is_file() and (run.metrics.exists() or run.holds_results())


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


def check_wandb_settings(wandb: WandbConfig) -> None:
    """W&B takes its server, entity and project from a file in the working folder."""
    for file in (Path("wandb", "settings"), Path(".wandb", "settings")):
        if wandb.mode != "disabled" and file.exists() and is_a_run(Path.cwd()):
            raise InputError(
                f"The working folder is a run's, and its {file} would choose where W&B uploads. "
                "Train from another folder, or delete that file."
            )


def in_typed_order(section: Mapping[str, Any], typed: Sequence[str]) -> dict[str, Any]:
    """Return the section with the keys that the command names in the command's order.

    Each of the others keeps its place.
    """
    named = iter(dict.fromkeys(typed))
    order = [next(named) if key in typed else key for key in section]
    return {key: section[key] for key in order}
