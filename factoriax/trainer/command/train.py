"""`factoriax-train`, and `python train.py`: Hydra's command line around one run or a sweep."""

import argparse
import atexit
import contextlib
import gc
import logging
import os
import secrets
import sys
from collections.abc import Iterator
from typing import Any, ClassVar, cast

import hydra
import jax
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from factoriax.common.settings import convert
from factoriax.errors import InputError
from factoriax.trainer.caching.store import keeping
from factoriax.trainer.config.composing import (
    CONFIG_MODULE,
    CONFIG_NAME,
    Request,
    compose,
    explained,
    from_hydra,
    register_choices,
    resolve_hydras_run_dir,
)
from factoriax.trainer.config.loading import resolve
from factoriax.trainer.config.overrides import as_hydra_takes_them
from factoriax.trainer.config.schema import Config, as_data
from factoriax.trainer.host.process import RunError, quiet_if_cut_off, say, short_errors
from factoriax.trainer.plugins import TARGET
from factoriax.trainer.runs import training
from factoriax.trainer.runs.advice import in_sweep
from factoriax.trainer.runs.planning import make_plan, request_for, start_devices

_STUDY = "factoriax.trainer.command.study"  # marks `hydra.sweeper` as ours; nothing imports it


def main() -> None:
    """Run the command in `sys.argv`."""
    logging.getLogger("jax").setLevel(logging.WARNING)  # Hydra shows every logger's notes
    gc.set_threshold(200_000)  # importing and tracing make many objects, and free few
    atexit.register(gc.freeze)  # Python's last collection would take a second
    jax.config.update("jax_traceback_in_locations_limit", 1)  # each operation carries a copy
    register_choices()
    _register_study()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors reach us instead of being printed
    os.environ["PYTHONSAFEPATH"] = "1"  # submitit's `python -m` would search the working folder
    cards = os.environ.get("CUDA_VISIBLE_DEVICES")  # before a launcher changes it
    app = hydra.main(f"pkg://{CONFIG_MODULE}", CONFIG_NAME, version_base="1.3")
    with short_errors(), quiet_if_cut_off(), explained():
        sys.argv[1:] = as_hydra_takes_them(sys.argv[1:])
        flags, rest = _config_flags().parse_known_args()
        typed = [word for word in rest if not word.startswith("-")]
        request = request_for(typed, flags.folder, flags.config_name)
        if flags.cfg == "job":
            return _show(request, flags.package)
        if not flags.cfg and request.config_dir != flags.folder:  # it repeats a run
            sys.argv[1:] = [*(word for word in rest if word not in typed), *request.overrides]
        with Hooks.until_the_end:
            app(lambda config: _job(config, request, cards))()


def _job(config: DictConfig, request: Request, cards: str | None) -> float | None:
    """Plan and run what Hydra has composed, and return the objective that a sweeper maximises.

    A job of a study is a worker, which runs many trials and returns nothing.

    Args:
        config: The settings of the one run, or of one job of a sweep.
        request: What the whole command asked for.
        cards: The GPUs that the whole command could see.
    """
    job = cast(DictConfig, HydraConfig.get())
    if job.mode != RunMode.MULTIRUN:
        with _started(config, job, request) as settings:
            return training.run(make_plan(settings)).objective

    from factoriax.trainer.command.sweeps.cards import on_own_cards
    from factoriax.trainer.command.sweeps.jobs import planned_job

    devices = convert(int | None, config.devices, "devices")
    if _is_study(job):
        with on_own_cards(job, cards, devices):
            _work(config, job, request)
        return None
    try:
        with (
            on_own_cards(job, cards, devices),
            _started(config, job, request) as settings,
            planned_job(settings, job, list(request.overrides)) as plan,
        ):
            return training.run(plan).objective
    except (InputError, RunError) as error:
        # Hydra reports only the first failure, and only at the end.
        say(f"Job {job.job.num} failed: {error}")
        raise


@contextlib.contextmanager
def _started(config: DictConfig, job: DictConfig, request: Request) -> Iterator[Config]:
    """Start the devices and give the checked settings, in a process that is ready to train."""
    try:
        composed = from_hydra(config, job, request.choices)
        settings = resolve(composed, start_devices(composed))
    except InputError:
        with _failing_together():  # it may have joined processes whose own settings are sound
            raise
    with _failing_together(settings.run_dir), keeping(), training.training_process():
        yield settings


def _failing_together(run_dir: str | None = None) -> contextlib.AbstractContextManager[None]:
    """Return a context in which an error ends every process of the run, if it has several."""
    if not jax.distributed.is_initialized():
        return contextlib.nullcontext()
    from factoriax.trainer.host.cluster import failing_together

    return failing_together(run_dir)


def _show(request: Request, package: str) -> None:
    """Print the settings as the run would store them. Hydra knows none that a level decides."""
    of_a_job = [
        word for word in request.overrides if not word.startswith(("sweep=", "hydra.sweeper."))
    ]
    composed = compose(request._replace(overrides=of_a_job))
    plan = make_plan(resolve(composed, start_devices(composed, join_cluster=False)))
    for note in plan.notes:
        say(note)
    shown: Any = as_data(plan.settings)
    for key in filter(None, package.split(".")):
        if not isinstance(shown, dict) or key not in shown:
            raise InputError(f"There is no package {package!r}.")
        shown = shown[key]
    print(yaml.safe_dump(shown, sort_keys=False), end="")


def _config_flags() -> argparse.ArgumentParser:
    """Return a parser for those of Hydra's flags that we act on ourselves."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--cfg", "-c")
    parser.add_argument("--package", "-p", default="")
    parser.add_argument("--config-dir", "-cd", "--config-path", "-cp", dest="folder")
    parser.add_argument("--config-name", "-cn", default=CONFIG_NAME)
    return parser


class Hooks(Callback):
    """What Hydra calls before it makes the folder of a run or a sweep. `train.yaml` names it."""

    until_the_end: ClassVar[contextlib.ExitStack] = contextlib.ExitStack()  # of the command
    _launches_a_study = False

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        with contextlib.suppress(InputError, OmegaConfBaseException):  # Hydra would only warn
            resolve_hydras_run_dir(config)

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        from factoriax.trainer.command.sweeps.command import sweeping

        self.until_the_end.enter_context(sweeping(config))
        if _is_study(config.hydra):
            from factoriax.trainer.command.study.launching import launch_as_jobs

            self._launches_a_study = True
            launch_as_jobs(config)

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        if self._launches_a_study:
            from factoriax.trainer.command.study.launching import relay_winner

            relay_winner(config.hydra)


def _register_study() -> None:
    """Offer our study as `hydra/sweeper=optuna`, even where Hydra's plug-in of that name is."""
    Plugins.instance()  # it imports the plug-ins, which register theirs
    sections: Any = {key: {} for key in ("params", "start", "sampler", "pruner")}
    node = OmegaConf.create({TARGET: _STUDY, **sections})
    OmegaConf.set_struct(node, False)  # `StudyConfig` has the keys, and checks them
    ConfigStore.instance().store("optuna", node, group="hydra/sweeper")


def _is_study(job: DictConfig) -> bool:
    return bool(job.sweeper.get(TARGET) == _STUDY)


def _work(config: DictConfig, job: DictConfig, request: Request) -> None:
    """Act as one worker of a study."""
    from factoriax.trainer.command.study.launching import require_optuna

    require_optuna()
    _register_study()  # a launcher's process has looked for plug-ins again
    if config.distributed.enabled:
        raise InputError("A study's worker is one process. Start one on each machine instead.")
    from factoriax.trainer.command.study.worker import work

    with contextlib.ExitStack() as stack:
        stack.callback(in_sweep.reset, in_sweep.set(True))
        stack.enter_context(_started(config, job, request))
        work(request, job)


def _sweep_dir(new: str, *, _root_: DictConfig) -> str:
    from factoriax.trainer.command.sweeps.folders import sweep_dir

    return sweep_dir(new, _root_)


# `train.yaml` names a sweep's folders by these. A launcher's process gets them with this module.
OmegaConf.register_new_resolver("sweep_dir", _sweep_dir, replace=True)
# Users' copies of `sweep/optuna.yaml` have it as the sampler's seed, which need not vary.
OmegaConf.register_new_resolver("earlier_trials", lambda: 0, replace=True)
# Hydra hands the cache to each job of a sweep, so all of them, requeued or not, read one value.
OmegaConf.register_new_resolver("token", lambda: secrets.token_hex(4), use_cache=True, replace=True)
