"""Actions by name, items and machines in words, and directions as characters."""

import difflib
import re
from typing import Any

from factoriax.errors import UnknownNameError
from factoriax.game.engine.constants import Action, Direction, ItemType, Machine

ARROWS = dict(zip(Direction, "<>^v", strict=True))
COMPASS = {"west": "left", "east": "right", "north": "up", "south": "down"}
# Patterns of plain words, and the game's own for them.
_PLAIN_WORDS = {
    "an?|the|to": "",
    **COMPASS,
    "^(?:move|go|walk|step)(?= +(?:left|right|up|down)$)": "",
    "^turn(?: +face)?": "face",
    "^pick up": "pickup",
    "^(?:no op|do nothing)": "noop",
    "^done": "repair",
    "^dig": "mine",
    "^make": "craft",
    "(?:conveyor )?belt|conveyor": "conveyor belt",
    "(?:science )?lab": "science lab",
    r"tier ([123])": r"tier\1",
}


def words(thing: ItemType | Machine) -> str:
    return thing.name.lower().replace("_", " ")


def in_full(name: str) -> str:
    """A name as the enums spell it, in lower case: `Place a belt` is `place_conveyor_belt`."""
    said = " ".join(re.sub(r"[_-]", " ", name.lower()).strip(" \t\r\n.!*`'\"").split())
    for plain, own in _PLAIN_WORDS.items():
        said = re.sub(rf"\b(?:{plain})\b", own, said)
    return "_".join(said.split())


def action_named(name: str) -> Action:
    """Return the action with this name, in either case, or described in plain words.

    Args:
        name: A member of `Action`, such as `PLACE_CONVEYOR_BELT`, or words for one, such as
            "place belt", "move left" or "wait".

    Returns:
        The action, which is also its number.

    Raises:
        UnknownNameError: If no action has that name. The message lists the nearest.
    """
    key = in_full(name).upper()
    if key == "WAIT":  # not among the plain words, since a skill has that name
        return Action.NOOP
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
