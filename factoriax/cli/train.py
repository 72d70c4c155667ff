"""`factoriax-train`, and `python train.py`: Hydra around one run."""

import argparse
import atexit
import dataclasses
import gc
import logging
import os
import sys
from pathlib import Path
from typing import Any, cast

import hydra
import jax
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from factoriax.building.planning import planned
from factoriax.caching.store import keeping
from factoriax.cli.pipes import quiet_if_cut_off
from factoriax.config.defaults import CONFIG_MODULE, CONFIG_NAME
from factoriax.config.loading import explained, from_hydra, load_config, register_choices
from factoriax.config.overrides import as_hydra_takes_them
from factoriax.config.schema import Config, as_data
from factoriax.errors import InputError
from factoriax.host.cluster import failing_together
from factoriax.host.process import RunError, say, short_errors
from factoriax.runs.earlier import with_earlier_settings
from factoriax.runs.repeating import command_for
from factoriax.storage.trust import remember


def _share_gpus(launcher: DictConfig, visible: str | None) -> None:
    """Gives a job the command's GPUs. Without a count, submitit's local launcher hides them."""
    if launcher._target_.endswith(".LocalLauncher") and launcher.gpus_per_node is None:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        os.environ.update({} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # its jobs run at once


def _checked(composed: DictConfig) -> Config:
    try:
        return from_hydra(composed, cast(DictConfig, HydraConfig.get()))
    except InputError:
        with failing_together():  # it may have joined processes whose own settings are sound
            raise


def _job(composed: DictConfig, gpus: str | None) -> float:
    """Returns the objective, which a sweeper maximises."""
    from factoriax.runs.training import run

    job = HydraConfig.get()
    if job.mode == RunMode.MULTIRUN:
        _share_gpus(job.launcher, gpus)
    try:
        config = _checked(composed)
        if job.mode == RunMode.MULTIRUN:
            group = config.wandb.group or os.environ.get("WANDB_RUN_GROUP")
            group = group or Path(job.runtime.output_dir).parent.name
            tracking = dataclasses.replace(config.wandb, group=group)
            config = dataclasses.replace(config, wandb=tracking)
        with failing_together(config.run_dir), keeping():
            return run(config).objective
    except (InputError, RunError) as error:
        # Hydra reports only the first failure, and only at the end.
        if job.mode == RunMode.MULTIRUN:
            say(f"Job {job.job.num} failed: {error}")
        raise


def _config_flags() -> argparse.ArgumentParser:
    """Those of Hydra's flags that we act on ourselves."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--cfg", "-c")
    parser.add_argument("--package", "-p", default="")
    parser.add_argument("--config-dir", "-cd", "--config-path", "-cp", dest="folder")
    parser.add_argument("--config-name", "-cn", default=CONFIG_NAME)
    return parser


def _show(config: Config, package: str) -> None:
    """The settings as the run would store them. Hydra knows none of those that a level decides."""
    remember(config)
    shown: Any = as_data(planned(with_earlier_settings(config))[0])
    for key in filter(None, package.split(".")):
        if not isinstance(shown, dict) or key not in shown:
            raise InputError(f"There is no package {package!r}.")
        shown = shown[key]
    print(yaml.safe_dump(shown, sort_keys=False), end="")


def main() -> None:
    logging.getLogger("jax").setLevel(logging.WARNING)  # Hydra shows every logger's notes
    gc.set_threshold(200_000)  # importing and tracing make many objects, and free few
    atexit.register(gc.freeze)  # Python's last collection would take a second
    jax.config.update("jax_traceback_in_locations_limit", 1)  # each operation carries a copy
    register_choices()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us instead of being printed
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
    app = hydra.main(f"pkg://{CONFIG_MODULE}", CONFIG_NAME, version_base="1.3")
    with short_errors(), quiet_if_cut_off(), explained():
        sys.argv[1:] = as_hydra_takes_them(sys.argv[1:])
        flags, rest = _config_flags().parse_known_args()
        typed = [word for word in rest if not word.startswith("-")]
        overrides, folder, name = command_for(typed, flags.folder, flags.config_name)
        if flags.cfg == "job":
            of_a_job = [override for override in overrides if not override.startswith("sweep=")]
            return _show(load_config(of_a_job, folder, name, joins=False), flags.package)
        if not flags.cfg and folder != flags.folder:  # it repeats a run
            sys.argv[1:] = [*(word for word in rest if word not in typed), *overrides]
        try:
            app(lambda composed: _job(composed, gpus))()
        except ValueError as error:
            if "No trials are completed" in str(error):  # Optuna, asked for its best trial
                raise RunError("Every trial failed.") from None
            raise
