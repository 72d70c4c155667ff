"""What to tell a user who has stopped a run, so that it goes on."""

import contextvars
import re

from factoriax.trainer.config.overrides import as_overrides
from factoriax.trainer.host.process import as_command

# A sweep goes on from its own folder and not from a job's, so its command gives the advice.
in_sweep = contextvars.ContextVar("in_sweep", default=False)


def how_to_go_on(run_dir: str) -> str:
    plain = f"run_dir={run_dir}" if re.fullmatch(r"[\w./-]+", run_dir, re.ASCII) else None
    where = plain or as_command(as_overrides({"run_dir": run_dir}))
    return f"To go on, run the same with {where}"


def after_saving(env_steps: int, run_dir: str) -> str:
    saved = f"Saved at step {env_steps:,}."
    return saved if in_sweep.get() else f"{saved} {how_to_go_on(run_dir)}"
