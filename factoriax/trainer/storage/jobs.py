"""Which of a sweep's folders a job runs in: the one that has its settings, or else a free one.

A job marks its folder with `job.json` before it compiles, so that the jobs which start beside it
see that the folder is taken. A folder from an earlier release is known by its `config.yaml`.
"""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from factoriax.errors import InputError
from factoriax.trainer.host.hardware import is_first_process
from factoriax.trainer.host.process import holding, say
from factoriax.trainer.plugins import with_public_targets
from factoriax.trainer.storage import contents
from factoriax.trainer.storage.folder import RunFolder, replace_file
from factoriax.trainer.storage.identity import Identity

_MARK, _FORMAT_VERSION = "job.json", 1


@dataclasses.dataclass(frozen=True)
class Job:
    identity: Identity
    given: frozenset[str]  # the keys that its command set. The others were left to defaults.

    def is_same_as(self, stored: "Job") -> bool:
        """A key that neither command set does not count, since a default may depend on the
        hardware or the release. The stored run keeps its own value, as in any resume.
        """
        given = self.given | stored.given
        left = [
            key for key in self.identity.differences(stored.identity) if not _overlaps(key, given)
        ]
        return not self.identity.without(*left).changes_from(stored.identity.without(*left))


@contextlib.contextmanager
def folder_for(
    job: Job, offered: Path, varied: Collection[str], earlier: frozenset[str]
) -> Iterator[Path]:
    """Give the job's folder, which is `offered` or one beside it, once no other job runs there.

    Jobs differ in the keys of `varied` even where a resume could change them, as `total_steps`.
    `earlier` has the keys that were given to the jobs whose folders have no mark.
    """
    with holding(offered.parent / ".jobs.lock"):
        folder, given = _found(job, offered, varied, earlier) or (_free(offered), frozenset())
        _mark(folder, Job(job.identity, job.given | given))

    def tell() -> None:
        say(f"Waiting for {folder}, where another process trains these settings.")

    with holding(folder / ".job.lock", tell) if is_first_process() else contextlib.nullcontext():
        yield folder


def has_marks(sweep: Path) -> bool:
    return any(sweep.glob(f"*/{_MARK}"))


def _found(
    job: Job, offered: Path, varied: Collection[str], earlier: frozenset[str]
) -> tuple[Path, frozenset[str]] | None:
    """The folder whose settings are nearest the job's, and the keys that were given for it."""
    matches = []
    for folder in sorted(filter(_is_taken, offered.parent.iterdir())):
        try:
            stored = _stored_if_same(job, folder, earlier)
        except InputError as error:
            say(f"Warning: {folder} is passed over. {error}")
            continue
        differences = job.identity.differences(stored.identity) if stored else []
        if stored and not any(_overlaps(key, varied) for key in differences):
            matches.append((len(differences), folder != offered, folder, stored.given))
    return min(matches)[2:] if matches else None


def _stored_if_same(job: Job, folder: Path, earlier: frozenset[str]) -> Job | None:
    """A mark is quick to read, but the settings of the folder's results have the last word."""
    run, marked = RunFolder(folder), _marked(folder)
    if marked is None:
        stored = Job(run.identity(), earlier)
    elif job.is_same_as(stored := marked) and run.holds_results():
        with contextlib.suppress(InputError):  # the job then fails, and says what is damaged
            stored = Job(run.identity(), marked.given)
    return stored if job.is_same_as(stored) else None


def _is_taken(folder: Path) -> bool:
    return (folder / _MARK).exists() or (folder / "config.yaml").exists()


def _free(offered: Path) -> Path:
    """A numbered job takes the lowest number that is free, if its own is not."""
    name = offered.name
    others = (str(n) if name.isdigit() else f"{name}-{n + 2}" for n in itertools.count())
    folders = itertools.chain([offered], map(offered.with_name, others))
    return next(folder for folder in folders if not _is_taken(folder))


def _mark(folder: Path, job: Job) -> None:
    data = {"format_version": _FORMAT_VERSION, "given": sorted(job.given)}
    data |= {"settings": job.identity.settings, "code": job.identity.code}
    replace_file(folder / _MARK, f"{json.dumps(data, indent=2, default=str)}\n".encode())


def _marked(folder: Path) -> Job | None:
    if not (file := folder / _MARK).exists():
        return None
    with contents.reading(file):
        data = json.loads(file.read_bytes())
        if data["format_version"] != _FORMAT_VERSION:
            raise InputError(f"{file} was written by a later release.")
        identity = Identity(
            with_public_targets(dict(data["settings"]), stored=True), dict(data["code"])
        )
        return Job(identity, frozenset(map(str, data["given"])))


def _overlaps(key: str, keys: Iterable[str]) -> bool:
    """Whether the key is one of these, or lies above or under one."""
    return any(f"{key}.".startswith(f"{one}.") or one.startswith(f"{key}.") for one in keys)
