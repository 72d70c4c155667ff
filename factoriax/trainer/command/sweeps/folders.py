"""The resolvers by which `train.yaml` names a sweep's folder and numbers its jobs."""

import random
import time
from collections.abc import Callable
from typing import Any, TypeVar

from omegaconf import DictConfig, OmegaConf

from factoriax.errors import InputError
from factoriax.trainer.config.agent import with_agent_defaults
from factoriax.trainer.config.loading import check_references, expanded
from factoriax.trainer.config.schema import check_local

T = TypeVar("T")

_STORAGE_TRIES = 8


def sweep_dir(new: str, root: DictConfig) -> str:
    """Return the folder that `run_dir` names, or `new` if it names none."""
    raw: Any = OmegaConf.to_container(root)
    if "${agent." in str(raw["run_dir"]):
        root = with_agent_defaults(root)
    check_references(root, only="run_dir")
    if root.run_dir is None:
        return new
    check_local("run_dir", root.run_dir)
    return expanded(str(root.run_dir))


def earlier_trials(root: DictConfig) -> int:
    """Return how many trials had ended before this command. The config caches the first count."""
    cache, sweeper = OmegaConf.get_cache(root)["earlier_trials"], root.hydra.sweeper
    if not cache:
        cache[()] = _trials_in(sweeper.get("storage"), sweeper.get("study_name"))
    return int(cache[()])


def _trials_in(storage: str | None, name: str | None) -> int:
    """Return how many trials of a stored Optuna study have ended."""
    if not storage:
        return 0
    import optuna

    studies = on_storage(lambda: optuna.get_all_study_summaries(storage))
    if not any(study.study_name == name for study in studies):
        return 0
    trials = optuna.load_study(study_name=name, storage=storage).trials
    return sum(trial.state.is_finished() for trial in trials)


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
