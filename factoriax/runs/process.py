"""What each of our commands sets up for its process."""

import contextlib
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
from tqdm import tqdm

from factoriax.errors import InputError


class RunError(RuntimeError):
    """A run that cannot go on, for a reason that its message gives."""


@contextlib.contextmanager
def short_errors() -> Iterator[None]:
    """Ends the process with the bare message of an error that a user can act on."""
    try:
        yield
    except (InputError, RunError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def use_compile_cache() -> None:
    """Keeps compiled programs in the user's cache folder, unless JAX has been given another."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(home / "factoriax" / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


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
