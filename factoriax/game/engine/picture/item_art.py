"""Each item. An ore keeps one shape on the ground, in the hand and on its plate."""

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
    STEEL,
    WHITE,
    YELLOW,
    Colour,
    mix,
)
from factoriax.game.engine.picture.machine_art import draw_machine
from factoriax.game.engine.picture.pen import Pen, ring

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
