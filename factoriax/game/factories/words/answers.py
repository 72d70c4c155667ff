"""Blueprints in replies and in files."""

import collections
import json
import re
from pathlib import Path

import numpy as np

from factoriax.errors import InputError
from factoriax.game.factories.legality import check_blueprints
from factoriax.game.factories.level_file import blueprint_in
from factoriax.game.factories.tasks import FactoryTask, stacked
from factoriax.game.factories.words.reading import read_blueprint
from factoriax.game.levels.files import FORMATS, load_level

MAX_BYTES = 100_000
_USUAL_SUFFIXES = (".txt", ".md", ".yaml", ".yml")  # beside one of these, 0.png is no answer


def read_answer(path: Path, task: FactoryTask) -> np.ndarray:
    """From a level file, or else from text. It keeps to the task's rules."""
    level = load_level(path) if path.suffix.lower() in FORMATS else None
    try:
        return _legal(blueprint_in(level, task), task) if level else read_reply(_text(path), task)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_reply(text: str, task: FactoryTask) -> np.ndarray:
    if len(text) > MAX_BYTES:
        raise InputError(f"It has {len(text):,} characters, and the limit is {MAX_BYTES:,}.")
    return _legal(read_blueprint(text, task), task)


def _legal(blueprint: np.ndarray, task: FactoryTask) -> np.ndarray:
    check_blueprints(stacked([task]), blueprint[None])
    return blueprint


def _text(path: Path) -> str:
    if not path.is_file():
        raise InputError("There is no such file.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"The file has {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    # A UTF encoding is told by its first bytes. In any other, all that counts is ASCII as well.
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace")


def answers_in(folder: Path, level: str, count: int) -> tuple[dict[int, Path], list[Path]]:
    """The files by the number of their task, which is in each one's name, and the stray files."""
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    name = rf"(?:(?:{level}|task|answer)[ _-]?)*([0-9]+)(?:[ _-]?answer)?(?:\.\w+)*"
    named = collections.defaultdict(list)
    for path in paths:
        if path.is_file() and (match := re.fullmatch(name, path.name.lower())):
            named[int(match[1])].append(path)
    if count in named and 0 not in named:
        raise InputError(f"{named[count][0]}: The tasks go from 0 to {count - 1}, not from 1.")
    found = {}
    for number in sorted(named.keys() & range(count)):
        usual = [path for path in named[number] if path.suffix.lower() in _USUAL_SUFFIXES]
        found[number], *others = usual or named[number]
        if others:
            raise InputError(f"{found[number]} and {others[0]} answer the same task.")
    if not found:
        raise InputError(f"{folder} holds no blueprints. Name them 0.txt to {count - 1}.txt.")
    return found, sorted(set(paths) - set(found.values()))
