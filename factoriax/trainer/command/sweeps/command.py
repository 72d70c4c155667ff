"""A whole sweep, in the process that launches its jobs: how it starts, and how it ends early."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from factoriax.errors import InputError
from factoriax.trainer.command.sweeps.stored import keep_command
from factoriax.trainer.config.overrides import parsed, words_in
from factoriax.trainer.host.process import RunError
from factoriax.trainer.runs.advice import how_to_go_on


@contextlib.contextmanager
def sweeping(config: DictConfig) -> Iterator[None]:
    """Prepare a sweep's folder, and explain how the sweep ends."""
    advice = None
    with contextlib.suppress(OmegaConfBaseException):  # the sweeper meets it too, and raises
        folder = str(config.hydra.sweep.dir)
        advice = _advice(config, folder)
        keep_command(Path(folder))
    with explained_ending(advice):
        yield


def _advice(config: DictConfig, folder: str) -> str:
    """One `run_dir` cannot stand for a folder that Hydra's key names, or that differs by job."""
    words = *words_in(config.hydra, "hydra"), *words_in(config.hydra)
    typed = {override.key_or_group for override in parsed(words)}
    if config.run_dir is None:
        is_one = not typed & {"run_dir", "hydra.sweep.dir"}
    else:
        is_one = not OmegaConf.is_interpolation(config, "run_dir")
    return how_to_go_on(folder) if is_one else "To go on, run the same again."


@contextlib.contextmanager
def explained_ending(advice: str | None = None) -> Iterator[None]:
    """Say how a stopped sweep goes on, and shorten the errors of its sweeper and its launcher."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as stop:
        by_signal = isinstance(stop, KeyboardInterrupt) or stop.code in range(129, 256)
        if by_signal and advice:
            print(f"The sweep has stopped. {advice}", file=sys.stderr)
        raise
    except (RuntimeError, FileNotFoundError) as error:
        if short := _of_submitit(error, advice):
            raise short from None
        raise


def _of_submitit(error: Exception, advice: str | None) -> Exception | None:
    """Return the short form of an error, if it comes from submitit or from Slurm's commands."""
    if (submitit := sys.modules.get("submitit")) is None:
        return None
    kinds, text = submitit.core.utils, str(error).strip()
    if 'Could not detect "srun"' in text or getattr(error, "filename", None) == "sbatch":
        return InputError(
            "Slurm's commands srun and sbatch are not both on the PATH. Start the sweep on a "
            "cluster, or use sweep=local on this machine."
        )
    if isinstance(error, kinds.FailedSubmissionError) or (
        isinstance(error, kinds.FailedJobError) and error.__cause__ is not None
    ):
        return RunError(f"Slurm refused the sweep: {text or error.__cause__}")
    if isinstance(error, kinds.UncompletedJobError):  # it was cancelled or killed, or crashed
        lines = [line for line in text.splitlines() if line.strip("- ")]
        shown = lines if len(lines) <= 8 else [*lines[:2], "...", *lines[-6:]]
        return RunError("\n".join([*shown, advice or ""]).strip())
    return None
