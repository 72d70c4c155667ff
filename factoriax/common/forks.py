"""Refusing to use JAX in a process that was forked after JAX had started."""

import os

import jax

from factoriax.errors import InputError

_SPAWN = 'Start processes with multiprocessing.get_context("spawn").'
_jax_started_in: set[int] = set()  # the processes that had started JAX when they forked


def _before_fork() -> None:
    devices = jax.config.values["jax_num_cpu_devices"]
    try:
        jax.config.update("jax_num_cpu_devices", devices + 2)  # refused once JAX has started
        jax.config.update("jax_num_cpu_devices", devices)
    except RuntimeError:
        _jax_started_in.add(os.getpid())


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(before=_before_fork)


def refuse_stale_fork(advice: str = _SPAWN) -> None:
    """A fork has none of its parent's threads, and JAX would wait for them for ever."""
    if _jax_started_in - {os.getpid()}:
        raise InputError(
            f"This process was forked after JAX had started, so JAX would hang in it. {advice}"
        )
