"""When two environments may share what `jit` compiled for one of them."""

import dataclasses
import functools
import hashlib
import inspect
import sys
import uuid
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np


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
    def _fingerprint(self) -> bytes:
        parts = {name: part for name, part in vars(self).items() if name != "_origin"}
        return hashlib.sha256(repr(_described((type(self), parts), self._origin)).encode()).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EqualByParts) and self._fingerprint == other._fingerprint

    def __hash__(self) -> int:
        return hash(self._fingerprint)


def _is_ours(named: Any) -> bool:
    """Whether this function or class is the one that its name stands for in our package."""
    module = str(named.__module__)
    found = getattr(sys.modules.get(module), named.__name__, None)
    return module.startswith("factoriax.") and found is named


def _described(part: Any, origin: str) -> Any:
    """Plain data that differs whenever two parts could act differently."""

    def each(*parts: Any) -> list[Any]:
        return [_described(inner, origin) for inner in parts]

    if part is None or isinstance(part, int | float | str):
        return part
    if isinstance(part, np.ndarray | np.generic | jax.Array) and _is_readable(part):
        return str(part.dtype), part.shape, hashlib.sha256(np.asarray(part).tobytes()).digest()
    if type(part) in (tuple, list, frozenset):
        return type(part).__name__, each(
            *(sorted(part, key=repr) if type(part) is frozenset else part)
        )
    if isinstance(part, EqualByParts):
        return part._fingerprint
    if isinstance(part, Mapping):
        return "mapping", each(*part.items())
    if type(part) is functools.partial:
        return "partial", each(part.func, part.args, part.keywords, vars(part))
    if inspect.ismethod(part):
        return "method", part.__name__, each(part.__self__)
    if (inspect.isfunction(part) or inspect.isclass(part)) and _is_ours(part):
        return "named", part.__module__, part.__name__
    if dataclasses.is_dataclass(part) and _is_ours(type(part)):
        return "fields", each(
            type(part), *(getattr(part, f.name) for f in dataclasses.fields(part))
        )
    return "foreign", origin, id(part)


def _is_readable(array: Any) -> bool:
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    return not (is_key or isinstance(array, jax.core.Tracer))
