"""What a W&B sweep, or a W&B run that the caller has open, means for one of our runs."""

import collections
import dataclasses
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from factoriax.errors import InputError
from factoriax.trainer.building.members import Member
from factoriax.trainer.config.schema import Config

_calls: collections.Counter[Path] = collections.Counter()  # of `train`, by their trial's folder


def in_trial() -> bool:
    """Whether a sweep's agent started this."""
    return "WANDB_SWEEP_ID" in os.environ


def callers_run() -> Any:
    """The run from the caller's own `wandb.init`, or None."""
    return getattr(sys.modules.get("wandb"), "run", None)


def check_sweep(members: Sequence[Member]) -> None:
    if len(members) > 1 and in_trial():
        raise InputError(
            "A W&B sweep has one run for each job, so it takes one seed and no members."
        )


def in_own_folder(config: Config) -> Config:
    """Gives a trial a folder named by its id, which it keeps when it is queued again.

    `run_dir` is the whole sweep's, as under Hydra, unless it already names the trial.
    """
    trial, given = os.environ.get("WANDB_RUN_ID"), config.run_dir
    if not (trial and in_trial()) or (given and trial in given):
        return config
    folder = Path(given or f"results/runs/sweep-{os.environ['WANDB_SWEEP_ID']}", trial)
    _calls[folder] += 1
    later = f"-{_calls[folder]}" if _calls[folder] > 1 else ""
    return dataclasses.replace(config, run_dir=f"{folder}{later}")
