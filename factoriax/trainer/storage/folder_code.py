"""The code that a folder offers to `import`, read without running any of it."""

import hashlib
import importlib.util
import marshal
import os
from collections.abc import Sequence
from importlib.machinery import all_suffixes
from pathlib import Path

_MAX_ENTRIES = 5000  # a folder with more, such as a home folder, takes too long to read
_HEADER_BYTES = 16  # of a bytecode file


def modules_in(folder: Path) -> list[Path] | None:
    """Return its modules at any depth, or None if it is too large. Hidden names are left out."""
    modules, entries = [], 0
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (entries := entries + len(folders) + len(files)) > _MAX_ENTRIES:
            return None
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        modules += [Path(parent, name) for name in files if name.endswith(tuple(all_suffixes()))]
    return sorted(filter(Path.is_file, modules))


def digest_of(folder: Path, modules: Sequence[Path]) -> str:
    """Return a digest of their names and contents, which is the same for a copy of the folder."""
    total = hashlib.sha256()
    for module in modules:
        with module.open("rb") as file:
            contents = hashlib.file_digest(file, "sha256").digest()
        total.update(os.fsencode(module.relative_to(folder)) + b"\0" + contents)
    return total.hexdigest()


def runs_as_written(module: Path) -> bool:
    """Return false if `__pycache__` holds other code for it, which Python may run in its place."""
    cached = Path(importlib.util.cache_from_source(str(module)))
    if module.suffix != ".py" or not cached.exists():
        return True
    try:
        written = compile(module.read_bytes(), module, "exec", dont_inherit=True)
        return bool(marshal.loads(cached.read_bytes()[_HEADER_BYTES:]) == written)
    except (OSError, EOFError, ValueError, TypeError, SyntaxError):
        return False
