"""Checks of single values, with errors that say what is allowed."""

from enum import IntEnum
from numbers import Integral
from typing import TypeVar

from factoriax.errors import InputError, UnknownNameError

E = TypeVar("E", bound=IntEnum)


def member(enum: type[E], value: object, kind: str) -> E:
    """Return the member of an enum with this number, or with this name in either case."""
    for candidate in enum:
        if value == candidate or str(value).upper() == candidate.name:
            return candidate
    raise UnknownNameError.among(kind, value, [candidate.name.lower() for candidate in enum])


def whole_number(value: object, what: str, lowest: int, highest: int) -> int:
    """Return the value as an `int`, or raise an `InputError` about `what` unless it is in range."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{what} must be a whole number, not {value!r}.")
    if not lowest <= int(value) <= highest:
        raise InputError(f"{what} must be from {lowest:,} to {highest:,}, not {int(value):,}.")
    return int(value)
