"""Joining the other processes of a run, and stopping with them when one fails."""

import contextlib
import itertools
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn

import jax
from jax._src.distributed import global_state  # JAX has no public name for its shared store

from factoriax.errors import InputError
from factoriax.host.process import RunError

_HEARTBEAT_SECONDS = 20  # a process that is silent for this long has been killed
_GRACE_SECONDS = 5.0  # for the others to meet the same error and to close their files
_POLL_SECONDS = 0.5
_runs = itertools.count()


def join(coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    given = (coordinator, num_processes, process_id)
    if None in given and any(value is not None for value in given):
        raise InputError(
            "Give all of distributed.coordinator, distributed.num_processes and "
            "distributed.process_id, or none of them on a cluster that JAX knows."
        )
    try:
        jax.distributed.initialize(
            *given,
            # None lets JAX pick one GPU by the task's rank on its host; an empty list hides none.
            local_device_ids=[] if _has_its_gpus_to_itself() else None,
            cluster_detection_method=None if coordinator is None else "deactivate",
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
def failing_together() -> Iterator[None]:
    """Every process enters this around a run. An error that all of them meet is raised as usual.

    After any other, all of them exit with its message: the rest are waiting inside a collective,
    which no exception can reach.
    """
    if not jax.distributed.is_initialized():
        yield
        return
    store: Any = global_state.client
    key, left = f"factoriax/failure/{next(_runs)}", threading.Event()
    watcher = threading.Thread(target=_watch, args=(store, key, left), daemon=True)
    watcher.start()
    try:
        yield
    except Exception as error:
        left.set()
        plain = isinstance(error, InputError | RunError | OSError | jax.errors.JaxRuntimeError)
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        message = f"Process {jax.process_index()} failed: {cause}"
        try:
            store.key_value_set(key, message, allow_overwrite=True)
            store.wait_at_barrier(key, int(1000 * (_GRACE_SECONDS + 2 * _POLL_SECONDS)))
        except jax.errors.JaxRuntimeError:
            if not plain:
                traceback.print_exception(error)
            _exit(message)
        raise
    finally:
        left.set()
        watcher.join()


def _watch(store: Any, key: str, left: threading.Event) -> None:
    while not left.wait(_POLL_SECONDS):
        with contextlib.suppress(jax.errors.JaxRuntimeError):  # there is no such key yet
            message = store.key_value_try_get(key)
            if not left.wait(_GRACE_SECONDS):
                _exit(message)


def _exit(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr, flush=True)
    os._exit(1)  # an ordinary exit would wait five minutes for the others
