"""Ending quietly when the reader of a command's output leaves, as `head` does."""

import contextlib
import os
import sys
from collections.abc import Iterator

_BY_SIGPIPE = 141  # the status that a shell gives any other command that is cut off so


@contextlib.contextmanager
def quiet_if_cut_off() -> Iterator[None]:
    """A command that had come to its end keeps its own status."""
    try:
        yield
    except BrokenPipeError:
        raise SystemExit(_BY_SIGPIPE) from None
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except BrokenPipeError:  # Python would try again as it exits, and complain
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
