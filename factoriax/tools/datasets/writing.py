"""Writing episodes to Minari's folder as they come. A dataset appears only once it is whole."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import minari
import numpy as np
from gymnasium.envs.registration import EnvSpec
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import parse_dataset_id
from minari.dataset.minari_storage import MinariStorage
from minari.namespace import create_namespace, list_local_namespaces
from minari.storage import get_dataset_path

from factoriax.errors import InputError
from factoriax.tools.datasets.drafts import new_draft
from factoriax.trainer.host.process import RunError, saving

_BYTES_PER_BATCH = 2**22
_BYTES_PER_ARRAY = 2**13  # HDF5's own records take about half of this


def place_of(name: str) -> Path:
    """Return the folder of a new dataset, or refuse its name."""
    try:
        parse_dataset_id(name)
    except (ValueError, TypeError):
        raise InputError(
            f"--out takes a Minari name, such as mine/put_near-v0, and not {name!r}. "
            "MINARI_DATASETS_PATH chooses the folder."
        ) from None
    if (path := Path(get_dataset_path(name))).exists():
        raise InputError(f"The dataset {name} exists, in {path}. Choose another version.")
    return path


def write(name: str, spec: EnvSpec, episodes: Iterable[EpisodeBuffer], source: str) -> int:
    """Return the number of steps. `source` says who played."""
    place = place_of(name)
    with saving(place), new_draft(Path(get_dataset_path())) as draft:
        storage = MinariStorage.new(draft / "data", env_spec=spec, jpeg_encoding=False)
        about = {"dataset_id": name, "minari_version": minari.__version__, "algorithm_name": source}
        storage.update_metadata(about)
        for batch, size in _batches(episodes):
            _require_room(draft, size)
            with _failing_safely(draft, place):
                storage.update_episodes(batch)
        steps = int(storage.total_steps)
        if (namespace := parse_dataset_id(name)[0]) and namespace not in list_local_namespaces():
            create_namespace(namespace)
        draft.rename(place_of(name))
    return steps


def _batches(episodes: Iterable[EpisodeBuffer]) -> Iterator[tuple[list[EpisodeBuffer], int]]:
    """Yield a few episodes at a time, with a bound on the bytes that they add to the file."""
    batch, size = [], 0
    for episode in episodes:
        batch.append(episode)
        arrays = map(np.asarray, jax.tree.leaves(vars(episode)))
        size += sum(2 * array.nbytes + _BYTES_PER_ARRAY for array in arrays)  # chunks are padded
        if size >= _BYTES_PER_BATCH:
            yield batch, size
            batch, size = [], 0
    if batch:
        yield batch, size


def _require_room(draft: Path, size: int) -> None:
    """Raise the system's error if the dataset cannot grow by so much, before HDF5 finds out."""
    with tempfile.TemporaryFile(dir=draft) as probe:
        probe.seek(max(path.stat().st_size for path in draft.glob("data/*")))
        probe.write(bytes(size))


@contextlib.contextmanager
def _failing_safely(draft: Path, place: Path) -> Iterator[None]:
    """Give a short error for a write that fails in HDF5.

    h5py ignores one that fails as it frees an object, and then crashes as it closes the file. No
    exception can leave from there, so the process ends on the spot.
    """

    def message(error: BaseException | None) -> str:
        code = re.search(r"errno = (\d+)", str(error))
        return f"Cannot save {place}: {os.strerror(int(code[1])) if code else error}."

    def on_ignored(ignored: Any) -> None:
        if "h5py" in f"{ignored.object} {ignored.err_msg}" and "errno" in str(ignored.exc_value):
            shutil.rmtree(draft.parent, ignore_errors=True)
            print(f"Error: {message(ignored.exc_value)}", file=sys.stderr, flush=True)
            os._exit(1)
        hooks[0](ignored)

    hooks = sys.unraisablehook, sys.excepthook  # h5py prints the traceback through the second
    sys.unraisablehook, sys.excepthook = on_ignored, lambda *_: None
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:  # h5py's type depends on the call
        raise RunError(message(error)) from None
    finally:
        sys.unraisablehook, sys.excepthook = hooks
