"""Plain data into frozen dataclasses, with errors that name the key."""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

from factoriax.errors import InputError, UnknownNameError

T = TypeVar("T")

_PLAIN: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    **dict.fromkeys((tuple, list, Sequence), "a list"),
    **dict.fromkeys((dict, Mapping), "a mapping"),
}


def bounded(default: Any, lowest: float, highest: float = math.inf) -> Any:
    """A dataclass field whose number must lie in this closed range."""
    return dataclasses.field(default=default, metadata={"range": (lowest, highest)})


def hyperparameter(default: float, lowest: float = -math.inf, highest: float = math.inf) -> Any:
    """A number that changes no shape. It is traced, so the members of a run can differ in it."""
    metadata = {"range": (lowest, highest), "traced": True}
    return dataclasses.field(default=default, metadata=metadata)


def parse(cls: type[T], data: object, prefix: str = "") -> T:
    """An instance from a mapping. Missing keys take their defaults; unknown ones are refused."""
    fields = {field.name: field for field in dataclasses.fields(cls) if field.init}  # type: ignore[arg-type]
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
    for name, field in fields.items():
        if name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{prefix}{name} has no default: give it a value.")
    return cls(**values)


def convert(hint: Any, value: Any, key: str) -> Any:
    """The value as this type. `1e7` is a whole number, and a number can serve as text."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        errors = []
        for choice in sorted(arguments, key=lambda choice: choice is not type(value)):
            try:
                return convert(choice, value, key)
            except InputError as error:
                errors.append(error)
        raise errors[0]
    if origin is Any or (origin not in _PLAIN and _is_instance(value, origin)):
        return value
    if origin is Literal:
        if value not in arguments:
            raise UnknownNameError.among(key, value, arguments)
        return value
    if dataclasses.is_dataclass(origin) and not hasattr(origin, "apply"):  # but no Flax module
        return parse(hint, value, f"{key}.")
    if origin in (tuple, list, Sequence) and isinstance(value, list | tuple):
        fixed = len(arguments) == len(value) and ... not in arguments
        hints = arguments if fixed else (arguments[:1] or (Any,)) * len(value)
        items = [convert(own, item, key) for own, item in zip(hints, value, strict=True)]
        return items if origin is list else tuple(items)
    if origin in (dict, Mapping) and isinstance(value, Mapping):
        return dict(value)
    number = type(value) in (int, float) and math.isfinite(value)
    if number and (origin in (float, str) or (origin is int and value == int(value))):
        return origin(value)
    if origin in (bool, str) and isinstance(value, origin):
        return value
    wanted = _PLAIN.get(origin) or f"a {getattr(origin, '__name__', origin)}, named by _target_"
    raise InputError(f"{key} must be {wanted}, not {value!r:.80}.")


def _is_instance(value: object, hint: Any) -> bool:
    return isinstance(hint, type) and isinstance(value, hint)


def flatten(data: Mapping[str, Any], prefix: str = "", separator: str = ".") -> dict[str, Any]:
    """Nested mappings as one, with their keys joined."""
    flat: dict[str, Any] = {}
    for key, value in data.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}{separator}", separator)
        else:
            flat[f"{prefix}{key}"] = value
    return flat
