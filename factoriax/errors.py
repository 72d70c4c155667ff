"""The error for input that a user can correct."""

import difflib
from collections.abc import Iterable

__all__ = ["InputError", "UnknownNameError"]


class InputError(ValueError):
    """Input that the user can correct, such as a setting, an argument or a file.

    Its message names the cause. The commands print that without a traceback, and exit with status
    2. Raise it from a plug-in to refuse a setting in the same way.
    """


class UnknownNameError(InputError, KeyError):
    """A name that is not among the valid choices.

    It is also a `KeyError`, so that a registry such as `LEVELS` fails as a dict would.
    """

    @classmethod
    def among(cls, kind: str, name: object, choices: Iterable[str]) -> "UnknownNameError":
        """Make the error for a name, with the nearest choice and a list of them all.

        Args:
            kind: What was looked for, such as "level".
            name: The name that was given.
            choices: The valid names.

        Returns:
            The error, for the caller to raise.
        """
        names = list(choices)
        close = difflib.get_close_matches(str(name), names, n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        return cls(f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(names) or '(none)'}.")

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote it
