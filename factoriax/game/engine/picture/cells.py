"""Every cell that `pixels` can show, set pixel by pixel so that no library's version alters it."""

import functools
import math

import numpy as np

from factoriax.game.engine.constants import (
    NUM_ITEMS,
    ORE_OF_BLOCK,
    ORES,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.picture import PIXEL_CELL
from factoriax.game.engine.picture.colours import (
    FLAME,
    GROUND,
    INK,
    ITEM,
    MACHINE,
    PLAYER,
    STEEL,
    WHITE,
    YELLOW,
    Colour,
)

# What lies on a tile: 0 for nothing, an ore's item number, or one of these.
PRODUCT, RUNNING, PLAYER_ON_TOP = len(ORES) + 1, len(ORES) + 2, len(ORES) + 3
_WAYS = len(Direction) + 1
# One more pixel lights up at each of these counts.
COUNT_STEPS = (*range(1, 17), 20, 24, 32, 48, 64, 128, 256, 512)
CLOCK_STEPS = PIXEL_CELL**2

# The atlas holds three tables, one after another. These are their axes.
TILE_AXES = (len(BlockType), len(Machine), _WAYS, PLAYER_ON_TOP + _WAYS)
STACK_AXES = (NUM_ITEMS, len(COUNT_STEPS) + 1, 2)
FIRST_STACK = math.prod(TILE_AXES)
FIRST_CLOCK = FIRST_STACK + math.prod(STACK_AXES)

_ORE = "#....# ..#... ....#. .#.... ...#.. #....#"
_MACHINES = {
    Machine.MINER: "...... .####. .####. .####. ..##.. ......",
    Machine.PALLET: "...... .####. .oooo. .####. .oooo. ......",
    Machine.CONVEYOR_BELT: "...... .####. .####. .####. .####. ......",
    Machine.ASSEMBLER: "...... .o##o. .####. .####. .o##o. ......",
    Machine.ARM: "...... .#..#. .####. ..##.. .o##o. ......",
    Machine.ROCKET: "...... ..oo.. ..##.. .####. .o##o. ......",
    Machine.FURNACE: "...... ..##.. .####. .#oo#. .#oo#. ......",
    Machine.SCIENCE_LAB: "...... ..##.. ..##.. .####. .####. ......",
    Machine.SPLITTER: "...... .####. .####. ..##.. ..##.. ......",
    Machine.CROSSING: "...... ..##.. .####. .####. ..##.. ......",
}
_LOAD = "...... ...... ..##.. ..##.. ...... ......"
# These two face right.
_TAB = "...... ...... .....o .....o ...... ......"
_PLAYER = "...... .##... .###o. .###o. .##... ......"
_QUARTER_TURNS = {Direction.RIGHT: 0, Direction.UP: 1, Direction.LEFT: 2, Direction.DOWN: 3}


def _stamp(cells: np.ndarray, art: str, colour: Colour, turns: int = 0) -> None:
    """Paints `#` in the colour and `o` in ink, on every one of the cells."""
    marks = np.rot90(np.array([list(row) for row in art.split()]), turns)
    cells[..., marks == "#", :] = colour
    cells[..., marks == "o", :] = INK


def _tiles() -> np.ndarray:
    """The rim of a cell keeps its ground and its machine's direction, whatever is on top."""
    cells = np.zeros((*TILE_AXES, PIXEL_CELL, PIXEL_CELL, 3), np.uint8)
    for block, colour in GROUND.items():
        cells[block] = colour
    for block, ore in ORE_OF_BLOCK.items():
        _stamp(cells[block], _ORE, ITEM[ore])
    for kind, art in _MACHINES.items():
        _stamp(cells[:, kind], art, MACHINE[kind])
    loads = {**{int(ore): ITEM[ore] for ore in ORES}, PRODUCT: WHITE, RUNNING: FLAME}
    for load, colour in loads.items():
        _stamp(cells[:, :, :, load], _LOAD, colour)
    _stamp(cells[:, :, :, PLAYER_ON_TOP], _LOAD, PLAYER)
    for way, turns in _QUARTER_TURNS.items():
        _stamp(cells[:, 1:, way], _TAB, INK, turns)
        _stamp(cells[:, :, :, PLAYER_ON_TOP + way], _PLAYER, PLAYER, turns)
    return cells


def _gauges(steps: int, colour: Colour) -> np.ndarray:
    """`[steps + 1, rows, PIXEL_CELL, 3]`: from no pixel lit to all of them, in reading order."""
    lit = np.arange(steps) < np.arange(steps + 1)[:, None]
    return (lit[..., None] * np.array(colour, np.uint8)).reshape(steps + 1, -1, PIXEL_CELL, 3)


def _stacks() -> np.ndarray:
    """The item's colour on top, then its count, then a bar if it can be crafted."""
    cells = np.zeros((*STACK_AXES, PIXEL_CELL, PIXEL_CELL, 3), np.uint8)
    for item in tuple(ItemType)[1:]:
        cells[item, :, :, 0, :-1] = ITEM[item]
    cells[:, :, :, 1:-1] = _gauges(len(COUNT_STEPS), WHITE)[:, None]
    cells[:, :, 1, -1] = YELLOW
    return cells


@functools.cache
def atlas() -> np.ndarray:
    """`uint8[cells, PIXEL_CELL, PIXEL_CELL, 3]`."""
    tables = (_tiles(), _stacks(), _gauges(CLOCK_STEPS, STEEL))
    return np.concatenate([table.reshape(-1, PIXEL_CELL, PIXEL_CELL, 3) for table in tables])
