"""A recording on disk: an `.npz` of plain arrays, with a JSON header among them."""

import io
import json
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from factoriax.common.checks import whole_number
from factoriax.common.output_files import Kind, write_outputs
from factoriax.errors import InputError
from factoriax.game.engine.constants import (
    MAX_ACHIEVEMENTS,
    MAX_MAP_SIDE,
    NUM_ACTIONS,
    NUM_ITEMS,
    BlockType,
    Direction,
    Machine,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import Recipe
from factoriax.game.engine.snapshots import from_arrays, to_arrays
from factoriax.game.engine.tiles import SLOT_NAMES

VERSION = 3
MAX_BYTES = 2**28  # unpacked: some 30 million steps

_SERIES = {"actions": np.uint8, "rewards": np.float32, "scores": np.float32}
_START = "start_"
# The highest value of each array that indexes a table.
_HIGHEST: dict[str, int] = {
    "block": max(BlockType),
    "machine": max(Machine),
    "mission": max(Machine),
    "direction": max(Direction),
    "player_direction": max(Direction),
    "last_action": NUM_ACTIONS - 1,
    **{f"{slot}_item": NUM_ITEMS - 1 for slot in SLOT_NAMES},
}


def _settings(params: EnvParams) -> dict[str, Any]:
    """The arguments of `EnvParams.create`, with the recipes spelt out."""
    settings = {name: value for name, value in vars(params).items() if not name.startswith("_")}
    del settings["rules_version"]  # the file's own version tells it
    recipes = [
        {
            "output": recipe.output.name,
            "inputs": {item.name: count for item, count in recipe.inputs},
            "ticks": recipe.ticks,
            "machine": recipe.machine.name,
            "count": recipe.count,
        }
        for recipe in settings.pop("recipes")
    ]
    blocked = sorted(action.name for action in settings.pop("blocked_actions"))
    numbers = {name: np.asarray(value).item() for name, value in settings.items()}
    return {**numbers, "recipes": recipes, "blocked_actions": blocked}


def _version(fields: Mapping[str, Any]) -> int:
    """The lowest that is enough, so that any release which reads the file replays it exactly."""
    if fields["params"].one_slot_per_item:
        return 3
    return 1 if fields["actions"].ndim == 1 and fields["start"].memory is None else 2


def write(path: str | PathLike[str], fields: Mapping[str, Any]) -> None:
    header = {
        "version": _version(fields),
        "level": fields["level"],
        "settings": _settings(fields["params"]),
        "unlock_steps": fields["unlock_steps"],
        "goal_step": fields["goal_step"],
    }
    start = to_arrays(fields["start"])
    del start["achievements"]  # bits are positions; the header holds them by id
    arrays: dict[str, Any] = {
        **{name: fields[name] for name in _SERIES},
        **({} if fields["marks"] is None else {"marks": fields["marks"]}),
        **{_START + name: value for name, value in start.items()},
        # Last, so that an archive whose list of contents is cut short cannot pass for whole.
        "header": np.array(json.dumps(header).encode()),
    }
    packed = io.BytesIO()  # given a name, NumPy would add `.npz` to it
    np.savez_compressed(packed, **arrays)
    write_outputs({Path(path): (RECORDING, packed.getvalue())})


def read(path: str | PathLike[str]) -> dict[str, Any]:
    """The fields of a `Recording`."""
    if not Path(path).is_file():
        raise InputError(f"There is no recording at {path}.")
    with Path(path).open("rb") as file:
        try:
            _check_archive(zipfile.ZipFile(file))
            file.seek(0)
            return _fields(np.load(file, allow_pickle=False))
        except InputError as error:
            raise InputError(f"Cannot read {path}: {error}") from None
        except Exception as error:  # zipfile, zlib, NumPy and json each raise several kinds
            raise InputError(f"Cannot read {path}: it is damaged, or not a recording.") from error


def _check_archive(archive: zipfile.ZipFile) -> None:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
        raise InputError(f"It unpacks to over {MAX_BYTES >> 20} MiB.")
    if archive.testzip() is not None:
        raise zipfile.BadZipFile


def _fields(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    header = json.loads(arrays["header"].item())
    if header["version"] > VERSION:
        raise InputError(
            f"It has format version {header['version']}, and this release reads up to {VERSION}. "
            "Upgrade factoriax-train."
        )
    series = {name: arrays[name].astype(dtype) for name, dtype in _SERIES.items()}
    length = len(series["actions"])
    team = length, len(arrays[f"{_START}player_position"])
    fits = series["actions"].shape in ((length,), team)
    if not fits or series["rewards"].shape != (length,) or series["scores"].shape != (length,):
        raise InputError("Its actions, rewards and scores differ in length.")
    _check_range("actions", arrays["actions"], NUM_ACTIONS - 1)
    whole_number(len(header["unlock_steps"]), "The number of achievements", 0, MAX_ACHIEVEMENTS)

    def step(value: object) -> int | None:
        return None if value is None else whole_number(value, "An unlock step", 0, length)

    settings = header["settings"]
    recipes = [Recipe(**recipe) for recipe in settings.pop("recipes")]
    params = EnvParams.create(recipes, **settings)
    if header["version"] < 3 and params.keep_surplus:
        params = params.replace(rules_version=1)
    start = {name.removeprefix(_START): arrays[name] for name in arrays if name.startswith(_START)}
    _check_start(start)
    marks = arrays["marks"].astype(np.int32) if "marks" in start else None
    if marks is not None and marks.shape != (length, len(start["marks"])):
        raise InputError("Its marks and actions differ in length.")
    return {
        **series,
        "marks": marks,
        "level": str(header["level"]),
        "params": params,
        "unlock_steps": {id_: step(value) for id_, value in header["unlock_steps"].items()},
        "goal_step": step(header["goal_step"]),
        "start": jax.device_get(jax.jit(from_arrays)(start)),
    }


def _check_start(start: Mapping[str, np.ndarray]) -> None:
    height, width = start["block"].shape
    whole_number(max(height, width), "The map's side", 1, MAX_MAP_SIDE)
    for name, highest in _HIGHEST.items():
        _check_range(name, start[name], highest)
    _check_range("player_position", start["player_position"], np.array([width, height]) - 1)
    _check_range("selected_player", start["selected_player"], len(start["player_position"]) - 1)


def _check_range(name: str, values: np.ndarray, highest: int | np.ndarray) -> None:
    if ((values < 0) | (values > highest)).any():
        raise InputError(f"Its {name} array holds a value that is out of range.")


def _has_our_arrays(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"header.npy", "start_block.npy"} <= set(archive.namelist())
    except zipfile.BadZipFile:
        return False


# How a recording is told from a user's other files, their own `.npz` files included.
RECORDING = Kind("a recording", _has_our_arrays)
