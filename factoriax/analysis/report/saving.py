"""Saving a set of files, so that a failure leaves the earlier ones as they were."""

import contextlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from factoriax.errors import InputError


def save_all(files: Mapping[Path, bytes]) -> None:
    """Replaces no file until all of them have been written."""
    targets = {_target(path): contents for path, contents in files.items()}
    with contextlib.ExitStack() as stack:
        drafts = {}
        for target, contents in targets.items():
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                folder = tempfile.TemporaryDirectory(prefix=".report-", dir=target.parent)
                drafts[target] = Path(stack.enter_context(folder), target.name)
                drafts[target].write_bytes(contents)
            except OSError as error:
                raise OSError(f"Cannot write {target}: {error.strerror}.") from error
        for target, draft in drafts.items():
            draft.replace(target)


def _target(path: Path) -> Path:
    """Where the path leads. A run has no file with any of a report's endings."""
    target = Path(os.path.realpath(path))  # `resolve` raises on a loop of links
    if target.suffix.lower() != path.suffix.lower():
        raise InputError(f"{path} is a link to {target}, which is not a report's file.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it exists, and is not a file.")
    for folder in target.parents:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"Cannot write {path}: {folder} is not a folder.")
    return target
