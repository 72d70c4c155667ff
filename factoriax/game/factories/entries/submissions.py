"""A submission: a solver's answers to the test set, and the track that it enters."""

import dataclasses
import gzip
import json
import os
import zlib
from pathlib import Path
from typing import IO, Any, Literal

from factoriax.common.output_files import Kind, check_output, write_outputs
from factoriax.common.settings import bounded, parse
from factoriax.errors import InputError
from factoriax.game.factories.entries.marking import mark_level
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.factories.sets import FROZEN_TASKS
from factoriax.game.factories.tasks import FactoryTask
from factoriax.game.factories.words.answers import read_reply

VERSION = 1
MAX_BYTES = 50_000_000  # once unpacked
SUFFIXES = (".json", ".json.gz")
_VERSION_KEY = "submission_version"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Submission:
    """A solver's answers to the test tasks, and the track of the leaderboard that it enters.

    It holds no scores, which `marks` finds anew. `docs/leaderboard.md` says what each track allows.

    Attributes:
        name: The solver's name in the table.
        sees: What it was given: the `raw` task, our `features` too, or only the `text`.
        learned_from: What it was trained on: `nothing`, the `score`, the training tasks'
            `solutions`, or `other` data.
        evaluations: The most runs of the engine that it made on one test task.
        method: How the answers were made, in free words.
        answers: By level, 256 answers in the tasks' order, as `write_blueprint` writes them. An
            empty one scores 0.

    Raises:
        InputError: If it names no level or an unknown one, or a level has not 256 answers.
    """

    name: str
    sees: Literal["raw", "features", "text"]
    learned_from: Literal["nothing", "score", "solutions", "other"]
    evaluations: int = bounded(dataclasses.MISSING, 0)
    method: str = ""
    answers: dict[str, list[str]]

    def __post_init__(self) -> None:
        if not self.answers:
            raise InputError("answers names no level.")
        for level, answers in self.answers.items():
            if FACTORY_LEVELS[level] and len(answers) != FROZEN_TASKS:
                raise InputError(
                    f"{level} has {FROZEN_TASKS} tasks, and {len(answers):,} answers. "
                    'Give "" for a task with none.'
                )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the submission to a file, which may replace nothing but another submission.

        Args:
            path: A name that ends in `.json`, or in `.json.gz` to compress it.

        Raises:
            InputError: If a field or the suffix is wrong, or something else is at that path.
        """
        checked = parse(Submission, vars(self))
        data = json.dumps({_VERSION_KEY: VERSION, **vars(checked)}, indent=1).encode()
        packed = gzip.compress(data, mtime=0) if _is_packed(check_place(Path(path))) else data
        write_outputs({Path(path): (_SUBMISSION, packed)})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Submission":
        """Read a submission from a file, and check its fields.

        Args:
            path: A `.json` or a `.json.gz`, of at most 50 MB once it is unpacked.

        Returns:
            The submission.

        Raises:
            InputError: If the file cannot be read, is no submission, or has another version.
        """
        try:
            with _opened(Path(path)) as file:
                if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                    raise InputError(f"It holds more than {MAX_BYTES:,} bytes, which is the limit.")
            fields = json.loads(data, object_pairs_hook=_each_once)
            if not isinstance(fields, dict) or _VERSION_KEY not in fields:
                raise InputError(f"It is no submission, since it has no {_VERSION_KEY}.")
            if (version := fields.pop(_VERSION_KEY)) != VERSION:
                raise InputError(f"It has version {version!r:.20}; this release reads {VERSION}.")
            return parse(cls, fields)
        except (ValueError, OSError, EOFError, RecursionError, zlib.error) as error:
            raise InputError(f"{path}: {error}") from None

    def marks(self) -> dict[str, dict[str, Any]]:
        """Run every answer, and return the figures of each level.

        Returns:
            By level, a dict with the mean `score`, the `success_rate`, the 256 `scores`, how many
            tasks were `answered`, the reason for each answer that was `refused`, and the test set's
            name as `tasks`. `factory_rocket` also has each item's mean score, `by_item`.
        """
        return {level: self._marks(level) for level in FACTORY_LEVELS if level in self.answers}

    def _marks(self, level: str) -> dict[str, Any]:
        def read(number: int, task: FactoryTask) -> Any:
            try:
                return read_reply(answers[number], task)
            except InputError as error:
                raise InputError(f"{level} {number}: {error}") from None

        answers = self.answers[level]
        return mark_level(level, (n for n, text in enumerate(answers) if text.strip()), read)


def check_place(path: Path) -> Path:
    if not path.name.lower().endswith(SUFFIXES):
        raise InputError(f"A submission is a {' or a '.join(SUFFIXES)}, not {path}.")
    check_output(path, _SUBMISSION)
    return path


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _opened(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if _is_packed(path) else path.open("rb")


def _each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"It gives {key!r:.40} twice.")
        fields[key] = value
    return fields


def _is_one(path: Path) -> bool:
    try:
        return bool(Submission.load(path))
    except InputError:
        return False


_SUBMISSION = Kind("a submission", _is_one)
