"""Mirroring the metrics to W&B, one run for each member. No failure here reaches training."""

import contextlib
import dataclasses
import os
import secrets
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from factoriax.errors import InputError
from factoriax.runs.folder import Row, RunFolder
from factoriax.runs.members import Member
from factoriax.runs.process import say
from factoriax.runs.schema import Config
from factoriax.settings import flatten

_PATIENCE_SECONDS = 30

# "preempted" is SIGTERM or a scheduler's warning, and "interrupted" is Ctrl-C.
Ending = Literal["finished", "failed", "preempted", "interrupted"]


def check_sweep(members: Sequence[Member]) -> None:
    if len(members) > 1 and "WANDB_SWEEP_ID" in os.environ:
        raise InputError(
            "A W&B sweep has one run for each job, so it takes one seed and no members."
        )


class Tracker:
    """Starts on first use, since W&B takes seconds that the first update need not wait for."""

    def __init__(
        self, config: Config, folder: RunFolder, members: Sequence[Member], resumed: bool
    ) -> None:
        self._resumed = resumed
        self._config, self._folder, self._members = config, folder, members
        self._runs: dict[int, Any] = {}
        self._logged: dict[int, int] = {}  # by seed, the last step that W&B has
        self._started = False
        self._working = config.wandb.mode != "disabled"

    @contextlib.contextmanager
    def _shielded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._working = False
            say(f"Warning: W&B failed ({_first_line(error)}). metrics.jsonl still has everything.")

    def _ready(self) -> bool:
        if self._working and not self._started:
            self._started = True
            with self._shielded():
                self._start()
            self.log(self._folder.rows())  # an offline run cannot resume, so it starts over
        return self._working

    def _start(self) -> None:
        import wandb

        mode: Any = self._config.wandb.mode
        if mode == "auto":
            mode = os.environ.get("WANDB_MODE", "online")
        reason = ""
        if mode == "online":
            try:
                if wandb.login(prompt=False, verify=False):
                    self._open_runs(mode)
                    return
                reason = " (no login)"
            except wandb.Error as error:
                reason = f" ({_first_line(error)})"
            mode = "offline"
        self._open_runs(mode)
        if mode == "offline":
            paths = [str(Path(run.dir).parent) for run in self._runs.values()]
            say(f"W&B is offline{reason}. To upload: wandb sync {shlex.join(paths)}")

    def _open_runs(self, mode: Any) -> None:
        import wandb

        config, path = self._config, self._folder.path.resolve()
        stored_id = path / "wandb" / "id"
        if not stored_id.exists():
            stored_id.parent.mkdir(exist_ok=True)
            stored_id.write_text(secrets.token_hex(6))
        group = config.wandb.group or path.name
        name = path.name if group == path.name else f"{group}/{path.name}"
        settings = wandb.Settings(
            silent=True,
            console="off",
            init_timeout=_PATIENCE_SECONDS,
            finish_timeout=_PATIENCE_SECONDS,
        )
        for index, (seed, chosen) in enumerate(self._members):
            given_id = None if index else os.environ.get("WANDB_RUN_ID")  # by a W&B sweep
            self._runs[seed] = run = wandb.init(
                project=config.wandb.project,
                entity=config.wandb.entity,
                group=group,
                name=f"{name}/seed {seed}" if len(self._members) > 1 else name,
                id=given_id or f"{stored_id.read_text()}-{seed}",
                tags=config.wandb.tags,
                config=flatten(dataclasses.asdict(config)) | chosen | {"seed": seed},
                dir=path,
                mode=mode,
                resume="allow" if mode == "online" else None,
                reinit="create_new",
                settings=settings,
            )
            run.define_metric("env_steps")
            run.define_metric("*", step_metric="env_steps")
            self._logged[seed] = run.summary.get("env_steps", -1) if run.resumed else -1
            if mode == "online":
                say(f"W&B: {run.url}")

    def log(self, rows: Sequence[Row]) -> None:
        if self._ready():
            with self._shielded():
                for row in rows:
                    if row["env_steps"] > self._logged[row["seed"]]:
                        self._runs[row["seed"]].log(row)
                        self._logged[row["seed"]] = row["env_steps"]

    def log_replay(self, seed: int, env_steps: int, gif: Path) -> None:
        if self._ready():
            with self._shielded():
                import wandb

                video = wandb.Video(str(gif), format="gif")
                self._runs[seed].log({"env_steps": env_steps, "replay": video})

    def summarise(self, seed: int, figures: dict[str, Any]) -> None:
        if self._ready():
            with self._shielded():
                self._runs[seed].summary.update({f"final/{k}": v for k, v in figures.items()})

    def close(self, ending: Ending) -> None:
        failed = ending == "failed"
        if failed:
            self._ready()  # so that a job that failed at once shows in its group too
        for run in self._runs.values():
            with self._shielded():
                run.finish(exit_code=int(failed))


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
