"""Plain data into frozen dataclasses, with errors that name the key."""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from factoriax.errors import InputError, UnknownNameError

T = TypeVar("T")

_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def bounded(default: Any, lowest: float, highest: float = math.inf) -> Any:
    """A dataclass field whose number must lie in this closed range."""
    return dataclasses.field(default=default, metadata={"range": (lowest, highest)})


def parse(cls: type[T], data: object, prefix: str = "") -> T:
    """An instance from a mapping. Missing keys take their defaults; unknown ones are refused."""
    fields = {field.name: field for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
    hints = typing.get_type_hints(cls)
    values = {}
    for name, raw in convert(dict, data, prefix.rstrip(".")).items():
        if name not in fields:
            raise UnknownNameError.among("key", f"{prefix}{name}", [prefix + f for f in fields])
        values[name] = value = convert(hints[name], raw, prefix + name)
        if value is not None and "range" in fields[name].metadata:
            lowest, highest = fields[name].metadata["range"]
            if not lowest <= value <= highest:
                span = f"from {lowest} to {highest}" if highest < math.inf else f"at least {lowest}"
                raise InputError(f"{prefix}{name} must be {span}, not {value}.")
    return cls(**values)


def convert(hint: Any, value: Any, key: str) -> Any:
    """The value as this type. `1e7` is a whole number, and a number can serve as text."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else convert(arguments[0], value, key)
    if origin is Literal:
        if value not in arguments:
            raise UnknownNameError.among(key, value, arguments)
        return value
    if dataclasses.is_dataclass(origin):
        return parse(hint, value, f"{key}.")
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(convert(arguments[0], item, key) for item in value)
    if origin is dict and isinstance(value, Mapping):
        return dict(value)
    number = type(value) in (int, float) and math.isfinite(value)
    if number and (origin in (float, str) or (origin is int and value == int(value))):
        return origin(value)
    if origin in (bool, str) and isinstance(value, origin):
        return value
    wanted = _WANTED.get(origin, "a list" if origin is tuple else "a mapping")
    raise InputError(f"{key} must be {wanted}, not {value!r}.")


def flatten(data: Mapping[str, Any], prefix: str = "", separator: str = ".") -> dict[str, Any]:
    """Nested mappings as one, with their keys joined."""
    flat: dict[str, Any] = {}
    for key, value in data.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}{separator}", separator)
        else:
            flat[f"{prefix}{key}"] = value
    return flat
