"""The rule for a file that a user asks for: it replaces only an earlier output of its own kind.

A command calls `check_output` before it does any work. Writing checks again, and leaves the earlier
file as it was unless the new one is whole.
"""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from factoriax.errors import InputError

_HEAD = 4096  # bytes


class Kind(NamedTuple):
    """A kind of output. It is known by a file's contents, never by its name."""

    name: str  # to follow "is not"
    recognises: Callable[[Path], bool]

    @classmethod
    def starting(cls, name: str, pattern: bytes) -> "Kind":
        """The files whose first bytes match this regular expression."""

        def recognises(path: Path) -> bool:
            with path.open("rb") as file:
                return re.match(pattern, file.read(_HEAD), re.DOTALL) is not None

        return cls(name, recognises)


def in_the_way(path: Path, kind: Kind) -> bool:
    """Whether something is here that an output of this kind must leave. An empty file is not."""
    if not path.is_file():
        return path.exists()
    return path.stat().st_size > 0 and not kind.recognises(path)


def check_output(path: str | os.PathLike[str], kind: Kind, *, new_folders: bool = False) -> Path:
    """Where the path leads, if an output of this kind may go there."""
    target = Path(os.path.realpath(path))  # `resolve` raises on a loop of links
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir():
        cause = f"{folder} is not a folder"
    elif folder != target.parent and not new_folders:
        cause = f"there is no folder {target.parent}"
    elif target.exists() and not target.is_file():
        cause = "it exists, and is not a file"
    elif in_the_way(target, kind):
        cause = f"it exists, and is not {kind.name}. Choose another name, or move that file"
    elif locked := [p for p in (target, folder) if p.exists() and not os.access(p, os.W_OK)]:
        cause = f"{locked[0]} is read-only"
    else:
        return target
    raise InputError(f"Cannot write {path}: {cause}.")


@contextlib.contextmanager
def drafted(
    path: str | os.PathLike[str], kind: Kind, *, new_folders: bool = False
) -> Iterator[Path]:
    """An absolute path to write to. That file becomes the output if the block ends well."""
    target = check_output(path, kind, new_folders=new_folders)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
            yield (draft := Path(folder, Path(path).name))
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if error.strerror is None:  # it has been put into words already
            raise
        raise OSError(f"Cannot write {path}: {error.strerror}.") from error


def write_outputs(files: Mapping[Path, tuple[Kind, bytes]], *, new_folders: bool = False) -> None:
    """Replaces no file until all of them have been written."""
    for path, (kind, _) in files.items():
        check_output(path, kind, new_folders=new_folders)
    with contextlib.ExitStack() as stack:
        for path, (kind, contents) in files.items():
            stack.enter_context(drafted(path, kind, new_folders=new_folders)).write_bytes(contents)
