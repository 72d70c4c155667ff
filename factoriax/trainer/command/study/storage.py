"""Opening a study in Optuna's storage, and a worker's lock on its share of the trials."""

import contextlib
import secrets
import shutil
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import optuna
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from factoriax.errors import InputError
from factoriax.trainer.command.study.launching import WORKERS, StudyConfig
from factoriax.trainer.config.schema import Config
from factoriax.trainer.host.process import RunError, holding, say

_JOURNAL = "study.log"
_RANKING = "ranking"  # an attribute of the study


def open_study(
    config: StudyConfig, settings: Config, folder: Path, pruner: optuna.pruners.BasePruner
) -> tuple[optuna.Study, BaseStorage]:
    """Return the study, which is made if it is new, and its storage.

    Raises:
        InputError: If the storage cannot be opened, or its trials were ranked in another way.
    """
    directions = ["maximize", "minimize"] if config.cost else ["maximize"]
    with holding(folder / WORKERS / ".lock"):  # Optuna takes no lock to make its tables
        storage = _database(config.storage) if config.storage else _journal(folder)
        study = optuna.create_study(
            storage=storage,
            study_name=config.study_name,
            directions=directions,  # type: ignore[arg-type]
            pruner=pruner,
            load_if_exists=True,
        )
    ranking = _ranking(config, settings)
    earlier = study.user_attrs.get(_RANKING, ranking)
    is_new_kind = settings.ranks_by_cost or config.cost
    if _RANKING not in study.user_attrs and is_new_kind and study.trials:
        earlier = "their best validation"  # as in every study that does not say
    if earlier != ranking and study.trials:
        raise InputError(
            f"The trials of this study are ranked by {earlier}, and this command asks for "
            f"{ranking}. Use another run_dir and hydra.sweeper.study_name."
        )
    if len(study.directions) != len(directions):
        raise InputError("hydra.sweeper.cost cannot change in a study. Use another run_dir.")
    study.set_user_attr(_RANKING, ranking)
    return study, storage


def _ranking(config: StudyConfig, settings: Config) -> str:
    """Return the settings that give a trial's values their meaning."""
    words = [f"objective={settings.objective}"]
    if settings.ranks_by_cost:
        words += [f"stop.measure={settings.measure}", f"stop.target={settings.stop.target}"]
    return " ".join(words + [f"hydra.sweeper.cost={config.cost}"] * bool(config.cost))


def _journal(folder: Path) -> BaseStorage:
    """Unlike SQLite, a journal can be shared over NFS. Its default lock fails on Windows."""
    file = str(folder / _JOURNAL)
    return JournalStorage(JournalFileBackend(file, JournalFileOpenLock(file)))


def _database(url: str) -> BaseStorage:
    """Open a database, and upgrade the tables of one that an earlier Optuna made."""
    try:
        storage = RDBStorage(url, skip_compatibility_check=True)
        version = storage.get_current_version()
        if version != storage.get_head_version() and version in storage.get_all_versions():
            if storage.engine.name != "sqlite":  # we can keep no copy, and others may be using it
                raise InputError(
                    "An earlier Optuna made its tables. Back it up, and then run: "
                    "optuna storage upgrade --storage URL"
                )
            copy = Path(f"{storage.engine.url.database}.{version}")
            if not copy.exists():
                shutil.copyfile(str(storage.engine.url.database), copy)
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                storage.upgrade()  # it reads the old kinds of distribution to replace them
            say(f"Note: the study is upgraded for this Optuna. {copy} is a copy from before.")
        storage.engine.dispose()
        return RDBStorage(url)
    except Exception as error:  # each database's driver has errors of its own
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(f"Cannot open the study in hydra.sweeper.storage: {cause}") from None


@contextlib.contextmanager
def worker_name(folder: Path) -> Iterator[str]:
    """Give a name for this worker: that of one which was stopped, or else a new one.

    A worker holds the lock of its name, and deletes it once its work is done. Optuna's heartbeat
    would fail a stopped trial, and works only in `Study.optimize`, which takes one trial at a time.
    """
    workers = folder / WORKERS
    with contextlib.ExitStack() as stack:
        with holding(workers / ".lock"):
            stopped = (lock.name for lock in sorted(workers.glob("*.worker")) if _is_free(lock))
            name = next(stopped, f"{secrets.token_hex(8)}.worker")
            stack.enter_context(holding(workers / name))

        def retire() -> None:
            with holding(workers / ".lock"):
                stack.close()
                (workers / name).unlink(missing_ok=True)

        try:
            yield name
        except (InputError, RunError):  # it has left no trial unfinished
            retire()
            raise
        retire()


def is_at_work(folder: Path, name: str) -> bool:
    """Return whether the worker of this name holds its lock in the study's folder."""
    lock = folder / WORKERS / name
    with holding(lock.with_name(".lock")):
        return lock.is_file() and not _is_free(lock)


def _is_free(lock: Path) -> bool:
    """Where the file system has no locks, no worker is known to have stopped."""

    def leave() -> NoReturn:
        raise BlockingIOError

    with contextlib.suppress(BlockingIOError), holding(lock, leave) as has_locks:
        return has_locks
    return False
