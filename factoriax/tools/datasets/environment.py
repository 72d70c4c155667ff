"""The environment of a dataset, as the Gymnasium spec from which Minari recovers it."""

import dataclasses
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec
from minari import MinariDataset

from factoriax.errors import InputError
from factoriax.game.env.adapters.gymnasium import GymnasiumEnv, ShareTimeLimit
from factoriax.trainer.building.environments import build_env
from factoriax.trainer.building.levels import level_files, with_level_files
from factoriax.trainer.config.schema import Config, as_data, parse_config
from factoriax.trainer.plugins import with_public_targets
from factoriax.trainer.storage.trust import remember, require_trust

VERSION = 1  # of the spec's arguments. Stored datasets also name `recovered`, which must not move.
_PUBLIC = "factoriax.datasets.environment"  # a dataset stores this path
_ENTRY_POINT = f"{_PUBLIC}:recovered"
_SECTIONS = ("level", "reward", "observation", "wrappers", "skills")
_OF_THE_AGENT = ("gamma", "bootstrap_time_limit")  # which shaped rewards follow


def spec_of(config: Config) -> EnvSpec:
    """Return a spec that holds all of one level's settings, and the text of its file."""
    data, text = as_data(config), None
    settings = {key: data[key] for key in _SECTIONS}
    settings["agent"] = {key: config.agent[key] for key in _OF_THE_AGENT}
    for path in level_files(config.level):
        settings["level"]["path"], text = path.name, path.read_bytes().decode("latin-1")
    remember(parse_config(settings))  # whoever collects a dataset has run its plug-ins
    return EnvSpec(
        "factoriax/dataset-v0",
        _ENTRY_POINT,
        kwargs={"version": VERSION, "settings": settings, "level_file": text},
        additional_wrappers=(ShareTimeLimit.wrapper_spec(),),
    )


def trust_dataset(dataset: MinariDataset) -> None:
    """Let `dataset.recover_environment()` call the plug-ins that its settings name, from now on.

    A dataset may be anyone's, so one that names code which you have not trained with is refused.
    Call this once you have read that code and its arguments, which are in
    `dataset.env_spec.kwargs["settings"]`. It imports none of them, and notes your trust in
    `~/.local/state/factoriax/trusted`, where later processes find it.

    Args:
        dataset: A dataset that `factoriax collect` wrote, from `minari.load_dataset`.

    Raises:
        InputError: If another program wrote the dataset, or a newer release did.
    """
    spec = dataset.env_spec
    if spec is None or spec.entry_point != _ENTRY_POINT:
        raise InputError("This dataset's environment is not one that factoriax collect wrote.")
    remember(_config_of(spec.kwargs["version"], spec.kwargs["settings"]))


def _config_of(version: int, settings: Mapping[str, Any]) -> Config:
    if version > VERSION:
        raise InputError(f"This dataset has format {version}: it needs a newer release.")
    return parse_config(with_public_targets(settings, stored=True))


def recovered(
    version: int,
    settings: Mapping[str, Any],
    level_file: str | None,
    render_mode: str | None = None,
) -> GymnasiumEnv:
    """Build the Gymnasium environment in which a dataset's episodes were played.

    Minari calls this for `dataset.recover_environment()`, with the arguments that
    `factoriax collect` stored in the dataset's spec.

    Args:
        version: The format of the other arguments.
        settings: The `level`, `reward`, `observation`, `wrappers` and `skills` of the episodes,
            and under `agent` the discount that a shaped reward follows.
        level_file: The level's file, with a character for each of its bytes, or None for a level
            that has no file.
        render_mode: Gymnasium's render mode.

    Returns:
        One environment, with the dataset's observations, actions and rewards.

    Raises:
        InputError: If the settings name plug-ins that are not trusted (see `trust_dataset`), if
            the level's file is missing, or if the dataset needs a newer release.
    """
    # The spec gives every argument, so no argument can stand for the user's trust.
    config = _config_of(version, settings)
    require_trust(config, "This dataset", False, f"{_PUBLIC}.trust_dataset(dataset)")
    with tempfile.TemporaryDirectory() as folder:
        level = with_level_files(config.level, lambda path: str(Path(folder, Path(path).name)))
        for path in level_files(level):
            if level_file is None:
                raise InputError(f"This dataset lacks its level file, {path.name}.")
            path.write_bytes(level_file.encode("latin-1"))
        env, params = build_env(dataclasses.replace(config, level=level))
    game = GymnasiumEnv(env, render_mode)
    game.params = params
    return game


recovered.metadata = GymnasiumEnv.metadata  # type: ignore[attr-defined]  # `make` reads its modes
