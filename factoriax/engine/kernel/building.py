"""Compiling the kernel on first use, against jaxlib's own header, into the user's cache."""

import contextlib
import ctypes
import functools
import hashlib
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

import jax

from factoriax.compiling import cache_folder
from factoriax.engine.kernel.header import constants_header
from factoriax.errors import InputError

TARGET = "factoriax_kernel"
SOURCES = Path(__file__).parent
# JAX's integers wrap round too. Nothing is tuned to this processor: hosts may share the cache.
FLAGS = ("-std=c11", "-O2", "-ftree-vectorize", "-fwrapv", "-Wall", "-Wextra")
_loading = threading.Lock()


def compile_c(source: Path, output: Path, flags: Sequence[str]) -> None:
    """With the compiler in `CC`, or else `cc`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "constants.h").write_text(constants_header(), "utf-8")
        includes = [f"-I{folder}", f"-I{SOURCES}", "-isystem", jax.ffi.include_dir()]
        compiler = shlex.split(os.environ.get("CC") or "cc")
        command = [*compiler, *FLAGS, *flags, *includes, str(source), "-o", str(output)]
        subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _library_in(folder: Path, source: Path) -> ctypes.CDLL:
    """Its name holds a digest of what it was built from, and one of itself, which shows damage."""
    ours = sorted({*SOURCES.glob("*.[ch]"), *source.parent.glob("*.[ch]")})
    files = [*ours, Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h")]
    system = repr((FLAGS, sys.platform, platform.machine(), platform.libc_ver()))
    key = _digest(*map(Path.read_bytes, files), constants_header().encode(), system.encode())
    for path in folder.glob(f"{key}-*.so"):
        if path.stem == f"{key}-{_digest(path.read_bytes())}":
            return ctypes.CDLL(str(path))
    # Processes that start at once each build their own, and a rename is whole or not at all.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        compile_c(source, draft := Path(scratch, "kernel.so"), ["-shared", "-fPIC"])
        path = draft.replace(folder / f"{key}-{_digest(draft.read_bytes())}.so")
    return ctypes.CDLL(str(path))


def library_of(source: Path) -> ctypes.CDLL:
    """Of a C file, which may include the headers beside it and the kernel's."""
    with contextlib.suppress(RuntimeError, OSError):  # no home, or a read-only one
        return _library_in(cache_folder("kernel"), source)
    with tempfile.TemporaryDirectory() as scratch:
        return _library_in(Path(scratch), source)


@functools.cache
def _registered() -> bool:
    if (choice := os.environ.get("FACTORIAX_KERNEL") or "on") not in ("on", "off"):
        raise InputError(f"FACTORIAX_KERNEL must be on or off, not {choice!r}.")
    if choice == "off":
        return False
    try:
        handler = getattr(library_of(SOURCES / "kernel.c"), TARGET)
    except (OSError, subprocess.CalledProcessError) as error:
        said = re.findall(r".*error.*", getattr(error, "stderr", "")) or [str(error)]
        print(
            f"Note: the rules run in JAX, which is slower on a CPU, since the native kernel cannot "
            f"be built ({said[0]}). Install gcc or clang, or name a C "
            "compiler in CC. FACTORIAX_KERNEL=off hides this note.",
            file=sys.stderr,
        )
        return False
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handler), platform="cpu")
    return True


def has_kernel() -> bool:
    """Whether this process runs the kernel on a CPU. The first call builds or loads it."""
    with _loading:
        return _registered()
