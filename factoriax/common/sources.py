"""Which code this process runs. `factoriax` imports this module before any library.

It keeps the working folder's files from being imported in a library's place, and notes the state
of our own files before they are read, so that the cache can tell when they have changed.
"""

import os
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

# `python -m factoriax` puts the working folder, which may be another person's run, before every
# library. While Python looks for that module, the first argument is `-m`.
_IS_OUR_COMMAND = sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)] == "factoriax"
if _IS_OUR_COMMAND and not sys.flags.safe_path and Path(sys.path[0]) == Path.cwd():
    del sys.path[0]

Stamp = tuple[str, int, int, int]
_LIBRARIES = ("site-packages", "dist-packages", sysconfig.get_path("stdlib"))


def _stamp(file: str) -> Stamp:
    """Return a mark that any write changes, even one that keeps the file's size and date."""
    try:
        found = os.stat(file)  # noqa: PTH116 - making a `Path` would take longer than the call
    except OSError:
        return file, 0, 0, 0
    return file, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _package_folders() -> tuple[str, ...]:
    """Return the folders of our code. In a clone, the agents lie beside the package."""
    agents = find_spec("factoriax.agents")
    return str(Path(__file__).parents[1]), *((agents and agents.submodule_search_locations) or ())


_FOLDERS = tuple(folder + os.sep for folder in _package_folders())
_OURS = sorted(
    _stamp(parent + os.sep + name)
    for folder in _FOLDERS
    for parent, _, names in os.walk(folder)
    for name in names
    if not name.endswith(".yaml") and "__pycache__" not in parent
)
_OTHERS: dict[str, Stamp] = {}  # as each was when it was first seen


def running_code() -> object | None:
    """Return data that differs whenever the code does, or None if that cannot be told.

    It covers our files, the libraries' versions, and any other file that has been imported,
    since a user's script may patch ours.
    """
    modules = (getattr(module, "__dict__", {}) for module in sys.modules.copy().values())
    for file in (str(module.get("__file__") or "") for module in modules):
        is_other = file and not file.startswith(_FOLDERS)
        if is_other and file not in _OTHERS and not any(part in file for part in _LIBRARIES):
            _OTHERS[file] = _stamp(file)
    stamps = [*_OURS, *sorted(_OTHERS.copy().values())]
    if hasattr(sys, "ps1") or any(_stamp(stamp[0]) != stamp for stamp in stamps):
        return None  # a prompt, or an edit that this process may or may not have read
    installed = sorted(path.name for folder in sys.path for path in Path(folder).glob("*-info"))
    typed = sys.orig_argv[2] if sys.orig_argv[1:2] == ["-c"] else ""
    return stamps, installed, sys.version, typed
