"""Values on the disk, under a digest of all that shapes them.

Entries are pickles, as JAX's serialised programs are. So they are read only from a folder of
the user's own cache that nobody else may enter, and never from a run's folder.
"""

import contextlib
import functools
import os
import pickle  # noqa: TID251
import platform
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import jax

from factoriax.common.compiling import cache_folder
from factoriax.common.equality import digest
from factoriax.common.output_files import write_whole
from factoriax.common.sources import running_code

T = TypeVar("T")

MAX_BYTES = 2**30  # of each of the caches
_folder: Path | None = None


@contextlib.contextmanager
def keeping() -> Iterator[None]:
    """Use the store. Only our commands do: a caller in Python may have patched anything."""
    global _folder
    before = _folder
    with contextlib.suppress(RuntimeError, OSError):  # no home, a read-only one, or another's
        prune(folder := cache_folder("programs"))
        _folder = folder
    try:
        yield
    finally:
        _folder = before


def prune(folder: Path) -> None:
    """Delete the files that were used longest ago, until the rest fit in `MAX_BYTES`."""
    with contextlib.suppress(FileNotFoundError):  # another process is pruning it
        entries = [(path, path.stat()) for path in folder.iterdir() if path.is_file()]
        total = 0
        for path, found in sorted(entries, key=lambda e: -max(e[1].st_atime, e[1].st_mtime)):
            if (total := total + found.st_size) > MAX_BYTES:
                path.unlink()


def kept(function: Callable[..., T], *arguments: Any, by: Any = None) -> T:
    """Return `function(*arguments)`, from the store if it is there.

    If the function reads more than its arguments, `by` must name it and all that it reads.
    """
    parts = (function, arguments) if by is None else by
    found: T | None = read(path := path_for(parts))
    return written(path, function(*arguments)) if found is None else found


class _ForeignError(Exception):
    """A part is a user's own."""


def _refuse(part: Any) -> NoReturn:
    raise _ForeignError(part)


def path_for(parts: Any) -> Path | None:
    """Return the place of an entry, or None if these parts cannot be kept."""
    is_on = jax.config.values["jax_enable_compilation_cache"]
    if _folder is None or not is_on or (code := running_code()) is None:
        return None
    settings = {name: value for name, value in jax.config.values.items() if "cache" not in name}
    around = repr((code, _processor(), os.environ.get("XLA_FLAGS"), sorted(settings.items())))
    try:
        return _folder / digest((parts, around), _refuse)
    except _ForeignError:
        return None


@functools.cache
def _processor() -> list[str]:
    """Its model and its instructions. Where Linux does not list them, the machine's name."""
    with contextlib.suppress(OSError):
        first = Path("/proc/cpuinfo").read_text("utf-8").partition("\n\n")[0]
        if lines := re.findall(r"^(?:model name|flags|Features|CPU part)\b.*", first, re.MULTILINE):
            return lines
    return [platform.machine(), platform.node()]


def read(path: Path | None) -> Any:
    """Return None for an entry that is missing or damaged, which zlib's checksum shows."""
    if path is not None:
        with contextlib.suppress(OSError, zlib.error):
            value = pickle.loads(zlib.decompress(path.read_bytes()))
            path.touch()
            return value
    return None


def written(path: Path | None, value: T) -> T:
    """Store the value and return it.

    Nothing is stored if the disk is full, the value has no pickle, or the code has been edited.
    """
    if path is not None and running_code() is not None:
        with contextlib.suppress(OSError, pickle.PicklingError, AttributeError, TypeError):
            write_whole(path, zlib.compress(pickle.dumps(value), 1), sync=False)
    return value
