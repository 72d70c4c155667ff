"""The error for input that a user can correct."""

import difflib
from collections.abc import Iterable

__all__ = ["InputError", "UnknownNameError"]


class InputError(ValueError):
    """Bad input. The commands print its message without a traceback."""


class UnknownNameError(InputError, KeyError):
    """A name that is not among the valid choices, which the message lists."""

    @classmethod
    def among(cls, kind: str, name: object, choices: Iterable[str]) -> "UnknownNameError":
        names = list(choices)
        close = difflib.get_close_matches(str(name), names, n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        return cls(f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(names) or '(none)'}.")

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote it
