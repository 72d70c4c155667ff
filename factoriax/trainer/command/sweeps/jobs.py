"""The folder and the W&B group of one job of a sweep."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig

from factoriax.common.settings import flatten
from factoriax.trainer.command.sweeps.stored import given_earlier
from factoriax.trainer.config.defaults import built_in
from factoriax.trainer.config.schema import Config
from factoriax.trainer.runs.advice import in_sweep
from factoriax.trainer.runs.training import identity_asked
from factoriax.trainer.storage.jobs import Job, folder_for


@contextlib.contextmanager
def as_job(config: Config, hydra: DictConfig, typed: Sequence[str]) -> Iterator[Config]:
    """Give the config that the job runs. `typed` has the overrides of the whole sweep."""
    offered = Path(hydra.runtime.output_dir)
    group = config.wandb.group or os.environ.get("WANDB_RUN_GROUP") or offered.parent.name
    config = dataclasses.replace(config, wandb=dataclasses.replace(config.wandb, group=group))
    with contextlib.ExitStack() as stack:
        stack.callback(in_sweep.reset, in_sweep.set(True))
        if Path(str(hydra.sweep.subdir)).name:  # or else its neighbours are no part of the sweep
            job = Job(identity_asked(config), _given(config, hydra))
            varied, earlier = _varied(config, hydra, typed), given_earlier(offered.parent)
            folder = stack.enter_context(folder_for(job, offered, varied, earlier))
            config = dataclasses.replace(config, run_dir=str(folder))
            if folder != offered and not hydra.job.chdir:
                stack.callback(_remove_if_empty, offered)
        yield config


def _given(config: Config, hydra: DictConfig) -> frozenset[str]:
    """With the keys of the agent's file, since two such files may differ in nothing but tuning."""
    chosen = flatten(built_in("agent", hydra.runtime.choices.get("agent")))
    return frozenset({*(config.given or ()), *chosen})


def _varied(config: Config, hydra: DictConfig, typed: Sequence[str]) -> set[str]:
    """The keys in which the sweep's jobs may differ."""
    parse = OverridesParser.create().parse_overrides
    listed = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
    sweeps = {one.key_or_group: one.is_sweep_override() for one in parse([*listed, *typed])}
    fixed = {key for key, swept in sweeps.items() if not swept}
    varied = {one.key_or_group for one in parse(list(hydra.overrides.task))} - fixed
    choices = hydra.runtime.choices
    groups = varied & choices.keys()
    if not all(flatten(built_in(group, choices[group])) for group in groups):
        varied |= (config.given or frozenset()) - fixed  # a user's own file may set any key
    if any(key.startswith("cpu_sizes.") for key in varied):
        varied.add("total_steps")
    return varied - groups


def _remove_if_empty(folder: Path) -> None:
    """Hydra makes a folder for each job's position."""
    with contextlib.suppress(OSError):
        folder.rmdir()
