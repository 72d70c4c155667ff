"""A level that is being edited: its file, its draft, and the drafts before and after that one."""

import itertools
import os
from pathlib import Path

import yaml

from factoriax.common.output_files import write_whole
from factoriax.errors import InputError
from factoriax.game.levels import Level
from factoriax.game.levels.files import FORMATS, load_level, yaml_level
from factoriax.game.levels.files.start import check_size
from factoriax.tools.editor.draft import Draft
from factoriax.tools.editor.from_json import as_yaml
from factoriax.tools.editor.source import Source, blank

NEW_SIZE = (12, 12)


class Document:
    """Every save starts from the text as it was opened, so undoing all gives that text back."""

    def __init__(self, path: Path, size: tuple[int, int] | None = None) -> None:
        """Opens a level's file, or starts a level of this size if there is none."""
        self.path = path = path.expanduser()
        self.notes: list[str] = []  # how the YAML differs from the JSON that it came from
        self._on_disk: bytes | None = None  # as last read or written here
        if not path.exists():
            data = _new(path, size or NEW_SIZE)
        elif size is not None:
            raise InputError(f"{path} exists, and --size is for a new level. Resize it with M.")
        else:
            level = load_level(path)
            if path.suffix.lower() == ".json":
                self.path, (data, self.notes) = path.with_suffix(".yaml"), as_yaml(level)
            else:
                data = self._on_disk = path.read_bytes()
        self.source = Source(data)
        self.draft = self._saved = self.source.draft
        self.undone: list[Draft] = []
        self.done: list[Draft] = []

    @property
    def changed(self) -> bool:
        return self.draft != self._saved

    @property
    def exists(self) -> bool:
        """Whether the level has been in its file."""
        return self._on_disk is not None

    def change(self, draft: Draft) -> None:
        if draft != self.draft:
            self.done.append(self.draft)
            self.draft, self.undone = draft, []

    def undo(self) -> None:
        if self.done:
            self.undone.append(self.draft)
            self.draft = self.done.pop()

    def redo(self) -> None:
        if self.undone:
            self.done.append(self.draft)
            self.draft = self.undone.pop()

    def checked(self) -> tuple[bytes, Level]:
        """The file's new text, and the level that the game's own reader finds in it."""
        if not any(self.draft.players()) and "scatter" not in self.source.fields:
            raise InputError("The map has no player. Place one with the player tool.")
        try:
            data = self.source.rewritten(self.draft)
        except yaml.YAMLError:
            data = b""
        if len(data) > (limit := FORMATS[".yaml"][1]):
            raise InputError(f"The file would have {len(data):,} bytes. The limit is {limit:,}.")
        if data:
            level = yaml_level.read(data, self.path.stem)
            if Source(data).draft == self.draft:
                return data, level
        raise InputError("The editor cannot make this change in a file that is laid out this way.")

    def would_overwrite(self) -> bool:
        """Whether the file holds something that this document has neither read nor written."""
        return self.path.is_file() and self.path.read_bytes() != self._on_disk

    def free_path(self) -> Path:
        paths = (self.path.with_stem(f"{self.path.stem}-{n}") for n in itertools.count(2))
        return next(path for path in paths if not os.path.lexists(path))

    def save(self, path: Path) -> None:
        data, _ = self.checked()
        _write_unless_read_only(path.resolve(), data)
        self.path, self._on_disk, self._saved = path, data, self.draft


def _new(path: Path, size: tuple[int, int]) -> bytes:
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: There is no such file, and a new level's name ends in .yaml.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: name a file in a folder that is writable.")
    check_size(*size)
    return blank(*size)


def _write_unless_read_only(path: Path, data: bytes) -> None:
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path.name} is read-only.")
    write_whole(path, data)
