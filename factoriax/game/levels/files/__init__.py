"""Levels read from files: our YAML, and the JSON that the reference's editor saves."""

import os
from pathlib import Path

from factoriax.errors import InputError
from factoriax.game.levels.files import editor_json, yaml_level
from factoriax.game.levels.level import Level

__all__ = ["load_level"]

# Suffix: its reader, and the most bytes that it takes. Each leaves room for the largest map.
FORMATS = {
    ".yaml": (yaml_level.read, 300_000),
    ".yml": (yaml_level.read, 300_000),
    ".json": (editor_json.read, 40_000_000),
}


def load_level(path: str | os.PathLike[str]) -> Level:
    """Read a level from a file.

    Args:
        path: A `.yaml` or `.yml` file in our format, or a `.json` file from the reference's editor.

    Returns:
        The level. It is not added to `LEVELS`.

    Raises:
        InputError: If the file is missing, too large or mistaken. The message names the file and
            the place in it.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: A level file's name ends in {', '.join(FORMATS)}.")
    if not path.is_file():
        raise InputError(f"{path}: There is no such level file.")
    read, limit = FORMATS[path.suffix.lower()]
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path}: The file has {size:,} bytes, and the limit is {limit:,}.")
    try:
        return read(path.read_bytes(), path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: The file is nested too deeply to be a level.") from None
