"""The folder and the W&B group of one job of a sweep."""

import contextlib
import dataclasses
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from omegaconf import DictConfig

from factoriax.trainer.command.sweeps.stored import given_earlier
from factoriax.trainer.config.composing import built_in
from factoriax.trainer.config.overrides import parsed, words_in
from factoriax.trainer.config.schema import Config
from factoriax.trainer.runs.advice import in_sweep
from factoriax.trainer.runs.planning import Plan, make_plan, plan_in_any_folder, plan_in_folder
from factoriax.trainer.storage.jobs import Job, folder_for


@contextlib.contextmanager
def planned_job(config: Config, hydra: DictConfig, typed: Sequence[str]) -> Iterator[Plan]:
    """Give the plan of a job, in the folder that has its settings or else in a free one.

    Args:
        config: The job's settings.
        hydra: Hydra's own config for the job.
        typed: The overrides of the whole sweep.
    """
    offered = Path(hydra.runtime.output_dir)
    config = in_group(config, offered.parent.name)
    with contextlib.ExitStack() as stack:
        stack.callback(in_sweep.reset, in_sweep.set(True))
        if not Path(str(hydra.sweep.subdir)).name:  # its neighbours are no part of the sweep
            yield make_plan(config)
            return
        plan, varied = plan_in_any_folder(config), _varied(config, hydra, typed)
        plan = stack.enter_context(in_own_folder(plan, config, offered, varied))
        if not hydra.job.chdir:
            stack.callback(_remove_if_empty, offered)  # if it is the job's, it holds its mark
        yield plan


def in_group(config: Config, sweep: str) -> Config:
    """Return the settings with the sweep's name as their W&B group, unless the user chose one."""
    group = config.wandb.group or os.environ.get("WANDB_RUN_GROUP") or sweep
    return dataclasses.replace(config, wandb=dataclasses.replace(config.wandb, group=group))


@contextlib.contextmanager
def in_own_folder(
    plan: Plan, config: Config, offered: Path, varied: Collection[str]
) -> Iterator[Plan]:
    """Give a plan in the folder beside `offered` that has its settings, or else in a free one.

    Args:
        plan: The result of `plan_in_any_folder(config)`.
        config: The job's settings.
        offered: The folder that the job takes if it is free.
        varied: The keys in which the sweep's jobs may differ.
    """
    job = Job(plan.identity, _given(config))
    with folder_for(job, offered, varied, given_earlier(offered.parent)) as folder:
        yield plan_in_folder(plan, config, folder)


def _given(config: Config) -> frozenset[str]:
    """Return the keys that were given, with those of the agent's file.

    Two such files may differ in nothing but tuning, and must still make two jobs.
    """
    command = config.command
    return frozenset({*(command.given or ()), *built_in("agent", command.choices.get("agent"))})


def _varied(config: Config, hydra: DictConfig, typed: Sequence[str]) -> set[str]:
    """Return the keys in which the sweep's jobs may differ."""
    listed = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    sweeps = {one.key_or_group: one.is_sweep_override() for one in parsed([*listed, *typed])}
    fixed = {key for key, swept in sweeps.items() if not swept}
    varied = {one.key_or_group for one in parsed(words_in(hydra))} - fixed
    choices = hydra.runtime.choices
    groups = varied & choices.keys()
    if not all(built_in(group, choices[group]) for group in groups):
        varied |= (config.command.given or frozenset()) - fixed  # a user's own file may set any key
    if any(key.startswith("cpu_sizes.") for key in varied):
        varied.add("total_steps")
    return varied - groups


def _remove_if_empty(folder: Path) -> None:
    """Hydra makes a folder for each job's position."""
    with contextlib.suppress(OSError):
        folder.rmdir()
