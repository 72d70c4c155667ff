"""Saying where in a file a mistake is."""

import contextlib
from collections.abc import Iterator

from factoriax.errors import InputError


class PlacedError(InputError):
    """A mistake whose message starts with its place."""

    def __init__(self, place: str, problem: object) -> None:
        super().__init__(f"{place}: {problem}")


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    """Gives this place to any mistake that has no closer one."""
    try:
        yield
    except PlacedError:
        raise
    except InputError as error:
        raise PlacedError(place, error) from None
