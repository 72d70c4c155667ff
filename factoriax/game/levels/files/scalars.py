"""Single values as other programs write them, read the same way in both formats."""

import contextlib

from factoriax.errors import InputError


def exact(number: str) -> int | float:
    """`12.0` and `1e3` as whole numbers."""
    value = float(number)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def writable(text: str) -> str:
    """Escapes can spell what no file or terminal takes. Two halves of a character are joined."""
    if "\0" not in text:
        with contextlib.suppress(UnicodeDecodeError):
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
    raise InputError(f"{text[:60]!r} has an escape that stands for no character.")
