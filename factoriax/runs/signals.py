"""Turning Ctrl-C, SIGTERM and Slurm's warning into a request to save and stop."""

import signal
import threading
from types import FrameType
from typing import Any, NoReturn

from factoriax.runs.background import abandon

_NAMES = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGBREAK")  # no system has them all


class StopRequest:
    """While this is entered, a signal only sets `signum`. Ctrl-C stops at once
    the second time, and the first time too until there is `work_to_save`.
    """

    def __init__(self) -> None:
        self.signum, self.work_to_save = 0, False
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> "StopRequest":
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
                self._earlier[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        """Lets signals act at once again."""
        for number, handler in self._earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if number == signal.SIGINT and (self.signum == number or not self.work_to_save):
            raise KeyboardInterrupt
        if self.signum in (0, signal.SIGTERM):  # Slurm follows SIGTERM with the signal to requeue
            self.signum = number

    def waived(self) -> bool:
        """Passes a SIGTERM to an earlier handler, and drops the request if that one returns.

        submitit's does, to stay alive for the signal that requeues the job.
        """
        handler = self._earlier.get(self.signum)
        if self.signum != signal.SIGTERM or not callable(handler):
            return False
        self.signum = 0
        handler(signal.SIGTERM, None)
        return True

    def obey(self) -> NoReturn:
        """Ends the process, through the earlier handler if there was one: submitit's requeues."""
        abandon(128 + self.signum)
        handler = self._earlier.get(self.signum)
        if callable(handler):
            handler(self.signum, None)
        raise SystemExit(128 + self.signum)
