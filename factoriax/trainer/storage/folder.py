"""A run's folder: its settings, its metrics and its summary."""

import contextlib
import dataclasses
import json
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from factoriax.common.output_files import write_whole
from factoriax.common.settings import convert
from factoriax.errors import InputError
from factoriax.trainer.building.levels import level_files, with_level_files
from factoriax.trainer.config.agent import algorithm_class, class_defaults
from factoriax.trainer.config.schema import GROUPS, Command, Config, as_data, parse_config
from factoriax.trainer.host.process import holding, saving, say
from factoriax.trainer.plugins import TARGET
from factoriax.trainer.storage import contents
from factoriax.trainer.storage.checkpoints import steps_in
from factoriax.trainer.storage.identity import Identity, identity_of
from factoriax.trainer.storage.migrations import migrated_config

Row = dict[str, Any]


def new_folder(level: str) -> Path:
    """Make a folder under `results/runs/`, named after the level and the time."""
    parent = Path("results", "runs")
    parent.mkdir(parents=True, exist_ok=True)
    prefix = f"{level}-{time.strftime('%Y%m%d-%H%M%S')}-"
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    folder.chmod(parent.stat().st_mode)
    return parent / folder.name


class RunFolder:
    def __init__(self, path: str | Path, config_name: str = "config.yaml") -> None:
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111 - Path's refuses the name ~draft
        self.checkpoints = self.path / "checkpoints"
        self.metrics = self.path / "metrics.jsonl"
        self._seconds = self.path / "seconds.jsonl"
        self.summary = self.path / "summary.json"
        self._config = self.path / config_name

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock however this process ends."""

        def refuse() -> None:
            raise InputError(f"Another process is training in {self.path}.")

        with holding(self.path / ".lock", refuse) as has_locks:
            if not has_locks:
                say(f"Warning: this file system has no locks. Start no second run in {self.path}.")
            yield

    def read_config(self) -> Config:
        """Return the stored settings and command. Level files are the folder's own copies."""
        if not self._config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no config.yaml.")
        with contents.reading(self._config):
            data = yaml.safe_load(self._config.read_bytes())
        if not isinstance(data, dict) or "format_version" not in data:
            raise InputError(f"{self._config} is not the config of a run.")
        with contents.reading(self._config):
            contents.check_version(version := data.pop("format_version"))
            contents.check_size(data)
            if "process_id" not in (data.get("distributed") or {}):  # the last key that is written
                raise ValueError("it is cut short")
            data = migrated_config(data, version)
            command = _checked_command(data.pop("command"))
            config = parse_config(data)
            contents.check_agent(config.agent)
            level = with_level_files(config.level, lambda path: str(self._level_copy(path)))
        return dataclasses.replace(config, level=level, command=command)

    def format_version(self) -> int:
        """Return the format in which the run was stored. Its config must have been read."""
        return int(yaml.safe_load(self._config.read_bytes())["format_version"])

    def identity(self, trusted_algorithm: object = None) -> Identity:
        """Return what the stored run was trained with.

        Args:
            trusted_algorithm: The one plug-in that may be imported. If it is the run's algorithm,
                any setting that its base class has gained since then counts with its default.
        """
        config = self.read_config()
        if trusted_algorithm and config.agent.get(TARGET) == trusted_algorithm:
            defaults = class_defaults(algorithm_class(trusted_algorithm))
            config = dataclasses.replace(config, agent=defaults | config.agent)
        stored = self.read_summary() or self._newest_notes()
        with contents.reading(self.path):
            return identity_of(config, contents.checked_code(stored.get("code") or {}))

    def _newest_notes(self) -> dict[str, Any]:
        """Return the newest checkpoint's notes that can be read, without loading any arrays."""
        for step in steps_in(self.checkpoints):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
                notes = self.checkpoints / str(step) / "notes" / "metadata"
                return dict(json.loads(notes.read_bytes()))
        return {}

    def holds_results(self) -> bool:
        """Return whether there is anything that a run with other settings would spoil."""
        return bool(steps_in(self.checkpoints)) or self.summary.exists()

    def is_a_run(self) -> bool:
        """Return whether it holds what a run leaves behind, whatever its config says."""
        return self._config.is_file() and (self.metrics.exists() or self.holds_results())

    def check_fits(self, identity: Identity) -> None:
        """Refuse to go on with, or to write over, the results of a run with another identity."""
        steps = steps_in(self.checkpoints)
        if not (steps or any(p.exists() for p in (self._config, self.summary, self.metrics))):
            return
        earlier = self.identity(identity.settings.get(f"agent.{TARGET}"))
        summary = self.read_summary()
        if not (summary or steps):
            return
        if changes := identity.changes_from(earlier):
            raise InputError(
                f"{self.path} holds a run with other settings: {'; '.join(changes)}. "
                "Restore them to resume, or use another run_dir, where init_from can take over "
                "these weights."
            )
        ended_at = summary["env_steps"] if summary else 0
        mending = steps and (self.path / "damaged-checkpoints").exists()
        if ended_at > max(steps, default=0) and not mending:
            raise InputError(
                f"{self.path} holds a finished run without its last checkpoint, so training would "
                "write over its results. Use another run_dir, or delete this one."
            )
        self.rows()  # so that damage shows before the compile
        self.seconds()

    def write_config(self, config: Config) -> None:
        """Store the settings, the user's choices and overrides, and a copy of each level file."""
        for path in level_files(config.level):
            replace_file(self._level_copy(str(path)), path.read_bytes())
        command = {"choices": {**config.command.choices}, "overrides": [*config.command.overrides]}
        data = {"format_version": contents.FORMAT_VERSION, "command": command, **as_data(config)}
        if config.command.given is not None:  # a command may have left it to us to name the folder
            data["run_dir"] = str(self.path)
        replace_file(self._config, yaml.safe_dump(data, sort_keys=False).encode())

    def _level_copy(self, path: str) -> Path:
        return self.path / "level" / Path(path).name

    def rows(self) -> list[Row]:
        """Return the metrics, without a last line that a crash left unfinished."""
        return _read_lines(self.metrics, contents.checked_row)

    def seconds(self) -> dict[int, float]:
        """Return the seconds of training by the `env_steps` of each row of metrics.

        Rows that an earlier release wrote have none.
        """
        lines = _read_lines(self._seconds, contents.checked_seconds)
        return {line["env_steps"]: float(line["seconds"]) for line in lines}

    def rewind(self, env_steps: int | None) -> None:
        """Drop the rows after this step, which will be written again; with None, all of them."""
        checks = {self.metrics: contents.checked_row, self._seconds: contents.checked_seconds}
        for path, check in checks.items():
            if env_steps is None:
                replace_file(path, b"")
            else:
                kept = [row for row in _read_lines(path, check) if row["env_steps"] <= env_steps]
                replace_file(path, _lines(kept))

    def append(self, rows: Sequence[Row], seconds: float = 0.0) -> None:
        """Add rows of metrics, and first their seconds of training, so that none lacks them."""
        times = [{"env_steps": row["env_steps"], "seconds": seconds} for row in rows]
        for path, lines in ((self._seconds, times), (self.metrics, rows)):
            with saving(path), path.open("ab") as file:
                file.write(_lines(lines))
                file.flush()
                os.fsync(file.fileno())  # a checkpoint must never be ahead of the rows

    def read_summary(self) -> dict[str, Any] | None:
        """Return the summary of the last budget that the run finished, or None."""
        if not self.summary.exists():
            return None
        with contents.reading(self.summary):
            return contents.checked_summary(json.loads(self.summary.read_bytes()))

    def write_summary(self, summary: dict[str, Any]) -> None:
        versioned = {"format_version": contents.FORMAT_VERSION, **summary}
        replace_file(self.summary, to_json(versioned, 2).encode())


def _checked_command(data: dict[str, Any]) -> Command:
    """Return the record of a stored run's command. It can neither give keys nor grant trust."""
    choices = convert(dict[str, str | None], data["choices"], "command.choices")
    overrides = convert(tuple[str, ...], data["overrides"], "command.overrides")
    return Command({group: choices[group] for group in GROUPS if group in choices}, overrides)


def to_json(data: Any, indent: int | None = None) -> str:
    """Return strict JSON: a number that is not finite becomes null."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list):
            return [strict(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(strict(data), indent=indent) + "\n"


def _read_lines(path: Path, check: Callable[[Any], Row]) -> list[Row]:
    """Return the checked lines of a file, without a last one that a crash left unfinished."""
    rows = []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else (), 1):
        if line.strip():
            with contents.reading(f"{path}, line {number},"):
                rows.append(check(json.loads(line)))
    return rows


def _lines(rows: Sequence[Row]) -> bytes:
    return "".join(map(to_json, rows)).encode()


def replace_file(path: Path, data: bytes) -> None:
    """Write a file of a run whole or not at all, and make its folder if that is missing."""
    path.parent.mkdir(exist_ok=True)
    with saving(path):
        write_whole(path, data)
