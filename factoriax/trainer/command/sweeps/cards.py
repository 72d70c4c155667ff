"""The GPUs of a job that submitit runs on this machine. JAX must not have started."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from omegaconf import DictConfig

from factoriax.trainer.host.process import holding

VISIBLE = "CUDA_VISIBLE_DEVICES"


@contextlib.contextmanager
def on_own_cards(hydra: DictConfig, visible: str | None, devices: int | None) -> Iterator[None]:
    """Deal out the command's cards, which are `visible`, and wait until the job's are free.

    submitit itself hides every card from a job, or gives the same ones to all the jobs.
    """
    launcher = hydra.launcher
    if not launcher._target_.endswith(".LocalLauncher") or launcher.gpus_per_node == 0:
        yield
        return
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # a chosen card may be shared
    with contextlib.ExitStack() as stack:
        if VISIBLE not in hydra.job.env_set:
            count = launcher.gpus_per_node or (devices or 1) * launcher.tasks_per_node
            own = _dealt(_cards(visible), count, hydra.job.num)
            os.environ.pop(VISIBLE, None)
            if own or visible is not None:
                os.environ[VISIBLE] = ",".join(own)
            for card in sorted(own) if _is_first_task(launcher) else ():
                folder = Path(hydra.runtime.output_dir).parent / ".submitit"
                lock = folder / f"gpu-{card.replace('/', '-')}.lock"
                tell = functools.partial(print, f"Waiting for GPU {card}.", flush=True)
                stack.enter_context(holding(lock, tell))
        yield


def _is_first_task(launcher: DictConfig) -> bool:
    """The first of a job's tasks waits for the cards of all, since the others must join it."""
    import submitit

    return bool(launcher.tasks_per_node == 1 or submitit.JobEnvironment().local_rank == 0)


def _cards(visible: str | None) -> list[str]:
    """As CUDA names them. It ignores a negative number, and all that follows one."""
    if visible is not None:
        return list(dict.fromkeys(re.findall(r"[^,\s]+", re.split(r"(?:^|,)\s*-", visible)[0])))
    if shutil.which("nvidia-smi") is None:
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    return re.findall(r"(?m)^GPU (\d+):", listing.stdout)


def _dealt(cards: list[str], count: int, job: int) -> list[str]:
    hands = max(len(cards) // max(count, 1), 1)
    return cards[job % hands * count :][:count]
