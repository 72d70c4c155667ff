"""A piece is a machine and the way that it faces, in one byte. A blueprint is a plane of them."""

import functools
from typing import Any

import numpy as np

from factoriax.game.engine.books import BOOKS
from factoriax.game.engine.constants import CRAFTERS, ORES, Direction, ItemType, Machine
from factoriax.game.engine.recipes import Recipe
from factoriax.game.factories.levels import CANVAS

BOOK = BOOKS["base"]
KINDS = (
    Machine.MINER,
    Machine.CONVEYOR_BELT,
    Machine.ARM,
    Machine.SPLITTER,
    Machine.CROSSING,
    Machine.FURNACE,
    Machine.ASSEMBLER,
)
"""The seven kinds of machine that a kit holds, in the order of `FactoryTask.kit`."""


@functools.cache
def piece(kind: int, facing: int = Direction.DOWN) -> int:
    """Return the byte that stands for a machine and its facing in a blueprint.

    Args:
        kind: A `Machine`.
        facing: A `Direction`. A furnace, an assembler or a pallet works the same whichever way it
            faces, so its piece always faces down.

    Returns:
        `kind | facing << 4`.
    """
    return kind | (Direction.DOWN if kind in (*CRAFTERS, Machine.PALLET) else facing) << 4


def kind_of(pieces: Any) -> Any:
    return pieces & 15


def facing_of(pieces: Any) -> Any:
    return pieces >> 4


def upright(pieces: Any) -> Any:
    """With the machines whose facing has no effect turned down, as `piece` has them."""
    kinds = kind_of(pieces)
    idle = (kinds[..., None] == np.array([*CRAFTERS, Machine.PALLET], np.uint8)).any(axis=-1)
    return idle * (kinds | int(Direction.DOWN) << 4) + ~idle * pieces


SINK = piece(Machine.PALLET)
PIECES = (0, *dict.fromkeys(piece(kind, way) for kind in KINDS for way in Direction))
"""The 23 pieces that a designer can put on a tile, in the order of the actions. 0 is no machine."""


def action_for(choice: Any, x: Any, y: Any, canvas: int = CANVAS) -> Any:
    """Return the blueprint's action that puts `PIECES[choice]` on a tile."""
    return (choice * canvas + y) * canvas + x


def stop_action(canvas: int = CANVAS) -> int:
    """Return the blueprint's last action, which ends the design."""
    return len(PIECES) * canvas**2


def crossing(first: int, second: int) -> int:
    """The crossing whose lanes run these two ways, one of them horizontal."""
    across, along = sorted((first, second))
    return piece(Machine.CROSSING, 1 + (across == Direction.LEFT) + 2 * (along == Direction.UP))


def counts(pieces: Any) -> Any:
    """`[..., 7]`: how many of each kind stand in `[..., H, W]` blueprints."""
    kinds = np.array(KINDS, np.uint8)[:, None, None]
    return (kind_of(pieces)[..., None, :, :] == kinds).sum((-2, -1), dtype=np.int32)


def recipe_for(item: int) -> Recipe:
    recipe = BOOK.get(item)
    assert recipe is not None
    return recipe


def inputs_of(item: int) -> list[ItemType]:
    return [] if item in ORES else [part for part, _ in recipe_for(item).inputs]


def parts_of(item: int) -> list[ItemType]:
    """The item and all that goes into it, once for each use."""
    return [ItemType(item), *(part for first in inputs_of(item) for part in parts_of(first))]


def ores_of(item: int) -> list[ItemType]:
    return [part for part in parts_of(item) if part in ORES]
