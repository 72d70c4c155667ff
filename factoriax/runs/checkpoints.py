"""Checkpoints: named arrays and a few notes, kept by Orbax under their number of steps."""

import contextlib
import dataclasses
import logging
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from factoriax.errors import InputError
from factoriax.runs.process import RunError, say

FORMAT_VERSION = 1
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    env_steps: int
    arrays: dict[str, np.ndarray]
    notes: dict[str, Any]

    def read(self, name: str, like: T) -> T:
        """The tree that `named` stored, which must have the shapes and types of `like`."""

        def fetch(path: Any, wanted: Any) -> np.ndarray:
            key = _key(name, path)
            found = self.arrays.get(key) if wanted.size else np.zeros(wanted.shape, wanted.dtype)
            if found is None or (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
                has = "nothing" if found is None else f"{found.dtype}{list(found.shape)}"
                raise InputError(
                    f"The checkpoint does not fit these settings: it has {has} for {key}, "
                    f"where they need {wanted.dtype}{list(wanted.shape)}."
                )
            return found

        tree: T = jax.tree.map_with_path(fetch, like)
        return tree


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


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    total = 0
    for key in sorted(arrays):
        total = zlib.crc32(arrays[key].tobytes(), zlib.crc32(key.encode(), total))
    return total


@contextlib.contextmanager
def _orbax(folder: Path, **options: Any) -> Iterator[tuple[Any, Any]]:
    """A manager that this process uses alone, and whose logs give way to our messages."""
    import orbax.checkpoint as ocp  # slow to import, and not needed before the first update

    process = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(process, {process}, f"process{process}")
    settings = ocp.CheckpointManagerOptions(
        create=False, enable_async_checkpointing=False, multiprocessing_options=alone, **options
    )
    logging.disable(logging.ERROR)
    try:
        with ocp.CheckpointManager(folder.resolve(), options=settings) as manager:
            yield manager, ocp.args
    finally:
        logging.disable(logging.NOTSET)


def save(folder: Path, checkpoint: Checkpoint, keep: int) -> None:
    """Returns once it is on the disk. Older checkpoints are removed only then."""
    notes = checkpoint.notes | {"version": FORMAT_VERSION, "checksum": _checksum(checkpoint.arrays)}
    try:
        folder.mkdir(exist_ok=True)
        for unfinished in folder.glob("*.orbax-checkpoint-tmp*"):
            shutil.rmtree(unfinished)
        with _orbax(folder, max_to_keep=keep) as (manager, args):
            parts = args.Composite(
                arrays=args.StandardSave(checkpoint.arrays), notes=args.JsonSave(notes)
            )
            manager.save(checkpoint.env_steps, args=parts, force=True)
    except Exception as error:  # Orbax and its storage layer raise many types
        full = "No space left" in str(error) or "quota" in str(error)
        cause = "the disk is full" if full else str(error).splitlines()[0][:200]
        raise RunError(
            f"Cannot save a checkpoint in {folder}: {cause}. Earlier checkpoints are untouched."
        ) from None


def steps_in(folder: Path) -> list[int]:
    """Newest first."""
    return sorted((int(p.name) for p in folder.glob("*") if p.name.isdecimal()), reverse=True)


def load_newest(folder: Path) -> Checkpoint | None:
    """The newest checkpoint that is whole, or None if none was ever saved."""
    steps = steps_in(folder)
    for step in steps:
        checkpoint = _load(folder, step)
        if checkpoint is not None:
            return checkpoint
        say(f"Warning: the checkpoint {folder / str(step)} is damaged, and is passed over.")
    if steps:
        raise InputError(f"Every checkpoint in {folder} is damaged.")
    return None


def _load(folder: Path, step: int) -> Checkpoint | None:
    try:
        with _orbax(folder, max_to_keep=None) as (manager, args):
            parts = args.Composite(arrays=args.StandardRestore(), notes=args.JsonRestore())
            found = manager.restore(step, args=parts)
        arrays = {key: np.asarray(array) for key, array in found.arrays.items()}
        version, whole = found.notes["version"], found.notes["checksum"] == _checksum(arrays)
    except Exception:  # damage shows as an error of any type
        return None
    if version != FORMAT_VERSION:
        raise InputError(f"{folder / str(step)} has format {version}: it needs a newer release.")
    return Checkpoint(step, arrays, found.notes) if whole else None


def set_aside_newer(folder: Path, env_steps: int) -> None:
    """Moves damaged checkpoints out of the way of those that will take their numbers."""
    for step in steps_in(folder):
        if step > env_steps:
            aside = folder.with_name("damaged-checkpoints")
            aside.mkdir(exist_ok=True)
            (folder / str(step)).rename(aside / f"{step}-{len(list(aside.iterdir()))}")
