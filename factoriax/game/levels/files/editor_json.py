"""A level in the JSON that the reference's editor saves.

Beside `name`, `map_width` and `map_height`, it has these keys. All but the first may be null.

- `block_map`, `block_resources`, `machine_types`, `machine_directions`: planes, as `[y][x]`.
  By default each ore tile is full, and no machine stands.
- `machine_inventory`: counts, as `[y][x][item]`. The first item that an assembler or a furnace
  makes goes to `out`. The others fill `in0` and then `in1`, as a lab's and a crossing's do.
- `player_positions`: each player's `[x, y]`, or one in the middle. Their tiles become dirt.
- `player_inventory`: `[item, count]` pairs for every player. `player_inventories` replaces those
  by player index.
"""

import collections
import dataclasses
import functools
import json
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from factoriax.common.checks import whole_number
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.books import BOOKS
from factoriax.game.engine.constants import (
    MAX_MAP_SIDE,
    MAX_ORE,
    MINEABLE_BLOCKS,
    NUM_ITEMS,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.names import words
from factoriax.game.engine.params import EnvParams
from factoriax.game.levels.files.places import PlacedError, at
from factoriax.game.levels.files.scalars import exact, writable
from factoriax.game.levels.files.start import (
    DEFAULT_STEPS,
    MAX_COUNT,
    Player,
    Start,
    check_carried,
    filled,
    slots_of,
)
from factoriax.game.levels.level import Level
from factoriax.game.levels.open_world import OPEN_WORLD

_REQUIRED = ("map_width", "map_height", "block_map")
# Key: the plane that it gives, and its least and greatest value.
_PLANES = {
    "block_map": ("block", int(BlockType.OUT_OF_BOUNDS), int(max(BlockType))),
    "block_resources": ("ore", 0, MAX_ORE),
    "machine_types": ("machine", 0, int(max(Machine))),
    "machine_directions": ("direction", 0, int(max(Direction))),
}
_KEYS = (
    "name",
    "map_width",
    "map_height",
    *_PLANES,
    "machine_inventory",
    "player_inventory",
    "player_inventories",
    "player_positions",
)


def read(data: bytes, default_name: str) -> Level:
    """The file names no task, so it gets `open_world`'s, and the reference's rule on surplus."""
    fields = _fields(data)
    start = _start(fields)
    with at("name"):
        name = writable(str(fields.get("name") or ""))
    return dataclasses.replace(
        OPEN_WORLD,
        name=name or default_name,
        summary="Launch a rocket, on a map from the reference's editor.",
        generate=start.generator(),
        params=EnvParams.create("base", max_timesteps=DEFAULT_STEPS, max_machines=start.tiles),
        radius=start.radius,
    )


def _fields(data: bytes) -> dict[str, Any]:
    """The file's keys, without those that are null."""
    try:
        document = json.loads(data, parse_float=exact, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"This is not JSON: {error}.") from None
    if not isinstance(document, dict):
        raise InputError("A level is a JSON object with keys such as block_map.")
    if unknown := [key for key in document if key not in _KEYS]:
        raise UnknownNameError.among("key", unknown[0][:60], _KEYS)
    if missing := [key for key in _REQUIRED if document.get(key) is None]:
        raise InputError(f"The file needs {' and '.join(missing)}.")
    return {key: value for key, value in document.items() if value is not None}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in collections.Counter(key.lower() for key, _ in pairs).items():
        if count > 1:
            raise PlacedError(key[:60], "The key is given twice.")
    return {key.lower(): value for key, value in pairs}


def _start(fields: Mapping[str, Any]) -> Start:
    width, height = (whole_number(fields[key], key, 1, MAX_MAP_SIDE) for key in _REQUIRED[:2])
    planes: dict[str, np.ndarray] = collections.defaultdict(
        functools.partial(np.zeros, (height, width), np.int32)
    )
    for key, (name, lowest, highest) in _PLANES.items():
        for (x, y), value in _tiles(fields, key):
            with at(f"{key}, tile ({x}, {y})"):
                planes[name][y, x] = whole_number(value, "The value", lowest, highest)
    planes["direction"] *= planes["machine"] > 0
    players = _players(fields)
    for player in players:
        planes["block"][player.position[::-1]] = BlockType.DIRT
    if "block_resources" not in fields:
        planes["ore"] = MAX_ORE * np.isin(planes["block"], MINEABLE_BLOCKS)
    for (x, y), counts in _tiles(fields, "machine_inventory"):
        with at(f"machine_inventory, tile ({x}, {y})"):
            for name, value in _contents(Machine(planes["machine"][y, x]), counts).items():
                planes[name][y, x] = value
    return Start(dict(planes), players)


def _list(value: object, what: str, length: int | None = None) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"Expected a list of {what}, not {reprlib.repr(value)}.")
    if length not in (None, len(value)):
        raise InputError(f"Expected {length} {what}, not {len(value)}.")
    return value


def _tiles(fields: Mapping[str, Any], key: str) -> list[tuple[tuple[int, int], Any]]:
    """The `(x, y)` and the value of each tile of a plane, if the file has it."""
    tiles = []
    with at(key):
        rows = _list(fields[key], "rows", fields["map_height"]) if key in fields else []
    for y, row in enumerate(rows):
        with at(f"{key}, row {y}"):
            tiles += [((x, y), v) for x, v in enumerate(_list(row, "tiles", fields["map_width"]))]
    return tiles


def _contents(machine: Machine, counts: object) -> dict[str, int]:
    """The first item that the machine makes goes to `out`, and the others fill slots in order."""
    held = {
        ItemType(item): whole_number(count, "A count", 0, MAX_COUNT)
        for item, count in enumerate(_list(counts, "counts, one for each item", NUM_ITEMS))
        if count != 0
    }
    if ItemType.EMPTY in held:
        raise InputError("Item 0 is EMPTY, and its count must be 0.")
    made = [item for item in held if (r := BOOKS["base"].get(item)) and r.machine == machine][:1]
    others = [item for item in held if item not in made]
    slots = [slot for slot in slots_of(machine) if slot != "out"]
    if len(others) > len(slots) and machine != Machine.NONE:
        listed = ", ".join(map(words, held))
        raise InputError(f"The {words(machine)} has too few slots for {listed}.")
    values: dict[str, int] = {}
    for slot, item in [*(("out", item) for item in made), *zip(slots, others, strict=False)]:
        values |= filled(machine, slot, {item: held[item]})
    return values


def _players(fields: Mapping[str, Any]) -> list[Player]:
    width, height = fields["map_width"], fields["map_height"]
    with at("player_inventory"):
        shared = _inventory(fields.get("player_inventory", []))
    with at("player_positions"):
        positions = _list(fields.get("player_positions", [[width // 2, height // 2]]), "positions")
    players = {}
    for index, position in enumerate(positions):
        with at(f"player_positions, player {index}"):
            x, y = _list(position, "coordinates", 2)
            tile = whole_number(x, "x", 0, width - 1), whole_number(y, "y", 0, height - 1)
            players[str(index)] = Player(shared, position=tile)
    own = fields.get("player_inventories", {})
    if not isinstance(own, dict):
        raise PlacedError("player_inventories", "Expected an object, by player index.")
    for key, pairs in own.items():
        with at(f"player_inventories, player {key[:60]}"):
            if key not in players:
                raise UnknownNameError.among("player", key[:60], players)
            players[key] = Player(_inventory(pairs), position=players[key].position)
    return list(players.values())


def _inventory(pairs: object) -> dict[ItemType, int]:
    inventory: collections.Counter[ItemType] = collections.Counter()
    for pair in _list(pairs, "[item, count] pairs"):
        number, count = _list(pair, "numbers in a pair", 2)
        item = ItemType(whole_number(number, "An item", 1, NUM_ITEMS - 1))
        inventory[item] += whole_number(count, "A count", 0, MAX_COUNT)
        check_carried(item, inventory[item])
    return inventory
