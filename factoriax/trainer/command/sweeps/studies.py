"""One worker's part in a stored Optuna study, which other workers may share."""

import contextlib
import functools
import secrets
from collections.abc import Callable, MutableSequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import optuna
from hydra.utils import get_class
from optuna.trial import TrialState

from factoriax.trainer.command.sweeps.command import until_its_end
from factoriax.trainer.command.sweeps.folders import on_storage
from factoriax.trainer.host.process import holding, say

_WORKER = "factoriax:worker"  # a trial's attribute, which names the lock that its worker holds


class Worker(optuna.samplers.BaseSampler):
    """Stands in for the study's sampler, which is the one part of ours that sees each trial.

    Each trial has a sampler of its own, seeded by its number, so workers with one seed draw
    different trials. A trial whose worker has stopped is queued again, and so resumes.
    """

    def __init__(
        self, *, kind: str, storage: str, study: str, direction: Any, sweep: str, **settings: Any
    ) -> None:
        self._make: Callable[..., Any] = functools.partial(get_class(kind), **settings)
        self._seed = settings.get("seed")
        self._samplers: dict[int, Any] = {}  # by the number of their trial
        given: Any = direction if isinstance(direction, MutableSequence) else [direction]
        on_storage(
            lambda: optuna.create_study(
                storage=storage,
                study_name=study,
                directions=[str(getattr(one, "name", one)) for one in given],
                load_if_exists=True,
            )
        )
        self._storage = optuna.storages.get_storage(storage)
        self._study = self._storage.get_study_id_from_name(study)
        workers, self._name = Path(sweep, ".workers").resolve(), secrets.token_hex(8)
        with holding(workers / ".lock"):
            for lock in workers.glob("[!.]*"):
                self._take_over(lock)
            until_its_end.enter_context(holding(workers / self._name))

    def _take_over(self, lock: Path) -> None:
        """Queue the trials that another worker left unfinished, unless it still holds its lock."""

        def leave() -> NoReturn:
            raise BlockingIOError

        with contextlib.suppress(BlockingIOError):
            with holding(lock, leave) as has_locks:
                if not has_locks:
                    return
            self._storage.read_trials_from_remote_storage(self._study)
            for trial in self._storage.get_all_trials(self._study, states=(TrialState.RUNNING,)):
                if trial.system_attrs.get(_WORKER) == lock.name:
                    self._storage.set_trial_state(self._id_of(trial), TrialState.WAITING)
                    say(f"Trial {trial.number} was stopped, and is queued again.")
            lock.unlink(missing_ok=True)

    def _id_of(self, trial: Any) -> int:
        return int(self._storage.get_trial_id_from_study_id_trial_number(self._study, trial.number))

    def _sampler_of(self, trial: Any) -> Any:
        if trial.number not in self._samplers:
            self._storage.set_trial_system_attr(self._id_of(trial), _WORKER, self._name)
            own = {}
            if self._seed is not None:
                (seed,) = np.random.SeedSequence([self._seed, trial.number]).generate_state(1)
                own["seed"] = int(seed)
            self._samplers[trial.number] = self._make(**own)
        return self._samplers[trial.number]

    def infer_relative_search_space(self, study: Any, trial: Any) -> Any:
        return self._sampler_of(trial).infer_relative_search_space(study, trial)

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> Any:
        return self._sampler_of(trial).sample_relative(study, trial, search_space)

    def sample_independent(
        self, study: Any, trial: Any, param_name: str, param_distribution: Any
    ) -> Any:
        sampler = self._sampler_of(trial)
        return sampler.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(self, study: Any, trial: Any, state: Any, values: Any) -> None:
        self._sampler_of(trial).after_trial(study, trial, state, values)
