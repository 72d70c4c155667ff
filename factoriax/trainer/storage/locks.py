"""Locks between processes. The system frees one however its process ends."""

import contextlib
import errno
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextlib.contextmanager
def holding(file: Path, if_taken: Callable[[], object] = lambda: None) -> Iterator[bool]:
    """Hold the file's lock, and give whether its file system has locks at all.

    If another process has the lock, this calls `if_taken`, and waits unless that raises.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    # The soft lock that filelock would fall back to is a file, which outlives a killed process.
    lock = filelock.FileLock(file, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        if_taken()
        lock.acquire()
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield lock.is_locked
    finally:
        lock.release()
