"""`factoriax-train`, and `python train.py`: Hydra around one run."""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any, cast

import hydra
import jax
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from factoriax.common.settings import convert
from factoriax.errors import InputError
from factoriax.trainer.building.planning import planned
from factoriax.trainer.caching.store import keeping
from factoriax.trainer.command.pipes import quiet_if_cut_off
from factoriax.trainer.command.sweeps.cards import VISIBLE, on_own_cards
from factoriax.trainer.command.sweeps.command import explained_ending
from factoriax.trainer.config.defaults import CONFIG_MODULE, CONFIG_NAME
from factoriax.trainer.config.loading import explained, from_hydra, load_config, register_choices
from factoriax.trainer.config.overrides import as_hydra_takes_them
from factoriax.trainer.config.schema import Config, as_data
from factoriax.trainer.host.cluster import failing_together
from factoriax.trainer.host.process import RunError, say, short_errors
from factoriax.trainer.runs.earlier import with_earlier_settings
from factoriax.trainer.runs.repeating import command_for
from factoriax.trainer.storage.trust import remember


def _checked(composed: DictConfig) -> Config:
    try:
        return from_hydra(composed, cast(DictConfig, HydraConfig.get()))
    except InputError:
        with failing_together():  # it may have joined processes whose own settings are sound
            raise


def _job(composed: DictConfig, typed: Sequence[str], cards: str | None) -> float:
    """Returns the objective, which a sweeper maximises. The last two are the whole command's."""
    from factoriax.trainer.command.sweeps.jobs import as_job
    from factoriax.trainer.runs.training import run

    job = cast(DictConfig, HydraConfig.get())
    if job.mode != RunMode.MULTIRUN:
        config = _checked(composed)
        with failing_together(config.run_dir), keeping():
            return run(config).objective
    try:
        with on_own_cards(job, cards, convert(int | None, composed.devices, "devices")):
            config = _checked(composed)
            with failing_together(config.run_dir), keeping(), as_job(config, job, typed) as own:
                return run(own).objective
    except (InputError, RunError) as error:
        # Hydra reports only the first failure, and only at the end.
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
    os.environ["PYTHONSAFEPATH"] = "1"  # submitit's `python -m` would search the working folder
    cards = os.environ.get(VISIBLE)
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
        with explained_ending():
            app(lambda composed: _job(composed, overrides, cards))()
