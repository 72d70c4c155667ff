"""Joining the other processes of a run, and stopping with them when one fails."""

import contextlib
import os
import secrets
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import jax
import numpy as np

from factoriax.errors import InputError
from factoriax.trainer.host.coordinator import coordinator_address, listening_address
from factoriax.trainer.host.hardware import from_each_process, wait_for_processes
from factoriax.trainer.host.process import RunError

_HEARTBEAT_SECONDS = 20  # a process that is silent for this long has been killed
_GRACE_SECONDS = 5.0  # for the others to meet the same error and to close their files
_POLL_SECONDS = 0.5
_PATH_BYTES = 4096


def join(coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    is_placed = num_processes is not None or process_id is not None
    if is_placed and None in (coordinator, num_processes, process_id):
        raise InputError(
            "Give all of distributed.coordinator, distributed.num_processes and "
            "distributed.process_id, or leave the last two to a cluster that JAX knows."
        )
    coordinator = coordinator_address(coordinator)
    listening = listening_address(coordinator)
    try:
        jax.distributed.initialize(
            coordinator,
            num_processes,
            process_id,
            coordinator_bind_address=listening,
            # None lets JAX pick one GPU by the task's rank on its host; an empty list hides none.
            local_device_ids=[] if _has_its_gpus_to_itself() else None,
            cluster_detection_method="deactivate" if is_placed else None,
            heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
        )
    except (ValueError, RuntimeError) as error:
        raise InputError(f"Cannot join the other processes: {error}") from None


def _has_its_gpus_to_itself() -> bool:
    """Whether this task is alone on its host, or the scheduler has already shared the GPUs out."""
    env = os.environ
    if env.get("JAX_LOCAL_DEVICE_IDS"):
        return False
    if env.get("CUDA_VISIBLE_DEVICES") and "," not in env["CUDA_VISIBLE_DEVICES"]:
        return True
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in env:  # under mpirun, Slurm's counts are of MPI's daemons
        return env["OMPI_COMM_WORLD_LOCAL_SIZE"] == "1"
    hosts = env.get("SLURM_STEP_NUM_NODES", env.get("SLURM_NNODES"))
    return "SLURM_GPUS_PER_TASK" in env or (hosts is not None and hosts == env.get("SLURM_NTASKS"))


@contextlib.contextmanager
def failing_together(run_dir: str | None = None) -> Iterator[None]:
    """Every process enters this around a run. An error that all of them meet is raised as usual.

    After any other, all of them exit with its message, which travels as a file in the run's
    folder: the rest are waiting inside a collective, which no exception can reach.
    """
    notes = _agree_on_notes(run_dir) if jax.distributed.is_initialized() else []
    if not notes:
        yield
        return
    own, left = notes[jax.process_index()], threading.Event()
    watcher = threading.Thread(target=_watch, args=(notes, left), daemon=True)
    watcher.start()
    try:
        yield
    except Exception as error:
        left.set()
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        message = f"Process {jax.process_index()} failed: {cause}"
        with contextlib.suppress(OSError):  # the others then stop when this one falls silent
            own.parent.mkdir(parents=True, exist_ok=True)
            own.write_text(message, "utf-8", "replace")
        together = _all_fail(notes)
        with contextlib.suppress(OSError):
            own.unlink()
        if together:
            raise
        if not isinstance(error, InputError | RunError | OSError | jax.errors.JaxRuntimeError):
            traceback.print_exception(error)
        _exit(message)
    finally:
        left.set()
        watcher.join()


def _agree_on_notes(run_dir: str | None) -> list[Path]:
    """The file in which each process would tell of its failure, or none if no process has a folder.

    A process whose settings were refused knows no folder, so all take the first that is offered.
    """
    offer = os.fsencode(Path(run_dir, f".failure-{secrets.token_hex(4)}")) if run_dir else b""
    padded = np.frombuffer(offer.ljust(_PATH_BYTES, b"\0")[:_PATH_BYTES], np.uint8)
    offers = (row.tobytes().rstrip(b"\0") for row in from_each_process(padded))
    stem = os.fsdecode(next(filter(None, offers), b""))
    return [Path(f"{stem}-{index}") for index in range(jax.process_count()) if stem]


def _read(notes: list[Path]) -> list[str]:
    messages = []
    for note in notes:
        with contextlib.suppress(OSError):  # that process has not failed
            messages.append(note.read_text("utf-8", "replace"))
    return [message for message in messages if message]


def _all_fail(notes: list[Path]) -> bool:
    """Waits until every process has failed, or until those that have not will have exited."""
    deadline = time.monotonic() + _GRACE_SECONDS + 2 * _POLL_SECONDS
    while time.monotonic() < deadline:
        if len(_read(notes)) == len(notes):
            with contextlib.suppress(jax.errors.JaxRuntimeError):  # one has given up meanwhile
                wait_for_processes()  # every one has read the notes
                return True
        time.sleep(_POLL_SECONDS)
    return False


def _watch(notes: list[Path], left: threading.Event) -> None:
    while not left.wait(_POLL_SECONDS):
        if (messages := _read(notes)) and not left.wait(_GRACE_SECONDS):
            _exit(messages[0])


def _exit(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr, flush=True)
    if jax.process_index() == 0:  # the coordinator leaves last, or JAX aborts the others
        time.sleep(_GRACE_SECONDS / 2)
    os._exit(1)  # an ordinary exit would wait five minutes for the others
