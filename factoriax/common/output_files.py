"""Writing files: each is written whole or not at all, and a user's output replaces only its kind.

`replacing` and `write_whole` serve every file that we write. A file that a user asks for has one
more rule: it replaces only an earlier output of the same `Kind`. A command calls `check_output`
before it does any work, and `drafted` and `write_outputs` check again.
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

DRAFT_PREFIX = ".draft-"  # of the hidden folder that holds a file until it is whole
_HEAD = 4096  # bytes


@contextlib.contextmanager
def replacing(path: Path, *, sync: bool = True, name: str | None = None) -> Iterator[Path]:
    """Give a path to write to, and rename that file to `path` if the block raises nothing.

    A reader, a kill or a full disk therefore never meets half a file. The new file takes the
    permissions of the one that it replaces. Several processes may write one path at once.

    Args:
        path: The file to make or replace. Its folder must exist.
        sync: Whether to wait until the contents are on the disk, so that they outlast a power
            cut. A cache, which can tell a damaged entry, need not.
        name: The name of the draft, where that should differ from the name of `path`.

    Raises:
        OSError: The system's own error. `path` is as it was.
    """
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as folder:
        yield (draft := Path(folder, name or path.name))
        if sync:
            sync_file(draft)
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)


def write_whole(path: Path, contents: bytes, *, sync: bool = True) -> None:
    """Write these bytes to a file by `replacing` it."""
    with replacing(path, sync=sync) as draft:
        draft.write_bytes(contents)


def sync_file(path: Path) -> None:
    """Wait until a file's contents are on the disk."""
    with path.open("r+b") as file:  # Windows syncs only a file that is open for writing
        os.fsync(file.fileno())


class Kind(NamedTuple):
    """A kind of output. It is known by a file's contents, never by its name."""

    name: str  # to follow "is not"
    recognises: Callable[[Path], bool]

    @classmethod
    def starting(cls, name: str, pattern: bytes) -> "Kind":
        """Return the kind of the files whose first bytes match this regular expression."""

        def recognises(path: Path) -> bool:
            with path.open("rb") as file:
                return re.match(pattern, file.read(_HEAD), re.DOTALL) is not None

        return cls(name, recognises)


def in_the_way(path: Path, kind: Kind) -> bool:
    """Return whether the path holds something, other than an empty file, of another kind."""
    if not path.is_file():
        return path.exists()
    return path.stat().st_size > 0 and not kind.recognises(path)


def check_output(path: str | os.PathLike[str], kind: Kind, *, new_folders: bool = False) -> Path:
    """Return where the path leads, or raise an `InputError` if this kind may not go there."""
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
    """Check the path, and give a draft that becomes the output if the block raises nothing."""
    target = check_output(path, kind, new_folders=new_folders)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target, name=Path(path).name) as draft:
            yield draft
    except OSError as error:
        if error.strerror is None:  # it has been put into words already
            raise
        raise OSError(f"Cannot write {path}: {error.strerror}.") from error


def write_outputs(files: Mapping[Path, tuple[Kind, bytes]], *, new_folders: bool = False) -> None:
    """Write several outputs, and replace no file until all of them have been written."""
    for path, (kind, _) in files.items():
        check_output(path, kind, new_folders=new_folders)
    with contextlib.ExitStack() as stack:
        for path, (kind, contents) in files.items():
            stack.enter_context(drafted(path, kind, new_folders=new_folders)).write_bytes(contents)
