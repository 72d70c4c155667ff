"""Names that a public module imports only when they are first used."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any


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
        is_package = hasattr(sys.modules[owner], "__path__")
        if is_package and not name.startswith("_") and importlib.util.find_spec(f"{owner}.{name}"):
            return importlib.import_module(f"{owner}.{name}")
        raise AttributeError(f"module {owner!r} has no attribute {name!r}")

    return find
