"""Calls that Ctrl-C cannot interrupt, such as a compile, made on a thread that can be left."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")

_running: set[Future[Any]] = set()
atexit.register(lambda: wait(_running.copy()))  # XLA must not be unloaded while it works


def in_background(function: Callable[..., T], *arguments: Any) -> Future[T]:
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    _running.add(future)
    future.add_done_callback(_running.discard)
    threading.Thread(target=call, daemon=True).start()
    return future


def wait_for(future: Future[Any], give_up: Callable[[], object] = lambda: False) -> bool:
    """Whether it is done. Waits in moments, since Windows holds Ctrl-C back during one."""
    while not (future.done() or give_up()):
        wait([future], 0.1)
    return future.done()


def result_of(future: Future[T]) -> T:
    wait_for(future)
    return future.result()


def abandon(status: int, in_any_case: bool = False) -> None:
    """If the process ends during one of the present calls, it ends at once, with this status."""
    abandoned = _running.copy()

    def leave() -> None:
        if in_any_case or abandoned & _running:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    atexit.register(leave)
