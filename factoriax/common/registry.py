"""Finding things by name, and importing each only when it is first asked for."""

import dataclasses
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any, TypeVar

from factoriax.errors import UnknownNameError

T = TypeVar("T")
U = TypeVar("U")


@dataclasses.dataclass(frozen=True)
class Deferred:
    """A registry's entry that is imported when it is looked up.

    Attributes:
        target: Where it is defined, as `package.module:attribute`.
    """

    target: str


class Registry(MutableMapping[str, T]):
    """Named things, such as levels, used like a dict. Assign to a name to add one.

    Looking up a name that it lacks raises an `UnknownNameError` that lists the choices. Listing
    the names imports nothing, while `values` and `items` import every `Deferred` entry.

    Args:
        kind: What an entry is called in an error, such as "level".
        entries: The first entries, in the order in which they are listed.
    """

    def __init__(self, kind: str, entries: Mapping[str, T | Deferred] | None = None) -> None:
        self.kind = kind
        self._entries = dict(entries or {})

    def __getitem__(self, name: str) -> T:
        if name not in self._entries:
            raise UnknownNameError.among(self.kind, name, self)
        entry = self._entries[name]
        if isinstance(entry, Deferred):
            imported: T = pkgutil.resolve_name(entry.target)
            self._entries[name] = entry = imported
        return entry

    def __setitem__(self, name: str, entry: T) -> None:
        self._entries[name] = entry

    def __delitem__(self, name: str) -> None:
        del self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __or__(self, other: Mapping[str, U]) -> dict[str, T | U]:
        return {**self, **other}

    def __repr__(self) -> str:
        return f"Registry({self.kind!r}, {list(self)})"


def on_first_use(
    owner: str, names: Mapping[str, Sequence[str]] | None = None
) -> Callable[[str], Any]:
    """Return a `__getattr__` for a module, which imports a name when somebody asks for it.

    Args:
        owner: The module's `__name__`. If it is a package, its submodules are found too.
        names: For each module that defines some of the owner's names, those names.
    """
    homes = {name: home for home, defined in (names or {}).items() for name in defined}

    def find(name: str) -> Any:
        if name in homes:
            return getattr(importlib.import_module(homes[name]), name)
        is_package = "__path__" in vars(sys.modules[owner])
        if is_package and not name.startswith("_") and importlib.util.find_spec(f"{owner}.{name}"):
            return importlib.import_module(f"{owner}.{name}")
        raise AttributeError(f"module {owner!r} has no attribute {name!r}")

    return find
