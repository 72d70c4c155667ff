"""Checkpoints: named arrays and a few notes, kept by Orbax under their number of steps.

Orbax writes each as a draft in the run's folder. It takes its number by a rename once it is whole
and on the disk, so a kill at any moment leaves only good checkpoints under numbers.
"""

import contextlib
import dataclasses
import errno
import json
import logging
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import jax
import numpy as np

from factoriax.common.compiling import refuse_stale_fork
from factoriax.common.output_files import sync_file
from factoriax.errors import InputError
from factoriax.trainer.host.background import in_background, result_of, wait_for
from factoriax.trainer.host.hardware import free_host_memory
from factoriax.trainer.host.process import RunError, say
from factoriax.trainer.storage import migrations

if TYPE_CHECKING:
    import orbax.checkpoint as ocp

FORMAT_VERSION = 2
# The most memory that a save takes, in multiples of its arrays: those, as much again for chunks
# that do not compress, and the buffers of reading them back.
MEMORY_FACTOR = 2.5
_CHUNK_BYTES = 2**22  # by default a whole array is one chunk, which is copied as it is compressed
T = TypeVar("T")
_MISFIT = "The checkpoint does not fit these settings"
_LISTED = 4  # of the arrays that do not fit: a changed layer changes those that read it too
_METADATA_BYTES = 2**16
_TIMEOUT_SECONDS = 24 * 3600  # Orbax's own ten minutes are too few for a large state on a slow disk
_DRAFT, _RETIRED = "draft", "retired"
_UNFINISHED = re.compile(rf"({_DRAFT}|{_RETIRED})_\d+|.*\.orbax-checkpoint-tmp.*")
_PLAIN = re.compile(r"(?!.*\.__lock)[\w ./:=,+@~()-]+")  # TensorStore keeps that ending for itself
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_OF_THE_SYSTEM = (OSError, MemoryError, ImportError)
_MISSING = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


class MisfitError(InputError):
    """A checkpoint's arrays are not those that the settings need."""


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A run's state after so many steps.

    Attributes:
        env_steps: The steps that each member had taken.
        arrays: The arrays by their paths, as `named` gives them.
        notes: Plain data, such as the vocabulary and the seconds spent.
    """

    env_steps: int
    arrays: dict[str, np.ndarray]
    notes: dict[str, Any]

    def read(self, name: str, like: T) -> T:
        """Return the tree that `named` stored under this name.

        Raises:
            MisfitError: Unless it has the structure, shapes and types of `like`.
        """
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


def _described(array: Any) -> str:
    return "nothing" if array is None else f"{array.dtype}{list(array.shape)}"


def named(**trees: Any) -> dict[str, np.ndarray]:
    """Return the arrays of some trees by their paths, but for empty ones, which Orbax refuses.

    An array on a device, or a read-only view of one, is copied, since the next update may reuse its
    buffer while the checkpoint is being written.
    """
    return {
        _key(name, path): np.require(leaf, requirements=["WRITEABLE"])
        for name, tree in trees.items()
        for path, leaf in jax.tree.leaves_with_path(tree)
        if np.size(leaf)
    }


def _key(name: str, path: Any) -> str:
    return f"{name}-{jax.tree_util.keystr(path, simple=True, separator='-')}".replace("/", "-")


def _bytes_of(array: np.ndarray) -> memoryview:
    """Return what `tobytes` gives, without its copy."""
    return array.ravel().view(np.uint8).data


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    total = 0
    for key in sorted(arrays):
        total = zlib.crc32(_bytes_of(arrays[key]), zlib.crc32(key.encode(), total))
    return total


def _size(arrays: dict[str, np.ndarray]) -> int:
    return sum(array.nbytes for array in arrays.values())


def _reason(error: BaseException) -> str:
    """Return, on one line, the message of the error that first caused this one."""
    if error.__cause__ is not None:
        return _reason(error.__cause__)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full"
    text = getattr(error, "strerror", None) or str(error)
    return " ".join(text.split()).rstrip(".") or type(error).__name__


@contextlib.contextmanager
def _plain_path(folder: Path) -> Iterator[Path]:
    """Give a path to the folder that Orbax can take: its own, or a link if it has odd characters.

    Orbax reads a path as a glob pattern, so it loses the arrays under a name such as `exp[1]`.
    """
    if _PLAIN.fullmatch((folder := folder.resolve()).as_posix()):
        yield folder
        return
    with tempfile.TemporaryDirectory() as links:
        (link := Path(links, "checkpoints")).symlink_to(folder, target_is_directory=True)
        yield link


@contextlib.contextmanager
def _quiet_orbax() -> Iterator[None]:
    """Drop Orbax's logs, which tell of every step and of each error that we put into words."""

    def drop(_: logging.LogRecord) -> bool:
        return False

    logging.getLogger("absl").addFilter(drop)
    try:
        yield
    finally:
        logging.getLogger("absl").removeFilter(drop)


def _this_process_alone() -> "ocp.options.MultiprocessingOptions":
    """The first process saves whole arrays, and every process loads them for itself."""
    import orbax.checkpoint as ocp  # slow to import, and not needed before the first update

    process = jax.process_index()
    return ocp.options.MultiprocessingOptions(process, {process}, f"process{process}")


def _array_handler() -> "ocp.PyTreeCheckpointHandler":
    """Return Orbax's handler for a dict of NumPy arrays."""
    import orbax.checkpoint as ocp

    class InTurn(ocp.type_handlers.NumpyHandler):
        async def deserialize(self, infos: Any, args: Any = None) -> list[np.ndarray]:
            """Read one array at a time, so that a damaged one leaves no other read unfinished."""
            read = super().deserialize
            return [(await read([info], [arg]))[0] for info, arg in zip(infos, args, strict=True)]

    # Our arrays are copies already, and a second copy would not fit in `MEMORY_FACTOR`.
    numpy = np.ndarray, InTurn(deepcopy_host_arrays=False)
    return ocp.PyTreeCheckpointHandler(
        multiprocessing_options=_this_process_alone(),
        type_handler_registry=ocp.type_handlers.create_type_handler_registry(numpy),
    )


def _manager_of_drafts(folder: Path) -> "ocp.CheckpointManager":
    """Return a manager that saves in the background, under the name `draft_STEP`."""
    import orbax.checkpoint as ocp

    alone = _this_process_alone()
    options = ocp.CheckpointManagerOptions(
        step_prefix=_DRAFT,
        create=False,
        multiprocessing_options=alone,
        # If making a folder failed in the background, the writers would wait until the timeout.
        async_options=ocp.AsyncOptions(_TIMEOUT_SECONDS, create_directories_asynchronously=False),
    )
    handlers = ocp.handlers.create_default_handler_registry(
        arrays=_array_handler(), notes=ocp.JsonCheckpointHandler(multiprocessing_options=alone)
    )
    return ocp.CheckpointManager(folder, options=options, handler_registry=handlers)


class Saver:
    """Saves a run's checkpoints, one at a time, while the run goes on.

    Use it as a context manager: leaving the block waits for the last checkpoint.

    Args:
        folder: The run's folder of checkpoints.
        keep: How many of the newest checkpoints stay.
        spare_bytes: The host's memory that the run needs for its other work. With less than that
            to spare beside a save, `save` waits until the checkpoint is on the disk.
    """

    def __init__(self, folder: Path, keep: int, spare_bytes: int = 0) -> None:
        self._folder, self._keep, self._spare_bytes = folder, keep, spare_bytes
        self._saving: Future[None] | None = None
        self._has_read_back = False

    def __enter__(self) -> "Saver":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.wait()
        elif self._saving is not None:
            wait_for(self._saving)  # the error that is on its way matters more than this one's

    def save(self, checkpoint: Checkpoint) -> None:
        """Start to save a checkpoint, once the one before is on the disk.

        The checkpoint's `arrays` are taken over: nothing may write to them, and the dict is
        emptied. The first checkpoint is read back, to show that this machine can resume from it.

        Raises:
            RunError: If the checkpoint before this one could not be saved.
        """
        self.wait()
        needed = (MEMORY_FACTOR - 1) * _size(checkpoint.arrays) + self._spare_bytes
        is_crowded = needed > free_host_memory()
        read_back, self._has_read_back = not self._has_read_back, True
        self._saving = in_background(save, self._folder, checkpoint, self._keep, read_back)
        if is_crowded:
            self.wait()

    def check(self) -> None:
        """Raise the `RunError` of a save that has failed, without waiting for one that has not."""
        if self._saving is not None and self._saving.done():
            self.wait()

    def wait(self) -> None:
        """Wait until the last checkpoint is on the disk, or raise a `RunError` if it cannot be."""
        saving, self._saving = self._saving, None  # so that Ctrl-C ends the wait for good
        if saving is not None:
            result_of(saving)


def save(folder: Path, checkpoint: Checkpoint, keep: int, read_back: bool = False) -> None:
    """Save a checkpoint, and return once it is on the disk. Older ones are removed only then.

    Args:
        folder: The run's folder of checkpoints.
        checkpoint: What to save. Its `arrays` are emptied once written, to free their memory.
        keep: How many of the newest checkpoints stay.
        read_back: Whether to load it again before it takes its number.

    Raises:
        RunError: If it cannot be saved. The earlier checkpoints are as they were.
    """
    step = checkpoint.env_steps
    draft = folder / f"{_DRAFT}_{step}"
    try:
        folder.mkdir(exist_ok=True)
        _remove_unfinished(folder)
        _write(draft, checkpoint)
        if read_back and _load(draft, step) is None:
            raise RunError("it does not read back as it was written")
        if step in steps_in(folder):
            _retire(folder, step)
        draft.rename(folder / str(step))
        for old in steps_in(folder)[keep:]:
            _retire(folder, old)
        _remove_unfinished(folder)
    except Exception as error:  # Orbax and its storage layer raise many types
        raise RunError(
            f"Cannot save a checkpoint in {folder}: {_reason(error)}. "
            "Earlier checkpoints are untouched."
        ) from None


def _write(draft: Path, checkpoint: Checkpoint) -> None:
    import orbax.checkpoint as ocp

    arrays, size = checkpoint.arrays, _size(checkpoint.arrays)
    notes = {"version": FORMAT_VERSION, **checkpoint.notes, "checksum": _checksum(arrays)}
    chunked = dict.fromkeys(arrays, ocp.SaveArgs(chunk_byte_size=_CHUNK_BYTES))
    parts = ocp.args.Composite(
        arrays=ocp.args.PyTreeSave(arrays, chunked), notes=ocp.args.JsonSave(notes)
    )
    _require_room(draft.parent, size)
    try:
        with (
            _plain_path(draft.parent) as folder,
            _quiet_orbax(),
            _manager_of_drafts(folder) as manager,
        ):
            manager.save(checkpoint.env_steps, args=parts, force=True)
    except Exception:
        _require_room(draft.parent, size)  # the disk may have filled meanwhile
        raise
    arrays.clear()
    for file in _files_in(draft):
        sync_file(file)


def _require_room(folder: Path, size: int) -> None:
    """Raise the system's own error unless the folder has room for arrays of so many bytes.

    Orbax would raise a `ValueError` that does not say why, with a traceback for each array.
    """
    size += _METADATA_BYTES
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            os.posix_fallocate(file.fileno(), 0, size)  # it writes nothing, and heeds quotas
        except (AttributeError, OSError) as error:  # not every system or file system has it
            if getattr(error, "errno", None) in _NO_ROOM:
                raise
            if shutil.disk_usage(folder).free < size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None


def _files_in(folder: Path) -> Iterator[Path]:
    """Yield every file under the folder. Unlike `rglob`, it hides no error of the system's."""
    for path in folder.iterdir():
        yield from _files_in(path) if path.is_dir() else [path]


def _retire(folder: Path, step: int) -> None:
    """Rename a checkpoint before it is removed, so that a kill leaves no half under a number."""
    (folder / str(step)).rename(folder / f"{_RETIRED}_{step}")


def _remove_unfinished(folder: Path) -> None:
    """Remove retired checkpoints, and the drafts that a kill or a failure has left."""
    for path in list(folder.iterdir()):
        if _UNFINISHED.fullmatch(path.name):
            shutil.rmtree(path)


def steps_in(folder: Path) -> list[int]:
    """Return the steps of the checkpoints in a folder, newest first."""
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    return sorted((int(n) for n in names if re.fullmatch("0|[1-9][0-9]*", n)), reverse=True)


def load_newest(folder: Path) -> Checkpoint | None:
    """Return the newest checkpoint that is whole, or None if none was ever saved.

    Raises:
        InputError: If every checkpoint is damaged, or the newest is of a newer format.
        RunError: If the system cannot read one.
    """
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
    """Return the checkpoint in a folder, or None if it is damaged.

    Orbax raises the same errors for a damaged file as for a disk that fails. So a checkpoint counts
    as damaged only if it fails twice, and the system can read every one of its files.

    Raises:
        InputError: If it is of a newer format.
        RunError: If the system fails, which says nothing about the checkpoint's contents.
    """
    try:
        if checkpoint := _restore(path, step):
            return checkpoint
        for file in _files_in(path):
            with contextlib.suppress(*_MISSING), file.open("rb") as contents:
                while contents.read(_CHUNK_BYTES):
                    pass
        return _restore(path, step)
    except _MISSING:
        return None
    except _OF_THE_SYSTEM as error:
        raise RunError(f"Cannot read {path}: {_reason(error)}. Nothing was changed.") from None


def _restore(path: Path, step: int) -> Checkpoint | None:
    """Try once to read a checkpoint. Return None if it fails for no clear fault of the system."""
    import orbax.checkpoint as ocp

    try:
        notes = json.loads((path / "notes" / "metadata").read_bytes())
        if notes["version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {notes['version']}: it needs a newer release.")
        with _plain_path(path.parent) as folder, _quiet_orbax():
            reader = ocp.Checkpointer(
                _array_handler(), multiprocessing_options=_this_process_alone()
            )
            with reader:
                arrays = reader.restore(folder / path.name / "arrays")
        whole = notes["checksum"] == _checksum(arrays) and {"vocabulary", "seconds"} <= notes.keys()
    except InputError:
        raise
    except Exception as error:  # damage shows as an error of any type
        for cause in (error, error.__cause__):
            if isinstance(cause, _OF_THE_SYSTEM) and not isinstance(cause, _MISSING):
                raise cause from None
        return None
    return Checkpoint(step, arrays, notes) if whole else None


def set_aside_newer(folder: Path, env_steps: int) -> None:
    """Move damaged checkpoints out of the way of those that will take their numbers."""
    for step in steps_in(folder):
        if step > env_steps:
            aside = folder.with_name("damaged-checkpoints")
            aside.mkdir(exist_ok=True)
            (folder / str(step)).rename(aside / f"{step}-{len(list(aside.iterdir()))}")
