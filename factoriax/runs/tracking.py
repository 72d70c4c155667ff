"""Mirroring the metrics to W&B, one run for each member. No failure here reaches training."""

import contextlib
import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from factoriax.errors import InputError
from factoriax.runs.folder import Row, RunFolder
from factoriax.runs.hardware import is_first_process
from factoriax.runs.members import Member
from factoriax.runs.process import as_command, say
from factoriax.runs.schema import Config, as_data
from factoriax.settings import flatten

_START_SECONDS = 30
_FINISH_SECONDS = 20  # for all the members together: Slurm kills a job 30 s after SIGTERM

# "preempted" is SIGTERM or a scheduler's warning, and "interrupted" is Ctrl-C.
Ending = Literal["finished", "failed", "preempted", "interrupted"]
# W&B reads 255 as killed, and believes a run's mark of pre-emption only if its code is not 0.
_EXIT_CODES: dict[Ending, int] = {"finished": 0, "failed": 1, "preempted": 1, "interrupted": 255}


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
        self._config, self._folder, self._members = config, folder, members
        self._runs: dict[int, Any] = {}
        self._logged: dict[int, int] = {}  # by seed, the last step that W&B has
        self._started = False
        self._working = config.wandb.mode != "disabled"
        self._resumed, self._stored_id = resumed, folder.path / "wandb" / "id"
        if not resumed and is_first_process():  # the rows under that id are another run's
            self._stored_id.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _shielded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            was_working, self._working = self._working, False
            if was_working:
                cause = _first_line(error)
                say(f"Warning: W&B failed ({cause}). metrics.jsonl still has everything.")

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
        if not self._stored_id.exists():
            self._stored_id.parent.mkdir(exist_ok=True)
            self._stored_id.write_text(secrets.token_hex(6), "utf-8")
        reason = ""
        try:
            if mode == "online" and not wandb.login(prompt=False, verify=False):
                mode, reason = "offline", " (no login)"
        except wandb.Error as error:  # a malformed key
            mode, reason = "offline", f" ({_first_line(error)})"
        for member in self._members:
            try:
                self._open(member, mode)
            except (wandb.Error, TimeoutError) as error:
                if mode != "online":
                    raise
                # A failed start keeps its id. The public cure, teardown, ends a caller's runs too.
                wandb.setup().ensure_service().inform_finish(self._id(member))
                mode, reason = "offline", f" ({_first_line(error)})"
                self._open(member, mode)
        if paths := [str(Path(run.dir).parent) for run in self._runs.values() if run.offline]:
            say(f"W&B is offline{reason}. To upload: {as_command(['wandb', 'sync', *paths])}")

    def _id(self, member: Member) -> str:
        given = os.environ.get("WANDB_RUN_ID") if member is self._members[0] else None  # by a sweep
        return given or f"{self._stored_id.read_text('utf-8')}-{member.seed}"

    def _open(self, member: Member, mode: Any) -> None:
        import wandb

        config, path, seed = self._config, self._folder.path.resolve(), member.seed
        group = config.wandb.group or path.name
        name = path.name if group == path.name else f"{group}/{path.name}"
        self._runs[seed] = run = wandb.init(
            project=config.wandb.project,
            entity=config.wandb.entity,
            group=group,
            name=f"{name}/seed {seed}" if len(self._members) > 1 else name,
            id=self._id(member),
            tags=config.wandb.tags,
            config=flatten(as_data(config)) | member.settings | {"seed": seed},
            dir=path,
            mode=mode,
            resume="allow" if mode == "online" else None,
            reinit="create_new",
            settings=wandb.Settings(
                silent=True,
                console="off",
                init_timeout=_START_SECONDS,
                finish_timeout=_FINISH_SECONDS,
                finish_timeout_raises=True,
            ),
        )
        run.define_metric("env_steps")
        run.define_metric("*", step_metric="env_steps")
        goes_on = self._resumed and run.resumed
        self._logged[seed] = run.summary.get("env_steps", -1) if goes_on else -1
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
        """Ends the members' runs at once, so that they share one time limit."""

        def finish(run: Any) -> None:
            with self._shielded():
                if ending == "preempted":
                    run.mark_preempting()
                run.finish(exit_code=_EXIT_CODES[ending])

        if ending == "failed":
            self._ready()  # so that a job that failed at once shows in its group too
        runs = self._runs.values()
        threads = [threading.Thread(target=finish, args=(run,), daemon=True) for run in runs]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
