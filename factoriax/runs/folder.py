"""A run's folder: its settings, its metrics and its summary."""

import contextlib
import dataclasses
import json
import math
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import yaml

from factoriax.errors import InputError
from factoriax.runs.schema import Config
from factoriax.settings import flatten, parse

FORMAT_VERSION = 1  # of config.yaml, metrics.jsonl and summary.json together
Row = dict[str, Any]

# A resume may change these. The level file is compared by its contents.
_FREE_KEYS = (
    "total_steps",
    "run_dir",
    "devices",
    "level.path",
    *(f"{name}." for name in ("log", "eval", "checkpoint", "replay", "wandb", "distributed")),
)


def new_folder(config: Config) -> Path:
    parent = Path("results", "runs")
    parent.mkdir(parents=True, exist_ok=True)
    prefix = f"{config.level.name}-{time.strftime('%Y%m%d-%H%M%S')}-"
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    folder.chmod(parent.stat().st_mode)
    return parent / folder.name


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.checkpoints = self.path / "checkpoints"
        self.metrics = self.path / "metrics.jsonl"
        self.summary = self.path / "summary.json"
        self._config = self.path / "config.yaml"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes out. The system frees the lock however this process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another process is training in {self.path}.") from None
        with held:
            yield

    def read_config(self) -> Config:
        """With `level.path` pointing to the folder's own copy of a level file."""
        if not self._config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no config.yaml.")
        try:
            data = yaml.safe_load(self._config.read_bytes())
            version = data.pop("format_version")
        except (yaml.YAMLError, AttributeError, KeyError, TypeError):
            raise InputError(f"{self._config} is not the config of a run.") from None
        if version != FORMAT_VERSION:
            raise InputError(f"{self._config} has format {version}: it needs a newer release.")
        config = parse(Config, data)
        if config.level.path is None:
            return config
        level = dataclasses.replace(config.level, path=str(self._level_copy(config.level.path)))
        return dataclasses.replace(config, level=level)

    def check_fits(self, config: Config) -> None:
        """Refuses to go on with, or write over, the results of other settings."""
        if not self._config.exists():
            return
        stored = self.read_config()
        if not (self.summary.exists() or any(self.checkpoints.glob("*"))):
            return
        old, new = (flatten(dataclasses.asdict(c)) for c in (stored, config))
        new["init_from"] = new["init_from"] or old["init_from"]  # a resume need not repeat it
        changes = [
            f"{key} was {old.get(key)} and is now {new.get(key)}"
            for key in old | new
            if old.get(key) != new.get(key) and not key.startswith(_FREE_KEYS)
        ]
        paths = [Path(c.level.path).expanduser() for c in (stored, config) if c.level.path]
        if len({path.read_bytes() for path in paths}) > 1:
            changes.append(f"the level file differs from {paths[0]}")
        if changes:
            raise InputError(
                f"{self.path} holds a run with other settings: {'; '.join(changes)}. "
                "Use those settings to resume, or another run_dir."
            )

    def write_config(self, config: Config) -> None:
        if config.level.path is not None:
            source = Path(config.level.path).expanduser()
            _replace(self._level_copy(config.level.path), source.read_bytes())
        data = {"format_version": FORMAT_VERSION, **dataclasses.asdict(config)}
        _replace(self._config, yaml.safe_dump(data, sort_keys=False).encode())

    def _level_copy(self, path: str) -> Path:
        return self.path / "level" / Path(path).name

    def rows(self) -> list[Row]:
        """The metrics, without a last line that a crash left unfinished."""
        if not self.metrics.exists():
            return []
        try:
            return [json.loads(line) for line in self.metrics.read_bytes().split(b"\n")[:-1]]
        except ValueError as error:
            raise InputError(f"{self.metrics} is damaged: {error}.") from None

    def rewind(self, env_steps: int | None) -> None:
        """Drops the rows that training from this step will write again; with None, all of them."""
        kept = [] if env_steps is None else [r for r in self.rows() if r["env_steps"] <= env_steps]
        _replace(self.metrics, _lines(kept))
        self.summary.unlink(missing_ok=True)

    def append(self, rows: Sequence[Row]) -> None:
        with self.metrics.open("ab") as file:
            file.write(_lines(rows))
            file.flush()
            os.fsync(file.fileno())  # a checkpoint must never be ahead of the rows

    def write_summary(self, summary: dict[str, Any]) -> None:
        _replace(self.summary, to_json({"format_version": FORMAT_VERSION, **summary}, 2).encode())


def to_json(data: Any, indent: int | None = None) -> str:
    """Strict JSON: a number that is not finite becomes null."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list):
            return [strict(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(strict(data), indent=indent) + "\n"


def _lines(rows: Sequence[Row]) -> bytes:
    return "".join(map(to_json, rows)).encode()


def _replace(path: Path, contents: bytes) -> None:
    """Writes a file whole or not at all."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{path.name}.tmp")
    with draft.open("wb") as file:
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
