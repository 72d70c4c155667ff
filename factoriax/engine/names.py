"""Actions by name, items and machines in words, and directions as characters."""

import difflib
import re
from typing import Any

from factoriax.engine.constants import Action, Direction, ItemType, Machine
from factoriax.errors import UnknownNameError

ARROWS = dict(zip(Direction, "<>^v", strict=True))


def words(thing: ItemType | Machine) -> str:
    return thing.name.lower().replace("_", " ")


def action_named(name: str) -> Action:
    """In either case, with spaces, hyphens or underscores: `place conveyor belt`."""
    key = re.sub(r"[\s_-]+", "_", name.strip().upper())
    if key in Action.__members__:
        return Action[key]
    near = difflib.get_close_matches(key[:60], Action.__members__, n=4, cutoff=0.4)
    guess = f" The nearest: {', '.join(near).lower()}." if near else ""
    raise UnknownNameError(f"Unknown action {name[:60]!r}.{guess} Action lists them all.")


def numbered(action: Any) -> Any:
    """An action or a list of them, with numbers in place of any names."""
    if isinstance(action, list | tuple):
        return [numbered(one) for one in action]
    return int(action_named(action)) if isinstance(action, str) else action
