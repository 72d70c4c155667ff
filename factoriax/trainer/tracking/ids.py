"""Which W&B run a run may write to, so that no two write to one."""

import contextlib
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from factoriax.trainer.storage.identity import Identity
from factoriax.trainer.tracking.trials import in_trial

_OWNER = "factoriax/run"  # in the summary of a caller's run
# A trial that is queued again before its first checkpoint may get other defaults for these.
_OF_HARDWARE = ("agent.num_envs", "agent.minibatches", "agent.dtype")


class Ids:
    """The id in a run's folder, and the claims of that run on W&B runs that others have named."""

    def __init__(self, folder: Path, identity: Identity) -> None:
        self.file, self._seal = folder / "wandb" / "id", folder / "wandb" / "seal.json"
        place = os.fsencode(folder.resolve())
        digest = identity.without(*_OF_HARDWARE).digest
        self._owner = f"{digest}-{hashlib.sha256(place).hexdigest()[:16]}"

    def own(self) -> str:
        """Return the folder's id, which is new unless this very folder made the one that it holds.

        Moving a folder keeps the inode and the change time of each file in it. No copy does.
        """
        with contextlib.suppress(OSError, ValueError):
            if json.loads(self._seal.read_bytes()) == self._stamp():
                return self.file.read_text("utf-8")
        self.file.parent.mkdir(exist_ok=True)
        for path in (self.file, self._seal):  # a copy may have made them links to another run's
            path.unlink(missing_ok=True)
        self.file.write_text(fresh := secrets.token_hex(6), "utf-8")
        self._seal.write_text(json.dumps(self._stamp()), "utf-8")
        return fresh

    def _stamp(self) -> list[Any]:
        status = self.file.lstat()
        return [self.file.parent.parent.stat().st_ino, status.st_ino, status.st_ctime_ns]

    def claim_trial(self, trial: str) -> str | None:
        """Return the id of the sweep's trial, if this is the first run in that trial.

        The claim lies beside the agent's own files, since a trial may start several processes.
        """
        if not in_trial():
            return None
        sweep = f"sweep-{os.environ['WANDB_SWEEP_ID']}"
        claim = Path(os.environ.get("WANDB_DIR", ""), "wandb", sweep, f"owner-{trial}")
        claim.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError), claim.open("x", encoding="utf-8") as file:
            file.write(self._owner)
        return trial if claim.read_text("utf-8") == self._owner else None

    def claim(self, callers: Any, resumed: bool) -> int | None:
        """Return the last of our steps that the caller's run has, or None if it has another's."""
        owner = callers.summary.get(_OWNER)
        if owner is not None and not (owner == self._owner and (resumed or callers.resumed)):
            return None
        callers.summary[_OWNER] = self._owner
        goes_on = resumed and (owner is not None or callers.resumed)
        return int(callers.summary.get("env_steps", -1)) if goes_on else -1


@contextlib.contextmanager
def choosing_the_id() -> Iterator[None]:
    """In a sweep or under W&B Launch, `wandb.init` would put their id in place of the one given."""
    import wandb

    settings = wandb.setup().settings
    before = settings.sweep_id, settings.launch
    settings.sweep_id, settings.launch = None, False
    try:
        yield
    finally:
        settings.sweep_id, settings.launch = before
