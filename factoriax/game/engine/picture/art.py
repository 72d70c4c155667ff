"""The drawing of each machine, the player and each item.

Each machine has an outline and a mark of its own. An ore keeps one shape on the ground, in the hand
and on its plate.
"""

from factoriax.game.engine.constants import (
    MACHINE_ITEM_OFFSET,
    ORES,
    SCIENCE_PACKS,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.picture.colours import (
    FLAME,
    INK,
    ITEM,
    MACHINE,
    PLAYER,
    SLATE,
    STEEL,
    WHITE,
    YELLOW,
    Colour,
    mix,
)
from factoriax.game.engine.picture.pen import Pen, ring


def _track(pen: Pen, colour: Colour) -> None:
    pen.box(INK, 0, 6, 32, 26, outline=False)
    pen.box(STEEL, 0, 7, 32, 25, outline=False)
    pen.box(colour, 0, 8.5, 32, 23.5, outline=False)


def _chevron(pen: Pen, x: float, colour: Colour = YELLOW) -> None:
    pen.line(colour, 2, x - 2, 12, x + 2, 16, x - 2, 20)


def _belt(pen: Pen, colour: Colour) -> None:
    _track(pen, colour)
    _chevron(pen, 6)
    _chevron(pen, 16)
    _chevron(pen, 26)


def _splitter(pen: Pen, colour: Colour) -> None:
    """Items leave by the two sides."""
    pen.shape(colour, 0.5, 8, 7, 8, 7, 0.5, 25, 0.5, 29, 16, 25, 31.5, 7, 31.5, 7, 24, 0.5, 24)
    pen.line(WHITE, 2, 4, 16, 16, 16, 16, 6, 16, 26)
    pen.shape(WHITE, 16, 2, 21.5, 9, 10.5, 9, outline=False)
    pen.shape(WHITE, 16, 30, 21.5, 23, 10.5, 23, outline=False)


def _crossing(pen: Pen, direction: int) -> None:
    down = direction in (Direction.LEFT, Direction.RIGHT)
    right = direction in (Direction.LEFT, Direction.UP)
    vertical = Direction.DOWN if down else Direction.UP
    for way in (vertical, Direction.RIGHT if right else Direction.LEFT):
        lane = pen.facing(way)
        lane.box(INK, 0, 8.5, 32, 23.5, outline=False)
        lane.box(STEEL, 0, 9.5, 32, 22.5, outline=False)
        lane.box(MACHINE[Machine.CROSSING], 0, 10.5, 32, 21.5, outline=False)
        if direction:
            lane.line(WHITE, 1.8, 3, 16, 25, 16)
            lane.shape(WHITE, 31, 16, 24.5, 11.5, 24.5, 20.5, outline=False)


def _miner(pen: Pen, colour: Colour) -> None:
    for y in (4.5, 22.5):
        pen.box(SLATE, 4, y, 19, y + 5)
    pen.shape(STEEL, 20, 9.5, 31.3, 16, 20, 22.5)
    pen.line(INK, 0.9, 23.5, 11.7, 22, 21)
    pen.line(INK, 0.9, 27, 13.7, 25.8, 19)
    pen.box(colour, 2.5, 8, 20.5, 24)
    pen.disc(mix(colour, INK, 0.3), 11.5, 16, 4.5)


def _arm(pen: Pen, colour: Colour) -> None:
    pen.disc(SLATE, 9, 16, 7.5)
    for shade, width in ((INK, 2), (colour, 0)):
        pen.line(shade, 4 + width, 9, 16, 21, 16)
        pen.line(shade, 2.4 + width, 29.5, 11, 25, 9.5, 21, 16, 25, 22.5, 29.5, 21)
    pen.disc(WHITE, 9, 16, 2.8)


def _pallet(pen: Pen, colour: Colour) -> None:
    pen.box(mix(colour, INK, 0.45), 5.5, 4, 26.5, 28)
    for y in (4, 13, 22):
        pen.box(mix(colour, WHITE, 0.15), 3, y, 29, y + 6)
        for x in (6, 26):
            pen.disc(INK, x, y + 3, 0.7, outline=False)


def _assembler(pen: Pen, colour: Colour) -> None:
    pen.shape(colour, 6, 3, 26, 3, 29, 6, 29, 26, 26, 29, 6, 29, 3, 26, 3, 6)
    pen.shape(mix(colour, WHITE, 0.85), *ring(16, 15, *[10, 10, 7.4, 7.4] * 8))
    pen.disc(colour, 16, 15, 3.4)


def _furnace(pen: Pen, colour: Colour) -> None:
    pen.box(SLATE, 20, 1.5, 25.5, 10)
    pen.shape(colour, 3, 29, 3, 13, 6, 7.5, 11, 4.5, 21, 4.5, 26, 7.5, 29, 13, 29, 29)
    pen.shape(INK, 8.5, 28.5, 8.5, 16, 12, 11, 20, 11, 23.5, 16, 23.5, 28.5)
    pen.shape(FLAME, 11, 27, 10.5, 21, 13.5, 17, 14.5, 19.5, 17, 13, 21.5, 21, 21, 27)
    pen.shape(YELLOW, 13.5, 26.5, 16.2, 20, 18.5, 26.5, outline=False)


def _lab(pen: Pen, colour: Colour) -> None:
    pen.disc(colour, 16, 16, 13.5)
    pen.shape(WHITE, 13, 6.5, 19, 6.5, 19, 13, 24, 24, 8, 24, 13, 13)
    pen.shape(mix(colour, WHITE, 0.4), 11.6, 18, 20.4, 18, 22.6, 23, 9.4, 23, outline=False)


def _rocket(pen: Pen, colour: Colour) -> None:
    pen.shape(FLAME, 13, 25, 19, 25, 16, 31.3)
    pen.shape(PLAYER, 16, 12, 26, 22, 26, 28.5, 16, 23, 6, 28.5, 6, 22)
    pen.shape(colour, 16, 0.8, 20, 5.5, 21.5, 12, 20.5, 25.5, 11.5, 25.5, 10.5, 12, 12, 5.5)
    pen.shape(PLAYER, 16, 0.8, 20.2, 6.5, 11.8, 6.5)
    pen.disc(MACHINE[Machine.ASSEMBLER], 16, 13, 2.7)


_TURNING = {
    Machine.CONVEYOR_BELT: _belt,
    Machine.SPLITTER: _splitter,
    Machine.MINER: _miner,
    Machine.ARM: _arm,
}
_UPRIGHT = {
    Machine.PALLET: _pallet,
    Machine.ASSEMBLER: _assembler,
    Machine.FURNACE: _furnace,
    Machine.SCIENCE_LAB: _lab,
    Machine.ROCKET: _rocket,
}


def draw_machine(pen: Pen, kind: Machine, direction: int) -> None:
    """A machine whose work has no direction stays upright, and shows its own by a small tab."""
    if kind == Machine.CROSSING:
        _crossing(pen, direction)
    elif kind in _TURNING:
        _TURNING[kind](pen.facing(direction), MACHINE[kind])
    else:
        if direction:
            pen.facing(direction).shape(INK, 28, 12, 32, 16, 28, 20, outline=False)
        _UPRIGHT[kind](pen, MACHINE[kind])


def draw_player(pen: Pen, direction: int) -> None:
    """A round helmet, whose visor and pointer face the tile in front."""
    pen = pen.facing(direction)
    pen.disc(WHITE, 15, 16, 11.6, outline=False)
    pen.shape(WHITE, 31.3, 16, 22, 8.5, 22, 23.5)
    pen.disc(PLAYER, 15, 16, 10)
    pen.line(INK, 7.5, 18.6, 12.8, 18.6, 19.2)
    for y in (13, 19):
        pen.disc(WHITE, 19.2, y, 1.7, outline=False)
    pen.line(mix(PLAYER, WHITE, 0.55), 1.6, 11.5, 10.3, 9.3, 12.6, 8.4, 15.5)


_ORE_OF_PLATE = {
    ItemType.IRON_PLATE: ItemType.IRON_ORE,
    ItemType.COPPER_PLATE: ItemType.COPPER_ORE,
    ItemType.TIN_PLATE: ItemType.TIN_ORE,
    ItemType.WAFER: ItemType.SILICON,
}


def _ore(pen: Pen, item: ItemType, colour: Colour) -> None:
    light = mix(colour, WHITE, 0.42)
    match item:
        case ItemType.COAL:
            pen.shape(colour, *ring(16, 16, 15, 9, 14, 10, 15, 9, 14, 9, 15, 10, 13, 9))
            pen.shape(light, 10, 12, 16, 10, 13, 17, outline=False)
        case ItemType.IRON_ORE:
            pen.shape(colour, 3, 12, 11, 4, 28, 5, 29, 20, 21, 28, 4, 27)
            pen.shape(light, 5, 12, 11.5, 5.5, 26, 6.3, 20, 13, outline=False)
        case ItemType.COPPER_ORE:
            pen.disc(colour, 16, 16, 12.5)
            pen.disc(light, 12, 12, 4, outline=False)
        case ItemType.TIN_ORE:
            pen.shape(colour, 16, 2, 30, 28, 2, 28)
            pen.shape(mix(colour, INK, 0.2), 16.5, 6, 27.5, 26.6, 18, 26.6, outline=False)
        case ItemType.SILICON:
            pen.shape(colour, 16, 0.5, 26, 16, 16, 31.5, 6, 16)
            pen.shape(light, 15.5, 4, 15.5, 16, 8, 16, outline=False)
        case ItemType.LIMESTONE:
            pen.box(colour, 1.5, 16, 26, 25)
            pen.box(colour, 6, 7, 30.5, 16)


def _science_pack(pen: Pen, tier: int, colour: Colour) -> None:
    """A cone, a ball and a cube, from tier 1 up."""
    pen.box(WHITE, 12, 2, 20, 14)
    if tier == 0:
        pen.shape(colour, 12, 11, 20, 11, 29, 29, 3, 29)
    elif tier == 1:
        pen.disc(colour, 16, 19.5, 10.5)
    else:
        pen.box(colour, 5, 11, 27, 29)


def _part(pen: Pen, item: ItemType, colour: Colour) -> None:
    match item:
        case ItemType.FRAME:
            for shade, width in ((INK, 6), (colour, 3.5)):
                pen.line(shade, width, 6, 26, 6, 6, 26, 6, 26, 26, 6, 26, 26, 6)
        case ItemType.CIRCUIT:
            for at in (10, 16, 22):
                pen.line(INK, 2.4, at, 2.5, at, 29.5)
                pen.line(INK, 2.4, 2.5, at, 29.5, at)
            pen.box(colour, 6, 6, 26, 26)
            pen.box(YELLOW, 12, 12, 20, 20)
        case ItemType.WIRE:
            for shade, width in ((INK, 6), (colour, 3.5)):
                pen.line(shade, width, 4, 25, 9, 7, 14, 25, 19, 7, 24, 25, 28, 10)
        case ItemType.MOTOR:
            pen.box(STEEL, 22, 13, 31, 19)
            pen.box(colour, 2, 7, 24, 25)
            for y in (11.5, 16, 20.5):
                pen.line(WHITE, 1.6, 7, y, 19, y)
        case ItemType.SENSOR:
            pen.shape(WHITE, 1, 16, 9, 7, 23, 7, 31, 16, 23, 25, 9, 25)
            pen.disc(colour, 16, 16, 7)
            pen.disc(INK, 16, 16, 2.5)
        case ItemType.REFRACTORY:
            for x, y in ((2, 17), (16, 17), (9, 7)):
                pen.box(colour, x, y, x + 14, y + 10)
        case ItemType.HULL:
            pen.shape(colour, 16, 2, 24, 9, 27, 29, 5, 29, 8, 9)
            pen.line(INK, 1.4, 7, 20, 25, 20)
        case ItemType.ENGINE_UNIT:
            pen.shape(FLAME, 9, 21, 23, 21, 16, 31)
            pen.shape(colour, 9, 2, 23, 2, 23, 8, 20, 10, 28, 22, 4, 22, 12, 10, 9, 8)
        case ItemType.AVIONICS:
            pen.box(colour, 2, 6, 30, 26)
            pen.line(WHITE, 2, 6, 17, 11, 17, 14, 10, 18, 22, 21, 16, 26, 16)
        case ItemType.ROCKET_CORE:
            pen.shape(colour, *ring(16, 16, *[15, 9] * 8))
            pen.disc(FLAME, 16, 16, 5)


def draw_item(pen: Pen, item: ItemType) -> None:
    colour = ITEM[item]
    if item in ORES:
        _ore(pen, item, colour)
    elif item in _ORE_OF_PLATE:
        pen.box(colour, 2, 6, 30, 26)
        _ore(pen.inset(16, 16, 15), _ORE_OF_PLATE[item], ITEM[_ORE_OF_PLATE[item]])
    elif item in SCIENCE_PACKS:
        _science_pack(pen, SCIENCE_PACKS.index(item), colour)
    elif item >= ItemType.MINER:
        kind = Machine(item - MACHINE_ITEM_OFFSET)
        turned = kind in (Machine.SPLITTER, Machine.CROSSING)
        draw_machine(pen, kind, Direction.UP if turned else 0)
    else:
        _part(pen, item, colour)
