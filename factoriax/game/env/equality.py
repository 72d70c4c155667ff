"""When two environments may share what `jit` compiled for one of them."""

import functools
import uuid
from typing import Any

from factoriax.trainer.caching.description import attributes, digest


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
