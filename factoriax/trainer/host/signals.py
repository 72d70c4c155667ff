"""Turning Ctrl-C, SIGTERM and Slurm's warning into a request to save and stop."""

import os
import signal
import sys
import threading
from types import FrameType
from typing import Any, Literal, NoReturn

import jax

from factoriax.trainer.host.background import abandon

_NAMES = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGBREAK")  # no system has them all

# "interrupted" is on purpose: by Ctrl-C, or by a W&B sweep. "preempted" is by a scheduler.
Ending = Literal["finished", "failed", "preempted", "interrupted"]


class StopRequest:
    """While this is entered, a signal ends the process at once, by an exception. While there is
    `work_to_save` it only sets `signum`, unless it is a second Ctrl-C.
    """

    def __init__(self) -> None:
        self.signum, self.work_to_save, self.released = 0, False, False
        self._earlier: dict[int, Any] = {}
        self._agent = os.getppid() if "WANDB_SWEEP_ID" in os.environ else None

    def __enter__(self) -> "StopRequest":
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
                self._earlier[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def release(self) -> None:
        """Lets signals act at once again, beginning with any that is waiting."""
        self.work_to_save, self.released = False, True
        self._act()

    @property
    def ending(self) -> Ending:
        if not self.signum:
            return "finished"
        return "interrupted" if self.signum == signal.SIGINT or self._by_sweep else "preempted"

    @property
    def _by_sweep(self) -> bool:
        """W&B stops a trial early by either signal. A scheduler's SIGTERM ends the agent too."""
        return self.signum in (signal.SIGINT, signal.SIGTERM) and self._agent == os.getppid()

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if number == signal.SIGINT and (self.signum == number or not self.work_to_save):
            raise KeyboardInterrupt
        if self.signum in (0, signal.SIGTERM):  # Slurm follows SIGTERM with the signal to requeue
            self.signum = number
        if not self.work_to_save:
            self._act()

    def _act(self) -> None:
        if self.signum and not self.waived():
            if jax.process_count() > 1:  # an ordinary exit would wait five minutes for the others
                abandon(128 + self.signum, in_any_case=True)
            self.obey()

    def waived(self) -> bool:
        """Passes a SIGTERM to an earlier handler, and drops the request if that one returns.

        submitit's does, to stay alive for the signal that requeues the job.
        """
        handler = self._earlier.get(self.signum)
        if self.signum != signal.SIGTERM or not callable(handler):
            return False
        self.signum = 0
        try:
            handler(signal.SIGTERM, None)
        except BaseException:
            self.signum = signal.SIGTERM
            raise
        return True

    def obey(self) -> NoReturn:
        """Ends the process, through the earlier handler if there was one: submitit's requeues."""
        if self._by_sweep:  # its agent gives up after a few trials that end with an error's status
            abandon(0)
            sys.exit(0)
        abandon(128 + self.signum)
        handler = self._earlier.get(self.signum)
        if callable(handler):
            handler(self.signum, None)
        sys.exit(128 + self.signum)
