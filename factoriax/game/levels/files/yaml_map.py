"""A YAML level's ASCII map, its legend, and the pieces that it scatters."""

import collections
import dataclasses
from collections.abc import Mapping

import numpy as np

from factoriax.game.engine.constants import (
    MACHINES,
    MAX_ORE,
    MINEABLE_BLOCKS,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.tiles import SLOT_NAMES
from factoriax.game.levels.files.nodes import Node
from factoriax.game.levels.files.places import PlacedError
from factoriax.game.levels.files.start import (
    Player,
    Start,
    Symbol,
    check_carried,
    check_size,
    filled,
)
from factoriax.game.levels.scatter import Shape, plan_scatter

BLOCKS = (BlockType.DIRT, BlockType.WATER, *MINEABLE_BLOCKS)
SYMBOL_KEYS = ("block", "ore", "machine", "facing", *SLOT_NAMES, "player", "inventory")
PIECE_KEYS = (*SYMBOL_KEYS, "size", "count")
MAX_PIECES = 256
MAX_PIECE_SIZE = 16


def read_start(fields: Mapping[str, Node]) -> Start:
    """The start that a file's `map`, `legend`, `scatter` and `inventory` describe."""
    inventory = _inventory(fields["inventory"]) if "inventory" in fields else {}
    legend = {
        ".": Symbol({"block": BlockType.DIRT}),
        "~": Symbol({"block": BlockType.WATER}),
        "@": Symbol({"block": BlockType.DIRT}, Player(inventory)),
    }
    if "legend" in fields:
        legend |= _legend(fields["legend"], inventory)
    rows = _rows(fields["map"])
    shape = len(rows), len(rows[0][1])
    planes: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(shape, np.int32))
    players = []
    for y, (line, row) in enumerate(rows):
        for x, character in enumerate(row):
            if character not in legend:
                raise PlacedError(f"line {line}, tile ({x}, {y})", _not_in(legend, character))
            for name, value in legend[character].values.items():
                planes[name][y, x] = value
            if player := legend[character].player:
                players.append(dataclasses.replace(player, position=(x, y)))
    pieces = _pieces(fields["scatter"], inventory) if "scatter" in fields else []
    if not players and not any(symbol.player for symbol, _ in pieces):
        other = ", or scatter `{player: true}`" if "scatter" in fields else ""
        raise fields["map"].error(f"The map has no player. Mark the start with @{other}.")
    if not pieces:
        with fields["map"].here():
            return Start(dict(planes), players)
    with fields["scatter"].here():
        shapes, taken = [shape for _, shape in pieces], [player.position for player in players]
        scatter = plan_scatter(planes["block"], planes["machine"], taken, shapes)
        return Start(dict(planes), players, [symbol for symbol, _ in pieces], scatter)


def _pieces(node: Node, inventory: Mapping[ItemType, int]) -> list[tuple[Symbol, Shape]]:
    """Each entry of `scatter`, as many times as its `count`."""
    pieces: list[tuple[Symbol, Shape]] = []
    for entry in node.entries():
        fields = _short_form(entry) if entry.is_text else entry.fields((), PIECE_KEYS)
        symbol = _symbol(fields, inventory, is_player=False)
        block, machine = symbol.values["block"], symbol.values.get("machine", Machine.NONE)
        if block == BlockType.DIRT and not machine and not symbol.player:
            raise entry.error("This scatters nothing. Give it ore, water, a machine or a player.")
        size = fields["size"].integer(1, MAX_PIECE_SIZE) if "size" in fields else 1
        if size > 1 and (machine or symbol.player):
            raise fields["size"].error("A machine or a player takes one tile. Use `count`.")
        count = fields["count"].integer(1, MAX_PIECES) if "count" in fields else 1
        if len(pieces) + count > MAX_PIECES:
            raise entry.error(f"A level scatters at most {MAX_PIECES} pieces.")
        pieces += [(symbol, Shape.of(size, block, machine))] * count
    return pieces


def _not_in(legend: Mapping[str, Symbol], character: str) -> str:
    advice = ' Write its key as "#", in quotes: a bare # starts a comment.'
    return f"{character!r} is not in the legend, which has {' '.join(legend)}" + (
        f" only.{advice}" if character == "#" else " only."
    )


def _rows(node: Node) -> list[tuple[int, str]]:
    """Each row of the map, after its line in the file."""
    if getattr(node.raw, "style", None) != "|":
        raise node.error("Write `map: |` and the rows below it. Other styles join the rows.")
    lines = enumerate(node.raw.value.split("\n"), node.raw.start_mark.line + 2)
    rows = [(line, text.rstrip()) for line, text in lines if text.strip()]
    widths = collections.Counter(len(row) for _, row in rows)
    with node.here():
        check_size(max(widths, default=0), len(rows))
    width = widths.most_common(1)[0][0]
    for y, (line, row) in enumerate(rows):
        if len(row) != width:
            problem = f"The map is ragged: this row has {len(row)} tiles, and others have {width}."
            raise PlacedError(f"line {line}, row {y}", problem)
    return rows


def _legend(node: Node, inventory: Mapping[ItemType, int]) -> dict[str, Symbol]:
    legend: dict[str, Symbol] = {}
    for key, value in node.pairs():
        if len(character := key.text()) != 1:
            raise key.error(f"A legend key is one character and no space, not {character[:60]!r}.")
        if character in legend:
            raise key.error(f"{character!r} is in the legend twice.")
        fields = _short_form(value) if value.is_text else value.fields((), SYMBOL_KEYS)
        legend[character] = _symbol(fields, inventory, is_player=character == "@")
    return legend


def _short_form(node: Node) -> dict[str, Node]:
    """The fields that the bare name of a block or a machine stands for."""
    thing = node.member("block or machine", [*BLOCKS, *MACHINES])
    return {"block" if isinstance(thing, BlockType) else "machine": node}


def _symbol(
    fields: Mapping[str, Node], inventory: Mapping[ItemType, int], is_player: bool
) -> Symbol:
    block = fields["block"].member("block", BLOCKS) if "block" in fields else BlockType.DIRT
    machine = fields["machine"].member("machine", MACHINES) if "machine" in fields else Machine.NONE
    facing = fields["facing"].member("facing", Direction) if "facing" in fields else Direction.DOWN
    is_player = fields["player"].flag() if "player" in fields else is_player
    occupied = is_player or machine != Machine.NONE
    misplaced = {
        "block": (occupied and block == BlockType.WATER, "Nothing can stand on water."),
        "ore": (block not in MINEABLE_BLOCKS, "`ore` needs an ore block, such as `block: iron`."),
        "machine": (is_player, "A player cannot start on a machine."),
        "facing": (not occupied, "`facing` needs a machine or a player."),
        "inventory": (not is_player, "`inventory` needs `player: true`. Machines have slots."),
    }
    for key, (wrong, problem) in misplaced.items():
        if wrong and key in fields:
            raise fields[key].error(problem)

    values: dict[str, int] = {"block": block}
    if block in MINEABLE_BLOCKS:
        values["ore"] = fields["ore"].integer(1, MAX_ORE) if "ore" in fields else MAX_ORE
    if machine != Machine.NONE:
        values |= {"machine": machine, "direction": facing}
    for slot in SLOT_NAMES:
        if slot in fields and (contents := fields[slot].counts()):
            with fields[slot].here():
                values |= filled(machine, slot, contents)
    carried = _inventory(fields["inventory"]) if "inventory" in fields else inventory
    return Symbol(values, Player(carried, facing) if is_player else None)


def _inventory(node: Node) -> dict[ItemType, int]:
    inventory = node.counts()
    for key, value in node.pairs():
        with value.here():
            check_carried(key.member("item", ItemType), value.integer(lowest=0))
    return inventory
