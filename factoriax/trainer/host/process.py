"""What each of our commands sets up for its process."""

import contextlib
import logging
import shlex
import subprocess
import sys
import warnings
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
from jax.experimental.compilation_cache import compilation_cache
from tqdm import tqdm

from factoriax.common.compiling import cache_folder
from factoriax.common.forks import refuse_stale_fork
from factoriax.errors import InputError
from factoriax.trainer.caching.store import prune


class RunError(RuntimeError):
    """A run that cannot go on, for a reason that its message gives."""


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    """Ends the process with the bare message of an error that a user can act on."""
    logging.raiseExceptions = False  # or a full disk prints a traceback for each line of W&B's log
    try:
        yield
    except (InputError, RunError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


@contextlib.contextmanager
def saving(path: Path) -> Iterator[None]:
    """Names the file in an error, as the system's error from a write does not."""
    try:
        yield
    except OSError as error:
        raise RunError(f"Cannot save {path}: {error.strerror or error}.") from None


def use_compile_cache() -> None:
    """Keeps compiled programs in the user's cache folder, unless JAX has been given another.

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
    """A kill or a full disk leaves half an entry, which JAX would warn of and never replace.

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
    """Training and evaluation are 32-bit, so a checkpoint means the same in every process."""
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
    """A line to paste into this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def say(message: str) -> None:
    """A line for the user, above any progress bar, from the first process only."""
    if jax.process_index() == 0:
        tqdm.write(message, file=sys.stderr)
