"""Results and compiled programs on the disk, under a digest of all that shapes them.

Entries are pickles, as JAX's serialised programs are. So they are read only from a folder of
the user's own cache that nobody else may enter, and never from a run's folder.
"""

import contextlib
import functools
import os
import pickle  # noqa: TID251
import platform
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import jax
from jax.experimental import serialize_executable

from factoriax.caching.description import digest
from factoriax.caching.sources import running_code
from factoriax.compiling import QUICK, cache_folder, quick_jit
from factoriax.engine.kernel.building import has_kernel

T = TypeVar("T")

MAX_BYTES = 2**30  # of each of the caches
_folder: Path | None = None
_in_memory: dict[Path, Any] = {}  # programs, for the later jobs of a sweep


@contextlib.contextmanager
def keeping() -> Iterator[None]:
    """Use the store. Only our commands do: a caller in Python may have patched anything."""
    global _folder
    before = _folder
    with contextlib.suppress(RuntimeError, OSError):  # no home, a read-only one, or another's
        (folder := cache_folder("programs")).chmod(0o700)
        if not hasattr(os, "getuid") or folder.stat().st_uid == os.getuid():
            prune(folder)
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
    found: T | None = _read(path := _path_for(parts))
    return _written(path, function(*arguments)) if found is None else found


def staged(
    jitted: Any, arguments: Sequence[Any], options: Mapping[str, Any], devices: Any, by: Any
) -> Callable[[], Any]:
    """Return a call that gives the compiled program, and which needs little of Python's time.

    `by` is all that the function reads but its arguments, of which only the shapes count. Unless
    the store has that program, it is traced and lowered now.
    """
    devices = list(devices)
    kinds = [(device.id, device.device_kind, device.client.platform_version) for device in devices]
    if path := _path_for((by, jax.tree.map(_shape_of, arguments), options, kinds)):
        path = path.with_suffix(".kernel" if has_kernel() else ".twin")

    def compiled(lowered: Any) -> Any:
        program = lowered.compile(dict(options))
        if path:
            _in_memory[path] = program
            with contextlib.suppress(Exception):  # JAX cannot serialise every program
                _written(path, serialize_executable.serialize(program))
        return program

    def loaded(path: Path, entry: Any) -> Any:
        with contextlib.suppress(Exception):  # the store is only ever a short cut
            load = serialize_executable.deserialize_and_load
            return _in_memory.setdefault(path, load(*entry, devices[0].client, devices))
        return compiled(jitted.lower(*arguments))

    if path and (program := _in_memory.get(path)):
        return lambda: program
    if path and (entry := _read(path)):
        return functools.partial(loaded, path, entry)
    return functools.partial(compiled, jitted.lower(*arguments))


def quick_program(function: Callable[..., T], static: Any, *arguments: Any) -> Callable[..., T]:
    """Return `quick_jit` of the function, given its first argument, for others like these."""
    if _path_for((function, static)) is None:
        return functools.partial(quick_jit(function, static_argnums=0), static)
    jitted, device = jax.jit(functools.partial(function, static)), jax.local_devices()[:1]
    program: Callable[..., T] = staged(jitted, arguments, QUICK, device, (function, static))()
    return program


def _shape_of(leaf: Any) -> jax.ShapeDtypeStruct:
    like = leaf if isinstance(leaf, jax.ShapeDtypeStruct) else jax.typeof(leaf)
    return jax.ShapeDtypeStruct(like.shape, like.dtype, weak_type=like.weak_type)


class _ForeignError(Exception):
    """A part is a user's own."""


def _refuse(part: Any) -> NoReturn:
    raise _ForeignError(part)


def _path_for(parts: Any) -> Path | None:
    """Several processes keep nothing, since GPU hosts hang when only some of them compile."""
    if _folder is None or jax.distributed.is_initialized() or (code := running_code()) is None:
        return None
    settings = {name: value for name, value in jax.config.values.items() if "cache" not in name}
    around = repr((code, _processor(), os.environ.get("XLA_FLAGS"), sorted(settings.items())))
    try:
        return _folder / digest((parts, around), _refuse)
    except _ForeignError as e:
        if os.environ.get("DBG"): print("FOREIGN", repr(e)[:200])
        return None


@functools.cache
def _processor() -> list[str]:
    """Its model and its instructions. Where Linux does not list them, the machine's name."""
    with contextlib.suppress(OSError):
        first = Path("/proc/cpuinfo").read_text("utf-8").partition("\n\n")[0]
        if lines := re.findall(r"^(?:model name|flags|Features|CPU part)\b.*", first, re.MULTILINE):
            return lines
    return [platform.machine(), platform.node()]


def _read(path: Path | None) -> Any:
    """Return None for an entry that is missing or damaged, which zlib's checksum shows."""
    if path is not None:
        with contextlib.suppress(OSError, zlib.error):
            value = pickle.loads(zlib.decompress(path.read_bytes()))  # noqa: S301
            path.touch()
            return value
    return None


def _written(path: Path | None, value: T) -> T:
    """A full disk, a value with no pickle or an edit to the code meanwhile keeps nothing."""
    if path is not None and running_code() is not None:
        with (
            contextlib.suppress(OSError, pickle.PicklingError, AttributeError, TypeError),
            tempfile.TemporaryDirectory(dir=path.parent) as scratch,
        ):
            (draft := Path(scratch, "entry")).write_bytes(zlib.compress(pickle.dumps(value), 1))
            draft.replace(path)
    return value
