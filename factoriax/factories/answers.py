"""Blueprints in files."""

import re
from pathlib import Path

import numpy as np

from factoriax.errors import InputError
from factoriax.factories.legality import check_blueprints
from factoriax.factories.level_file import blueprint_in
from factoriax.factories.tasks import FactoryTask, stacked
from factoriax.factories.text import MAX_BYTES, read_blueprint
from factoriax.levels.files import FORMATS, load_level


def read_answer(path: Path, task: FactoryTask) -> np.ndarray:
    """From a level file, or else from text. It keeps to the task's rules."""
    level = load_level(path) if path.suffix.lower() in FORMATS else None
    try:
        blueprint = blueprint_in(level, task) if level else read_blueprint(_text(path), task)
        check_blueprints(stacked([task]), blueprint[None])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return blueprint


def _text(path: Path) -> str:
    if not path.is_file():
        raise InputError("There is no such file.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"The file has {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("This is not UTF-8 text.") from None


def answers_in(folder: Path, count: int) -> dict[int, Path]:
    """By the number of its task, which is each file's name."""
    found: dict[int, Path] = {}
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if not re.fullmatch("[0-9]+", path.stem) or int(path.stem) >= count:
            raise InputError(f"{path}: Name each file by its task, from 0.txt to {count - 1}.txt.")
        if (other := found.setdefault(int(path.stem), path)) != path:
            raise InputError(f"{other} and {path} answer the same task.")
    if not found:
        raise InputError(f"{folder} holds no blueprints.")
    return found
