"""Writing episodes to Minari's folder as they come. A dataset appears only once it is whole."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import minari
from gymnasium.envs.registration import EnvSpec
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import parse_dataset_id
from minari.dataset.minari_storage import MinariStorage
from minari.namespace import create_namespace, list_local_namespaces
from minari.storage import get_dataset_path

from factoriax.errors import InputError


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
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=get_dataset_path()) as scratch:
        (draft := Path(scratch, "dataset")).mkdir()
        storage = MinariStorage.new(draft / "data", env_spec=spec, jpeg_encoding=False)
        about = {"dataset_id": name, "minari_version": minari.__version__, "algorithm_name": source}
        storage.update_metadata(about | {"requirements": ["factoriax-train"]})
        storage.update_episodes(episodes)
        steps = int(storage.total_steps)
        if (namespace := parse_dataset_id(name)[0]) and namespace not in list_local_namespaces():
            create_namespace(namespace)
        draft.rename(place_of(name))
    return steps
