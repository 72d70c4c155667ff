"""Where a run's time goes."""

import contextlib
import time
from collections.abc import Iterator, Mapping


class Clock:
    """`train` is the compiled updates alone. A resume adds on the seconds spent before."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._spent = {"compile": 0.0, "train": 0.0, "total": 0.0}

    def add(self, seconds: Mapping[str, float]) -> None:
        for name, spent in seconds.items():
            self._spent[name] = self._spent.get(name, 0.0) + spent

    @contextlib.contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.add({name: time.perf_counter() - began})

    def seconds(self) -> dict[str, float]:
        return self._spent | {"total": self._spent["total"] + time.perf_counter() - self._began}
