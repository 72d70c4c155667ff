"""The hidden folder in which a dataset is written, and the removal of those that a kill left."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from factoriax.common.output_files import DRAFT_PREFIX
from factoriax.trainer.host.process import holding

_DATASET, _LOCK = "dataset", ".lock"


@contextlib.contextmanager
def new_draft(root: Path) -> Iterator[Path]:
    """Give an empty folder under `root`, which is removed unless it has been moved away."""
    _remove_abandoned(root)
    with (
        tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=root) as scratch,
        holding(Path(scratch, _LOCK)),
    ):
        (draft := Path(scratch, _DATASET)).mkdir()  # only now can another process find it
        yield draft


def _remove_abandoned(root: Path) -> None:
    """On a file system with no locks, none is known to be abandoned."""

    def pass_over() -> None:
        raise BlockingIOError

    for scratch in [draft.parent for draft in root.glob(f"{DRAFT_PREFIX}*/{_DATASET}")]:
        with contextlib.suppress(OSError):  # it is still being written, or is another user's
            with holding(scratch / _LOCK, pass_over) as is_abandoned:
                pass  # Windows removes no file that is open
            if is_abandoned:
                shutil.rmtree(scratch)
