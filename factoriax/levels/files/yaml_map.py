"""A YAML level's ASCII map and its legend."""

import collections
import dataclasses
from collections.abc import Mapping

import numpy as np

from factoriax.engine.constants import (
    MACHINES,
    MAX_ORE,
    MINEABLE_BLOCKS,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.engine.tiles import SLOT_NAMES
from factoriax.levels.files.nodes import Node
from factoriax.levels.files.places import PlacedError
from factoriax.levels.files.start import Player, Start, check_carried, check_size, filled

_BLOCKS = (BlockType.DIRT, BlockType.WATER, *MINEABLE_BLOCKS)
_KEYS = ("block", "ore", "machine", "facing", *SLOT_NAMES, "player", "inventory")


@dataclasses.dataclass(frozen=True)
class _Symbol:
    """What one character of the map stands for."""

    values: Mapping[str, int]  # by plane
    player: Player | None = None


def read_start(fields: Mapping[str, Node]) -> Start:
    """The start that a file's `map`, `legend` and `inventory` describe."""
    inventory = _inventory(fields["inventory"]) if "inventory" in fields else {}
    legend = {
        ".": _Symbol({"block": BlockType.DIRT}),
        "~": _Symbol({"block": BlockType.WATER}),
        "@": _Symbol({"block": BlockType.DIRT}, Player(inventory)),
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
    if not players:
        raise fields["map"].error("The map has no player. Mark the start with @.")
    with fields["map"].here():
        return Start(dict(planes), players)


def _not_in(legend: Mapping[str, _Symbol], character: str) -> str:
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


def _legend(node: Node, inventory: Mapping[ItemType, int]) -> dict[str, _Symbol]:
    legend: dict[str, _Symbol] = {}
    for key, value in node.pairs():
        if len(character := key.text()) != 1:
            raise key.error(f"A legend key is one character and no space, not {character[:60]!r}.")
        if character in legend:
            raise key.error(f"{character!r} is in the legend twice.")
        fields = _short_form(value) if value.is_text else value.fields((), _KEYS)
        legend[character] = _symbol(fields, inventory, is_player=character == "@")
    return legend


def _short_form(node: Node) -> dict[str, Node]:
    """The fields that the bare name of a block or a machine stands for."""
    thing = node.member("block or machine", [*_BLOCKS, *MACHINES])
    return {"block" if isinstance(thing, BlockType) else "machine": node}


def _symbol(
    fields: Mapping[str, Node], inventory: Mapping[ItemType, int], is_player: bool
) -> _Symbol:
    block = fields["block"].member("block", _BLOCKS) if "block" in fields else BlockType.DIRT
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
    return _Symbol(values, Player(carried, facing) if is_player else None)


def _inventory(node: Node) -> dict[ItemType, int]:
    inventory = node.counts()
    for key, value in node.pairs():
        with value.here():
            check_carried(key.member("item", ItemType), value.integer(lowest=0))
    return inventory
