"""Where a run goes: `run_dir`, Hydra's own keys for it, and the folders of a sweep's jobs."""

import os
import random
import re
import secrets
import time
from collections.abc import Callable
from typing import Any, TypeVar

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from factoriax.common.settings import flatten
from factoriax.errors import InputError

T = TypeVar("T")

_STORAGE_TRIES = 8
FOLDER_KEYS = ("run_dir", "init_from", "hydra.run.dir", "hydra.sweep.dir")


def check_local(key: str, path: object) -> None:
    """A path would take `gs://bucket` for a folder named `gs:`, and no text for the working one."""
    if path == "" or re.match(r"[A-Za-z][\w+.-]+:/", str(path)):
        raise InputError(
            f"{key} must name a folder on this machine or a mounted drive, not {path!r}."
        )


def check_references(root: DictConfig, only: str = "") -> None:
    """Refuses a text that refers to a key with no value, which OmegaConf would spell `None`."""
    raw: Any = OmegaConf.to_container(root)
    for key, value in flatten(raw).items():
        texts = value if isinstance(value, list) else [value]
        for text in map(str, texts if key.startswith(only) else []):
            for name in re.findall(r"(?<!\\)\$\{([\w.]+)\}", text):
                is_part = text != f"${{{name}}}"
                if is_part and OmegaConf.select(root, name, default=...) is None:
                    raise InputError(f"{key} refers to {name}, which is not set. Give it a value.")


def folder_of_job(run_dir: str | None, hydra: DictConfig) -> str | None:
    """`hydra` is Hydra's own config. None asks for a new folder."""
    sweeps = hydra.mode == RunMode.MULTIRUN
    used, unused = ("sweep", "run") if sweeps else ("run", "sweep")
    typed = {override.partition("=")[0].lstrip("+") for override in hydra.overrides.hydra}
    if f"hydra.{unused}.dir" in typed:
        raise InputError(f"hydra.{unused}.dir has no effect on a {used}. Set run_dir instead.")
    told = str(hydra[used].dir)
    if not sweeps and told == ".":
        return run_dir
    check_local(f"hydra.{used}.dir", told)
    if run_dir is not None and os.path.normpath(told) != _expanded(run_dir):
        raise InputError(f"run_dir is {run_dir}, and hydra.{used}.dir is {told}. Set only one.")
    # A job may then find its settings in a folder beside this one, which is for its position.
    return OmegaConf.select(hydra, "runtime.output_dir") or told


def _expanded(path: str) -> str:
    return os.path.normpath(os.path.expanduser(path))  # noqa: PTH111 - Path's refuses ~draft


def _sweep_dir(new: str, *_primed: object, _root_: DictConfig) -> str:
    check_references(_root_, only="run_dir")
    if _root_.run_dir is None:
        return new
    check_local("run_dir", _root_.run_dir)
    return _expanded(str(_root_.run_dir))


def on_storage(call: Callable[[], T]) -> T:
    """Make a call that may create a study's tables or the study, and try again if it fails.

    Optuna takes no lock for that, so of the workers that start together all but one may fail.
    """
    for _ in range(_STORAGE_TRIES):
        try:
            return call()
        except Exception as error:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            time.sleep(random.uniform(0.05, 0.3))
    raise InputError(f"Cannot open the study in hydra.sweeper.storage: {cause}")


def _trials_in(storage: str | None, name: str | None) -> int:
    """How many trials of a stored Optuna study have ended."""
    if not storage:
        return 0
    import optuna

    studies = on_storage(lambda: optuna.get_all_study_summaries(storage))
    if not any(study.study_name == name for study in studies):
        return 0
    trials = optuna.load_study(study_name=name, storage=storage).trials
    return sum(trial.state.is_finished() for trial in trials)


def _earlier_trials(*, _root_: DictConfig) -> int:
    """Those from before this command: the first count is kept, in the config's own cache."""
    cache, sweeper = OmegaConf.get_cache(_root_)["earlier_trials"], _root_.hydra.sweeper
    if not cache:
        cache[()] = _trials_in(sweeper.get("storage"), sweeper.get("study_name"))
    return int(cache[()])


OmegaConf.register_new_resolver("sweep_dir", _sweep_dir, replace=True)
OmegaConf.register_new_resolver("sum", lambda *numbers: sum(map(int, numbers)), replace=True)
# Hydra hands the cache to each job of a sweep, so all of them, requeued or not, read one value.
OmegaConf.register_new_resolver("token", lambda: secrets.token_hex(4), use_cache=True, replace=True)
OmegaConf.register_new_resolver("earlier_trials", _earlier_trials, replace=True)
