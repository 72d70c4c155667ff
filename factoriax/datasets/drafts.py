"""The hidden folder in which a dataset is written, and the removal of those that a kill left."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

_PREFIX, _DATASET = ".draft-", "dataset"


@contextlib.contextmanager
def new_draft(root: Path) -> Iterator[Path]:
    """Give an empty folder under `root`, which is removed unless it has been moved away."""
    _remove_abandoned(root)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=root) as scratch,
        contextlib.ExitStack() as held,
    ):
        with contextlib.suppress(OSError):  # with no locks, no other process removes it either
            held.enter_context(_lock(Path(scratch)))
        (draft := Path(scratch, _DATASET)).mkdir()  # only now can another process find it
        yield draft


def _lock(scratch: Path) -> filelock.BaseFileLock:
    """The system frees it however its process ends."""
    return filelock.FileLock(scratch / ".lock", blocking=False, fallback_to_soft=False)


def _remove_abandoned(root: Path) -> None:
    for scratch in [draft.parent for draft in root.glob(f"{_PREFIX}*/{_DATASET}")]:
        with contextlib.suppress(OSError):  # it is still being written, or is another user's
            with _lock(scratch):
                pass
            shutil.rmtree(scratch)
