"""When two of our objects are the same: when they are made of the same parts.

Environments compare this way, so that equal ones share what `jit` compiled. The cache of programs
uses the same digest for its keys.
"""

import dataclasses
import enum
import functools
import hashlib
import inspect
import sys
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

_LIBRARIES = ("builtins", "_operator", "jax", "numpy", "flax", "optax")


def digest(part: Any, foreign: Callable[[Any], Any], opaque: Any = ()) -> str:
    """Return a digest that differs whenever two parts could act differently.

    A user's object, function or class may read anything, so `foreign` is asked to stand for it,
    and also for any instance of the `opaque` classes.
    """
    return hashlib.sha256(repr(_described(part, foreign, opaque, {})).encode()).hexdigest()


def _is_ours(module: object) -> bool:
    return str(module).startswith("factoriax.")


def _name_of(named: Any) -> tuple[str, str] | None:
    """Return the name that stands for this function or class, in our package or a library."""
    module, name = str(getattr(named, "__module__", "")), str(getattr(named, "__name__", ""))
    is_known = _is_ours(module) or module.partition(".")[0] in _LIBRARIES
    return (module, name) if is_known and getattr(sys.modules[module], name, 0) is named else None


def attributes(part: Any) -> dict[str, Any]:
    """Return an object's own, less those that only remember a result or its identity."""
    return {
        name: value
        for name, value in sorted(vars(part).copy().items())
        if name != "_origin"
        and not isinstance(getattr(type(part), name, None), functools.cached_property)
    }


def _described(
    part: Any, foreign: Callable[[Any], Any], opaque: Any, open_ones: dict[int, int]
) -> Any:
    """`open_ones` has the depth of each part that encloses this one, which may refer back to it."""

    def each(*parts: Any) -> list[Any]:
        enclosing = open_ones | {id(part): len(open_ones)}
        return [_described(inner, foreign, opaque, enclosing) for inner in parts]

    if isinstance(part, opaque):
        return "opaque", foreign(part)
    if isinstance(part, enum.Enum):
        return each(type(part), part.name, part.value)
    if part is None or type(part) in (bool, int, float, str, bytes, range):
        return part
    if id(part) in open_ones:
        return "enclosing", open_ones[id(part)]
    if isinstance(part, np.ndarray | np.generic | jax.Array) and _is_readable(part):
        return str(part.dtype), part.shape, hashlib.sha256(np.asarray(part).tobytes()).digest()
    if isinstance(part, jax.ShapeDtypeStruct):
        return "shape", str(part.dtype), part.shape, part.weak_type
    if isinstance(part, tuple | list):
        return each(type(part), *part)
    if type(part) in (set, frozenset):
        return "set", sorted(each(*part), key=repr)
    if isinstance(part, Mapping):
        return "mapping", each(*part.items())
    if type(part) is functools.partial:
        return "partial", each(part.func, part.args, part.keywords, vars(part))
    if inspect.ismethod(part):
        return "method", each(part.__func__.__name__, part.__self__)
    if callable(part) and (name := _name_of(part)):
        return name
    if inspect.isfunction(part) and _is_ours(module := part.__globals__.get("__name__")):
        cells = [cell.cell_contents for cell in part.__closure__ or ()]
        given = cells, part.__defaults__, part.__kwdefaults__, vars(part)
        return module, list(part.__code__.co_positions()), each(*given)
    if _is_ours(type(part).__module__) and _name_of(type(part)):
        if hasattr(part, "__dict__"):
            return each(type(part), attributes(part))
        if dataclasses.is_dataclass(part):
            return each(type(part), *(getattr(part, f.name) for f in dataclasses.fields(part)))
    return "foreign", foreign(part)


def _is_readable(array: Any) -> bool:
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    return not (is_key or isinstance(array, jax.core.Tracer) or array.dtype == object)


class EqualByParts:
    """Equal to its copies, and to any other that is made of the same built-in parts.

    A user's function may read values that have changed since the last compile, so an object that
    holds one is equal only to its copies. Setting an attribute makes it a new object.
    """

    _origin: str

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        vars(self).pop("_fingerprint", None)
        vars(self)["_origin"] = uuid.uuid4().hex

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "_fingerprint"}

    @functools.cached_property
    def _fingerprint(self) -> str:
        def stand_in(part: Any) -> Any:
            if isinstance(part, EqualByParts):
                return "itself" if part is self else part._fingerprint
            return self._origin, id(part)

        return digest((type(self), attributes(self)), stand_in, EqualByParts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EqualByParts) and self._fingerprint == other._fingerprint

    def __hash__(self) -> int:
        return hash(self._fingerprint)
