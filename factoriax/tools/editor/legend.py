"""Tiles as a legend's entries, and the characters that stand for them."""

import itertools
import string
from collections.abc import Container, Iterator

from factoriax.errors import InputError
from factoriax.game.engine.constants import (
    MACHINES,
    MAX_ORE,
    MINEABLE_BLOCKS,
    BlockType,
    Direction,
    Machine,
)
from factoriax.game.engine.names import ARROWS
from factoriax.game.engine.tiles import SLOT_NAMES
from factoriax.game.levels.files.nodes import Node
from factoriax.tools.editor.draft import Stacks, Tile, stacks
from factoriax.tools.editor.splice import key_name

BUILT_IN = {".": Tile(), "~": Tile(BlockType.WATER), "@": Tile(player=True)}
_CJK = range(0x4E00, 0xA000)  # for a map with more kinds of tile than ASCII has characters


def fields_of(node: Node) -> dict[str, Node]:
    return {key_name(key.text()): value for key, value in node.pairs()}


def read_entry(symbol: str, node: Node) -> Tile:
    """The tile of an entry that the level's reader has accepted."""
    if node.is_text:
        thing = node.member("block or machine", [*BlockType, *MACHINES])
        fields = {"block" if isinstance(thing, BlockType) else "machine": node}
    else:
        fields = fields_of(node)
    block = fields["block"].member("block", BlockType) if "block" in fields else BlockType.DIRT
    return Tile(
        block,
        fields["ore"].integer() if "ore" in fields else MAX_ORE * (block in MINEABLE_BLOCKS),
        fields["machine"].member("machine", MACHINES) if "machine" in fields else Machine.NONE,
        fields["facing"].member("facing", Direction) if "facing" in fields else Direction.DOWN,
        tuple((s, *held) for s in SLOT_NAMES if s in fields for held in fields[s].counts().items()),
        fields["player"].flag() if "player" in fields else symbol == "@",
        stacks(fields["inventory"].counts()) if "inventory" in fields else None,
    )


def named(counts: Stacks) -> dict[str, int]:
    return {item.name.lower(): count for item, count in counts}


def entry(tile: Tile) -> dict[str, object]:
    """The tile's fields, without those that go without saying."""
    fields: dict[str, object] = {}
    if tile.block != BlockType.DIRT or not tile.occupied:
        fields["block"] = tile.block.name.lower()
    if 0 < tile.ore < MAX_ORE:
        fields["ore"] = tile.ore
    if tile.machine:
        fields["machine"] = tile.machine.name.lower()
    if tile.player:
        fields["player"] = "true"
    if tile.facing != Direction.DOWN:
        fields["facing"] = tile.facing.name.lower()
    fields |= {slot: named(((item, count),)) for slot, item, count in tile.slots}
    if tile.inventory is not None:
        fields["inventory"] = named(tile.inventory)
    return fields


def spare_symbols() -> Iterator[str]:
    plain = string.digits + string.ascii_letters.replace("v", "") + "$%&*+=?!/"
    return itertools.chain(plain, map(chr, _CJK))


def new_symbol(tile: Tile, taken: Container[str], spare: Iterator[str]) -> str:
    """A free character, which recalls the tile if it can."""
    initial = (tile.machine or tile.block).name[0]
    apt = initial + initial.lower()
    if tile.player:
        apt = ""
    elif tile.machine == Machine.CONVEYOR_BELT:
        apt = ARROWS[tile.facing]
    for symbol in itertools.chain(apt, spare):
        if symbol not in taken:
            return symbol
    raise InputError("The map has more kinds of tile than a legend has room for.")
