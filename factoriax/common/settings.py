"""Plain data into frozen dataclasses. Pydantic checks each value, and errors name the key.

Pydantic gets one field at a time. Given a whole class, it would take `memory=true` for 1, and
would fail on a field of a type that it has no schema for, such as an Optax optimiser.
"""

import contextlib
import dataclasses
import functools
import math
import re
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from factoriax.errors import InputError, UnknownNameError

T = TypeVar("T")

# By the first word of the type of pydantic's error.
_WANTED = {"bool": "true or false", "int": "a whole number", "float": "a number", "string": "text"}
_WANTED |= {"finite": "a number", "tuple": "a list", "list": "a list", "dict": "a mapping"}


def bounded(default: Any, lowest: float, highest: float | None = None) -> Any:
    """Declare a setting whose number must lie in a range. It is a plain Python value.

    Args:
        default: The setting's default. It may be None, which the range does not apply to.
        lowest: The least value that is allowed.
        highest: The greatest value that is allowed, or None for no limit.

    Returns:
        A dataclass field. Python may branch on the setting, so a change to it compiles anew.
    """
    return dataclasses.field(default=default, metadata={"ge": lowest, "le": highest})


def hyperparameter(default: float, lowest: float = -math.inf, highest: float | None = None) -> Any:
    """Declare a setting that is a traced `float32[]` inside an algorithm's `init` and `update`.

    The members of a run can differ in it, it can follow a schedule, and a change to it needs no
    compile. It cannot be None, set a shape or be tested with `if`: use 0 for off, and `jnp.where`.

    Args:
        default: The setting's default.
        lowest: The least value that is allowed.
        highest: The greatest value that is allowed, or None for no limit.

    Returns:
        A dataclass field.
    """
    metadata = {"ge": lowest, "le": highest, "traced": True}
    return dataclasses.field(default=default, metadata=metadata)


def parse(cls: type[T], data: object, prefix: str = "") -> T:
    """Return an instance from a mapping. Missing keys take defaults; unknown ones are refused."""
    fields = {field.name: field for field in dataclasses.fields(cls) if field.init}  # type: ignore[arg-type]
    hints, values = typing.get_type_hints(cls, include_extras=True), {}
    for name, raw in convert(dict, data, prefix.rstrip(".")).items():
        if name not in fields:
            raise UnknownNameError.among("key", f"{prefix}{name}", [prefix + f for f in fields])
        values[name] = value = convert(hints[name], raw, prefix + name)
        lowest, highest = map(fields[name].metadata.get, ("ge", "le"))
        limited = value is not None and lowest is not None
        if limited and (value < lowest or (highest is not None and value > highest)):
            span = f"at least {lowest}" if highest is None else f"from {lowest} to {highest}"
            raise InputError(f"{prefix}{name} must be {span}, not {value}.")
    for name, field in fields.items():
        if name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{prefix}{name} has no default: give it a value.")
    return cls(**values)


def convert(hint: Any, value: Any, key: str) -> Any:
    """Return the value as this type. `1e7` is a whole number, and a number can serve as text."""
    from pydantic_core import SchemaError, ValidationError  # the environments do without it

    with contextlib.suppress(TypeError):  # not every hint is a class
        if not isinstance(value, int | float) and isinstance(value, hint):
            return value
    if dataclasses.is_dataclass(hint) and not hasattr(hint, "apply"):  # but no Flax module
        return parse(hint, value, f"{key}.")  # type: ignore[arg-type]
    try:
        strict = hint is bool or isinstance(value, bool)
        return _adapter(hint).validate_python([value], strict=strict)[0]
    except SchemaError:
        raise InputError(f"{key} must be named by _target_, not {value!r:.80}.") from None
    except ValidationError as errors:
        raise _refusal(errors.errors()[0], key, isinstance(value, Mapping)) from None


@functools.cache
def _adapter(hint: Any) -> Any:
    """Return a validator of a list of such values, since a bare dataclass takes no options."""
    from pydantic import ConfigDict, TypeAdapter

    options = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    return TypeAdapter(list[hint], config=options | {"arbitrary_types_allowed": True})


def _refusal(error: Mapping[str, Any], key: str, nested: bool) -> InputError:
    """Return pydantic's error as one line. If the value is nested, it names the key within."""
    key += "".join(f".{part}" for part in error["loc"] if nested and str(part).isidentifier())
    if error["type"] == "literal_error":
        choices = re.split(", | or ", error["ctx"]["expected"].replace("'", ""))
        return UnknownNameError.among(key, error["input"], choices)
    wanted = _WANTED.get(error["type"].partition("_")[0])
    if error["type"] == "is_instance_of":
        name = error["ctx"]["class"]
        wanted = "a list" if name == "Sequence" else f"a {name}, named by _target_"
    cause = f" must be {wanted}, not" if wanted else f": {error['msg']}; it is"
    return InputError(f"{key}{cause} {error['input']!r:.80}.")


def flatten(
    data: Mapping[str, Any], prefix: str = "", separator: str = ".", keep_empty: bool = False
) -> dict[str, Any]:
    """Return nested mappings as one, with their keys joined. An empty one can stay, as a value."""
    flat: dict[str, Any] = {}
    for key, value in data.items():
        if isinstance(value, Mapping) and (value or not keep_empty):
            flat |= flatten(value, f"{prefix}{key}{separator}", separator, keep_empty)
        else:
            flat[f"{prefix}{key}"] = value
    return flat
