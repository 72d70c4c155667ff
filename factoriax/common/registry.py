"""Named levels, rewards and observations."""

from collections.abc import Mapping
from typing import TypeVar

from factoriax.errors import UnknownNameError

T = TypeVar("T")


class Registry(dict[str, T]):
    """A dict whose missing names raise an error that lists the choices. Assign to extend it."""

    def __init__(self, kind: str, entries: Mapping[str, T] | None = None) -> None:
        super().__init__(entries or {})
        self.kind = kind

    def __missing__(self, name: str) -> T:
        raise UnknownNameError.among(self.kind, name, self)
