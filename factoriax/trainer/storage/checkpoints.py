"""Checkpoints: named arrays and a few notes, kept by Orbax under their number of steps.

Orbax only ever sees a copy in a temporary folder. It reads a path as a glob pattern and as part of
a URL, and its errors do not tell a disk that fails from a file that is damaged.
"""

import contextlib
import dataclasses
import json
import logging
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from factoriax.common.compiling import refuse_stale_fork
from factoriax.errors import InputError
from factoriax.trainer.host.process import RunError, say
from factoriax.trainer.storage import migrations

FORMAT_VERSION = 2
# The most memory that a save takes, in multiples of its arrays: those, as much again for chunks
# that do not compress, and the buffers of reading them back.
MEMORY_FACTOR = 2.5
_CHUNK_BYTES = 2**22  # by default a whole array is one chunk, which is copied as it is compressed
T = TypeVar("T")
_MISFIT = "The checkpoint does not fit these settings"
_LISTED = 4  # of the arrays that do not fit: a changed layer changes those that read it too
_UNFINISHED = ".orbax-checkpoint-tmp"
_MISSING = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


class MisfitError(InputError):
    """A checkpoint's arrays are not those that the settings need."""


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    env_steps: int
    arrays: dict[str, np.ndarray]
    notes: dict[str, Any]

    def read(self, name: str, like: T) -> T:
        """The tree that `named` stored, which must have the shapes and types of `like`."""
        version = self.notes.get("version", FORMAT_VERSION)
        paths = jax.tree.leaves_with_path(migrations.named_as_in(version, like))
        wanted = {migrations.stored_key(version, _key(name, path)): leaf for path, leaf in paths}
        prefix = migrations.stored_key(version, f"{name}-")
        placed = {*wanted, *migrations.UNREAD}
        unused = [k for k in self.arrays if k.startswith(prefix) and k not in placed]
        leaves = [self._fetch(key, leaf) for key, leaf in wanted.items()]
        misfits = [
            f"{_described(found)} for {key}, where they need {_described(leaf)}"
            for (key, leaf), found in zip(wanted.items(), leaves, strict=True)
            if _described(found) != _described(leaf)
        ]
        misfits.sort(key=lambda text: "_head-" in text)  # ours only follow the user's layers
        if misfits:
            more = f"; and {len(misfits) - _LISTED} more" if len(misfits) > _LISTED else ""
            raise MisfitError(f"{_MISFIT}: it has {'; '.join(misfits[:_LISTED])}{more}.")
        if unused:
            raise MisfitError(f"{_MISFIT}: they have no place for {unused[0]}.")
        tree: T = jax.tree.unflatten(jax.tree.structure(like), leaves)
        return tree

    def _fetch(self, key: str, wanted: Any) -> np.ndarray | None:
        return self.arrays.get(key) if wanted.size else np.zeros(wanted.shape, wanted.dtype)


class _Lent(np.ndarray):
    """Orbax copies each array, lest it change during a save. Nothing runs during ours."""

    def __deepcopy__(self, memo: Any) -> Any:
        return self.view(np.ndarray)


def _described(array: Any) -> str:
    return "nothing" if array is None else f"{array.dtype}{list(array.shape)}"


def named(**trees: Any) -> dict[str, np.ndarray]:
    """The arrays of some trees, by their paths. Orbax cannot hold an empty one."""
    return {
        _key(name, path): np.asarray(leaf)
        for name, tree in trees.items()
        for path, leaf in jax.tree.leaves_with_path(tree)
        if np.size(leaf)
    }


def _key(name: str, path: Any) -> str:
    return f"{name}-{jax.tree_util.keystr(path, simple=True, separator='-')}".replace("/", "-")


def _bytes_of(array: np.ndarray) -> memoryview:
    """What `tobytes` gives, without its copy."""
    return array.ravel().view(np.uint8).data


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    total = 0
    for key in sorted(arrays):
        total = zlib.crc32(_bytes_of(arrays[key]), zlib.crc32(key.encode(), total))
    return total


@contextlib.contextmanager
def _orbax(folder: Path) -> Iterator[tuple[Any, Any]]:
    """A manager that this process uses alone, and whose logs give way to our messages."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        import orbax.checkpoint as ocp  # slow to import, and not needed before the first update

        process = jax.process_index()
        alone = ocp.options.MultiprocessingOptions(process, {process}, f"process{process}")
        settings = ocp.CheckpointManagerOptions(
            create=False, enable_async_checkpointing=False, multiprocessing_options=alone
        )
        with ocp.CheckpointManager(folder, options=settings) as manager:
            yield manager, ocp
    finally:
        logging.disable(disabled)


def _require_room(folder: str, arrays: dict[str, np.ndarray]) -> None:
    """Raises the system's error if the arrays do not fit. Orbax would add a traceback for each."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.writelines(map(_bytes_of, arrays.values()))


def _copy(source: Path, target: Path, sync: bool = False) -> None:
    """Unlike `shutil.copytree`, it raises the system's own error, and takes no permissions."""
    target.mkdir()
    for path in source.iterdir():
        if path.is_dir():
            _copy(path, target / path.name, sync)
            continue
        with path.open("rb") as original, (target / path.name).open("wb") as file:
            shutil.copyfileobj(original, file)
            if sync:
                file.flush()
                os.fsync(file.fileno())


def _causes(error: BaseException | None) -> list[BaseException]:
    return [] if error is None else [error, *_causes(error.__cause__)]


def _explain(error: BaseException) -> str:
    """The first cause in full, without the notes that TensorStore adds for its developers."""
    first = _causes(error)[-1]
    text = re.split(r" \[(?:source locations|tensorstore_spec)", str(first))[0]
    return " ".join(text.split()).rstrip(".") or type(first).__name__


def _write(scratch: Path, checkpoint: Checkpoint, notes: dict[str, Any]) -> None:
    with _orbax(scratch) as (manager, ocp):
        lent = {key: array.view(_Lent) for key, array in checkpoint.arrays.items()}
        chunked = dict.fromkeys(lent, ocp.SaveArgs(chunk_byte_size=_CHUNK_BYTES))
        parts = {"arrays": ocp.args.StandardSave(lent, chunked), "notes": ocp.args.JsonSave(notes)}
        manager.save(checkpoint.env_steps, args=ocp.args.Composite(**parts), force=True)
        lent.clear()  # Orbax's own cycles of references would keep them until the next collection


def save(folder: Path, checkpoint: Checkpoint, keep: int, read_back: bool = False) -> None:
    """Returns once it is on the disk. Older checkpoints are removed only then.

    To `read_back` empties the checkpoint's `arrays`, which makes room for those that are read.
    """
    notes = {
        "version": FORMAT_VERSION,
        **checkpoint.notes,
        "checksum": _checksum(checkpoint.arrays),
    }
    step = checkpoint.env_steps
    draft, place = folder / f"{step}{_UNFINISHED}", Path(tempfile.gettempdir())
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            _require_room(scratch, checkpoint.arrays)
            _write(Path(scratch), checkpoint, notes)
            place = folder
            folder.mkdir(exist_ok=True)
            for unfinished in [path for path in folder.iterdir() if _UNFINISHED in path.name]:
                shutil.rmtree(unfinished)
            _copy(Path(scratch, str(step)), draft, sync=True)
        if read_back:
            checkpoint.arrays.clear()
            if _load(draft, step) is None:
                raise RunError("it does not read back as it was written")
        replaced = [_retire(folder, step)] if step in steps_in(folder) else []
        draft.rename(folder / str(step))
        for old in replaced + [_retire(folder, old) for old in steps_in(folder)[keep:]]:
            shutil.rmtree(old)
    except Exception as error:  # Orbax and its storage layer raise many types
        code = re.search(r"(?:os_error_code='|\[Errno )(\d+)", str(_causes(error)[-1]))
        cause = os.strerror(int(code[1])) if code else _explain(error)
        cause = "the disk is full" if "No space left" in cause or "quota" in cause else cause
        raise RunError(
            f"Cannot save a checkpoint in {place}: {cause}. Earlier checkpoints are untouched."
        ) from None


def _retire(folder: Path, step: int) -> Path:
    """Renames a checkpoint, so that a kill cannot leave half of it under its number."""
    return (folder / str(step)).rename(folder / f"{step}{_UNFINISHED}-old")


def steps_in(folder: Path) -> list[int]:
    """Newest first."""
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    return sorted((int(n) for n in names if re.fullmatch("0|[1-9][0-9]*", n)), reverse=True)


def load_newest(folder: Path) -> Checkpoint | None:
    """The newest checkpoint that is whole, or None if none was ever saved."""
    refuse_stale_fork()
    steps = steps_in(folder)
    for step in steps:
        checkpoint = _load(folder / str(step), step)
        if checkpoint is not None:
            return checkpoint
        say(f"Warning: the checkpoint {folder / str(step)} is damaged, and is passed over.")
    if steps:
        raise InputError(f"Every checkpoint in {folder} is damaged.")
    return None


def _load(path: Path, step: int) -> Checkpoint | None:
    """None if it is damaged. A failure that says nothing about its contents is an error."""
    try:
        notes = json.loads((path / "notes" / "metadata").read_bytes())
        if notes["version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {notes['version']}: it needs a newer release.")
        with tempfile.TemporaryDirectory() as scratch:
            _copy(path, Path(scratch, str(step)))
            with _orbax(Path(scratch)) as (manager, ocp):
                parts = ocp.args.Composite(arrays=ocp.args.StandardRestore())
                found = manager.restore(step, args=parts)
        arrays = {key: np.asarray(array) for key, array in found.arrays.items()}
        whole = notes["checksum"] == _checksum(arrays) and {"vocabulary", "seconds"} <= notes.keys()
    except InputError:
        raise
    except Exception as error:  # damage shows as an error of any type
        if any(map(_is_the_systems, _causes(error))):
            raise RunError(f"Cannot read {path}: {_explain(error)}. Nothing was changed.") from None
        return None
    return Checkpoint(step, arrays, notes) if whole else None


def _is_the_systems(error: BaseException) -> bool:
    if isinstance(error, OSError | MemoryError | ImportError):
        return not isinstance(error, _MISSING)
    # TensorStore raises ValueError, with the system's error number in the text. 2 is ENOENT.
    return bool(re.search(r"os_error_code='(?!2')|RESOURCE_EXHAUSTED|UNAVAILABLE", str(error)))


def set_aside_newer(folder: Path, env_steps: int) -> None:
    """Moves damaged checkpoints out of the way of those that will take their numbers."""
    for step in steps_in(folder):
        if step > env_steps:
            aside = folder.with_name("damaged-checkpoints")
            aside.mkdir(exist_ok=True)
            (folder / str(step)).rename(aside / f"{step}-{len(list(aside.iterdir()))}")
