"""The environment of a dataset, as the Gymnasium spec from which Minari recovers it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from factoriax.building.environments import build_env
from factoriax.building.levels import level_files
from factoriax.config.schema import Config, as_data, parse_config
from factoriax.env.adapters.gymnasium import GymnasiumEnv, ShareTimeLimit
from factoriax.errors import InputError

VERSION = 1  # of the spec's arguments. Stored datasets also name `recovered`, which must not move.
_SECTIONS = ("level", "reward", "observation", "wrappers", "skills")
_OF_THE_AGENT = ("gamma", "bootstrap_time_limit")  # which shaped rewards follow


def spec_of(config: Config) -> EnvSpec:
    """Return a spec that holds all of one level's settings, and the text of its file."""
    data, text = as_data(config), None
    settings = {key: data[key] for key in _SECTIONS}
    settings["agent"] = {key: config.agent[key] for key in _OF_THE_AGENT}
    for path in level_files(config.level):
        settings["level"]["path"], text = path.name, path.read_bytes().decode("latin-1")
    return EnvSpec(
        "factoriax/dataset-v0",
        f"{__name__}:{recovered.__name__}",
        kwargs={"version": VERSION, "settings": settings, "level_file": text},
        additional_wrappers=(ShareTimeLimit.wrapper_spec(),),
    )


def recovered(
    version: int,
    settings: Mapping[str, Any],
    level_file: str | None,
    render_mode: str | None = None,
) -> GymnasiumEnv:
    """Return the environment of a spec. `level_file` has a character for each byte of the file."""
    if version > VERSION:
        raise InputError(f"This dataset has format {version}: it needs a newer release.")
    with tempfile.TemporaryDirectory() as folder:
        level = dict(settings["level"])
        if level_file is not None:
            (path := Path(folder, Path(level["path"]).name)).write_bytes(
                level_file.encode("latin-1")
            )
            level["path"] = str(path)
        env, params = build_env(parse_config({**settings, "level": level}))
    game = GymnasiumEnv(env, render_mode)
    game.params = params
    return game


recovered.metadata = GymnasiumEnv.metadata  # type: ignore[attr-defined]  # `make` reads its modes
