"""What a command needs of its process: errors, messages, JAX's settings, a clock and locks."""

import contextlib
import errno
import logging
import os
import shlex
import subprocess
import sys
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import filelock
import jax
from jax.experimental.compilation_cache import compilation_cache
from tqdm import tqdm

from factoriax.common.compiling import cache_folder, refuse_stale_fork
from factoriax.errors import InputError
from factoriax.trainer.caching.store import prune

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_BY_SIGPIPE = 141  # the status that a shell gives any other command that is cut off so


class RunError(RuntimeError):
    """A run that cannot go on, for a reason that its message gives."""


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    """End the process with the bare message of an error that a user can act on."""
    logging.raiseExceptions = False  # or a full disk prints a traceback for each line of W&B's log
    try:
        yield
    except (InputError, RunError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


@contextlib.contextmanager
def quiet_if_cut_off() -> Iterator[None]:
    """A command that had come to its end keeps its own status."""
    try:
        yield
    except BrokenPipeError:
        raise SystemExit(_BY_SIGPIPE) from None
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except BrokenPipeError:  # Python would try again as it exits, and complain
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextlib.contextmanager
def saving(path: Path) -> Iterator[None]:
    """Name the file in an error, as the system's error from a write does not."""
    try:
        yield
    except OSError as error:
        raise RunError(f"Cannot save {path}: {error.strerror or error}.") from None


def use_compile_cache() -> None:
    """Keep compiled programs in the user's cache folder, unless JAX has been given another.

    Without such a folder none is kept: in a shared one, others could plant programs.
    Several processes use no cache, since GPU hosts hang when only some of them find a program.
    Each command and run begins here, so this is where one in a fork that would hang is refused.
    """
    refuse_stale_fork()
    if jax.distributed.is_initialized():
        jax.config.update("jax_enable_compilation_cache", False)
        compilation_cache.reset_cache()  # JAX reads the setting once
        return
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(RuntimeError, OSError):  # no home, or a read-only one
            jax.config.update("jax_compilation_cache_dir", str(cache_folder("jax")))
            prune(cache_folder("jax"))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache entry")
    if folder := jax.config.values["jax_compilation_cache_dir"]:
        with contextlib.suppress(OSError):  # it is read-only or remote, or not made yet
            _delete_cut_entries(Path(folder))


def _delete_cut_entries(cache: Path) -> None:
    """Delete the half entries that a kill or a full disk leaves, which JAX never replaces.

    Only the entries written since the last check are read.
    """
    stamp = cache / ".checked"
    checked = stamp.stat().st_mtime if stamp.exists() else 0.0
    stamp.touch()
    for entry in cache.glob("jit_*-cache"):
        with contextlib.suppress(OSError, zlib.error):  # it has gone, or is compressed otherwise
            if entry.stat().st_mtime >= checked:
                (stream := zlib.decompressobj()).decompress(entry.read_bytes())
                if not stream.eof:
                    entry.unlink()


@contextlib.contextmanager
def without_x64() -> Iterator[None]:
    """Turn JAX's 64-bit types off, so that a checkpoint means the same in every process."""
    before = jax.config.values["jax_enable_x64"]
    if before:
        say("Note: JAX's 64-bit types are off until this run ends.")
    with jax.enable_x64(False):
        jax.config.update("jax_enable_x64", False)  # for the threads that compile
        try:
            yield
        finally:
            jax.config.update("jax_enable_x64", before)


def as_command(words: Sequence[str]) -> str:
    """Return a line to paste into this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def say(message: str) -> None:
    """Print a line for the user, above any progress bar, from the first process only."""
    if jax.process_index() == 0:
        tqdm.write(message, file=sys.stderr)


class Clock:
    """The seconds that a run has spent on each activity, and in total.

    `train` counts the compiled updates alone. A resumed run `add`s the seconds spent before.
    """

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._spent = {"compile": 0.0, "train": 0.0, "total": 0.0}

    def add(self, seconds: Mapping[str, float]) -> None:
        for name, spent in seconds.items():
            self._spent[name] = self._spent.get(name, 0.0) + spent

    @contextlib.contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.add({name: time.perf_counter() - began})

    def seconds(self) -> dict[str, float]:
        return self._spent | {"total": self._spent["total"] + time.perf_counter() - self._began}


@contextlib.contextmanager
def holding(file: Path, if_taken: Callable[[], object] = lambda: None) -> Iterator[bool]:
    """Hold the file's lock, and give whether its file system has locks at all.

    If another process has the lock, this calls `if_taken`, and waits unless that raises. The
    system frees a lock however its process ends.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    # The soft lock that filelock would fall back to is a file, which outlives a killed process.
    lock = filelock.FileLock(file, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        if_taken()
        lock.acquire()
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield lock.is_locked
    finally:
        lock.release()
