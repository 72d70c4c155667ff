"""The numbers of the game that never change."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import numpy as np


class BlockType(IntEnum):
    """The ground of a tile.

    `DIRT` is bare land, and `WATER` takes neither a player nor a machine. `IRON` and all after it
    are ore, which turns to dirt when the last of it is taken. `OUT_OF_BOUNDS` is what a view shows
    off the map. `INVALID` is the 0 of a plane that was not given, and is on no level's map.
    """

    INVALID = 0
    OUT_OF_BOUNDS = 1
    DIRT = 2
    WATER = 3
    IRON = 4
    COPPER = 5
    COAL = 6
    TIN = 7
    SILICON = 8
    LIMESTONE = 9


class Direction(IntEnum):
    """The way that a player or a machine faces. 0 stands for none, and `DOWN` raises `y`."""

    LEFT = 1
    RIGHT = 2
    UP = 3
    DOWN = 4


class Machine(IntEnum):
    """The kind of machine that stands on a tile, or `NONE`.

    A `MINER` digs the ore under it. A `CONVEYOR_BELT`, a `SPLITTER` and a `CROSSING` carry items,
    and an `ARM` lifts them from one machine to another. A `FURNACE` and an `ASSEMBLER` run recipes,
    a `SCIENCE_LAB` consumes science packs, a `PALLET` stores, and a `ROCKET` only stands there. A
    machine that is carried is the `ItemType` of the same name, which has another number.
    """

    NONE = 0
    MINER = 1
    PALLET = 2
    CONVEYOR_BELT = 3
    ASSEMBLER = 4
    ARM = 5
    ROCKET = 6
    FURNACE = 7
    SCIENCE_LAB = 8
    SPLITTER = 9
    CROSSING = 10


class ItemType(IntEnum):
    """A thing that a player or a machine can hold. Its number is its index in an inventory.

    After `EMPTY` come the six ores, then what is made of them, and from `MINER` on the machines.
    """

    EMPTY = 0
    COAL = 1
    IRON_ORE = 2
    COPPER_ORE = 3
    TIN_ORE = 4
    SILICON = 5
    LIMESTONE = 6
    IRON_PLATE = 7
    COPPER_PLATE = 8
    TIN_PLATE = 9
    WAFER = 10
    FRAME = 11
    CIRCUIT = 12
    WIRE = 13
    MOTOR = 14
    SENSOR = 15
    TIER1_SCIENCE_PACK = 16
    TIER2_SCIENCE_PACK = 17
    REFRACTORY = 18
    HULL = 19
    ENGINE_UNIT = 20
    AVIONICS = 21
    ROCKET_CORE = 22
    TIER3_SCIENCE_PACK = 23
    MINER = 24
    PALLET = 25
    CONVEYOR_BELT = 26
    ASSEMBLER = 27
    ARM = 28
    ROCKET = 29
    FURNACE = 30
    SCIENCE_LAB = 31
    SPLITTER = 32
    CROSSING = 33


class Action(IntEnum):
    """One of a player's 87 actions. One that is impossible or blocked does nothing, as `NOOP` does.

    `UP`, `DOWN`, `LEFT` and `RIGHT` turn the player and take a step, and `FACE_*` only turn.
    `MINE`, `PICKUP`, `WITHDRAW`, `ROTATE_*`, `PLACE_*` and `DEPOSIT_*` act on the tile in front.
    `CRAFT_*` runs a recipe by hand, at once. `REPAIR` changes nothing, and a mission or a factory
    reads it as "done".
    """

    NOOP = 0
    UP = 1
    DOWN = 2
    LEFT = 3
    RIGHT = 4
    FACE_UP = 5
    FACE_DOWN = 6
    FACE_LEFT = 7
    FACE_RIGHT = 8
    MINE = 9
    PICKUP = 10
    WITHDRAW = 11
    REPAIR = 12
    ROTATE_LEFT = 13
    ROTATE_RIGHT = 14
    ROTATE_UP = 15
    ROTATE_DOWN = 16
    PLACE_MINER = 17
    PLACE_PALLET = 18
    PLACE_CONVEYOR_BELT = 19
    PLACE_ASSEMBLER = 20
    PLACE_ARM = 21
    PLACE_ROCKET = 22
    PLACE_FURNACE = 23
    PLACE_SCIENCE_LAB = 24
    PLACE_SPLITTER = 25
    PLACE_CROSSING = 26
    CRAFT_IRON_PLATE = 27
    CRAFT_COPPER_PLATE = 28
    CRAFT_TIN_PLATE = 29
    CRAFT_WAFER = 30
    CRAFT_FRAME = 31
    CRAFT_CIRCUIT = 32
    CRAFT_WIRE = 33
    CRAFT_MOTOR = 34
    CRAFT_SENSOR = 35
    CRAFT_TIER1_SCIENCE_PACK = 36
    CRAFT_TIER2_SCIENCE_PACK = 37
    CRAFT_REFRACTORY = 38
    CRAFT_HULL = 39
    CRAFT_ENGINE_UNIT = 40
    CRAFT_AVIONICS = 41
    CRAFT_ROCKET_CORE = 42
    CRAFT_TIER3_SCIENCE_PACK = 43
    CRAFT_MINER = 44
    CRAFT_PALLET = 45
    CRAFT_CONVEYOR_BELT = 46
    CRAFT_ASSEMBLER = 47
    CRAFT_ARM = 48
    CRAFT_ROCKET = 49
    CRAFT_FURNACE = 50
    CRAFT_SCIENCE_LAB = 51
    CRAFT_SPLITTER = 52
    CRAFT_CROSSING = 53
    DEPOSIT_COAL = 54
    DEPOSIT_IRON_ORE = 55
    DEPOSIT_COPPER_ORE = 56
    DEPOSIT_TIN_ORE = 57
    DEPOSIT_SILICON = 58
    DEPOSIT_LIMESTONE = 59
    DEPOSIT_IRON_PLATE = 60
    DEPOSIT_COPPER_PLATE = 61
    DEPOSIT_TIN_PLATE = 62
    DEPOSIT_WAFER = 63
    DEPOSIT_FRAME = 64
    DEPOSIT_CIRCUIT = 65
    DEPOSIT_WIRE = 66
    DEPOSIT_MOTOR = 67
    DEPOSIT_SENSOR = 68
    DEPOSIT_TIER1_SCIENCE_PACK = 69
    DEPOSIT_TIER2_SCIENCE_PACK = 70
    DEPOSIT_REFRACTORY = 71
    DEPOSIT_HULL = 72
    DEPOSIT_ENGINE_UNIT = 73
    DEPOSIT_AVIONICS = 74
    DEPOSIT_ROCKET_CORE = 75
    DEPOSIT_TIER3_SCIENCE_PACK = 76
    DEPOSIT_MINER = 77
    DEPOSIT_PALLET = 78
    DEPOSIT_CONVEYOR_BELT = 79
    DEPOSIT_ASSEMBLER = 80
    DEPOSIT_ARM = 81
    DEPOSIT_ROCKET = 82
    DEPOSIT_FURNACE = 83
    DEPOSIT_SCIENCE_LAB = 84
    DEPOSIT_SPLITTER = 85
    DEPOSIT_CROSSING = 86


NUM_ITEMS = len(ItemType)
NUM_ACTIONS = len(Action)
MAX_ACHIEVEMENTS = 64
"""The most achievements that a level can have, and the length of their vector in a state."""
MAX_ORE = 30_000
MAX_SLOT_COUNT = 1_000
MAX_TICKS = 30_000
MAX_MAP_SIDE = 256
MAX_PLAYERS = 64
MINER_FILL_LEVEL = 3
MAX_MISSION_LENGTH = 2

ORE_OF_BLOCK = {
    BlockType.IRON: ItemType.IRON_ORE,
    BlockType.COPPER: ItemType.COPPER_ORE,
    BlockType.COAL: ItemType.COAL,
    BlockType.TIN: ItemType.TIN_ORE,
    BlockType.SILICON: ItemType.SILICON,
    BlockType.LIMESTONE: ItemType.LIMESTONE,
}
MINEABLE_BLOCKS = tuple(ORE_OF_BLOCK)
"""The six kinds of `BlockType` that hold ore."""
ORES = tuple(sorted(ORE_OF_BLOCK.values()))
SCIENCE_PACKS = (
    ItemType.TIER1_SCIENCE_PACK,
    ItemType.TIER2_SCIENCE_PACK,
    ItemType.TIER3_SCIENCE_PACK,
)

MACHINES = tuple(Machine)[1:]
CRAFTERS = (Machine.ASSEMBLER, Machine.FURNACE)
FED_MACHINES = (*CRAFTERS, Machine.SCIENCE_LAB)
TRANSPORT = (Machine.CONVEYOR_BELT, Machine.SPLITTER, Machine.CROSSING)
SLOT_CAPACITY = {
    Machine.MINER: 64,
    Machine.PALLET: 256,
    Machine.CONVEYOR_BELT: 3,
    Machine.ASSEMBLER: MAX_SLOT_COUNT,
    Machine.ARM: 1,
    Machine.ROCKET: 0,
    Machine.FURNACE: MAX_SLOT_COUNT,
    Machine.SCIENCE_LAB: MAX_SLOT_COUNT,
    Machine.SPLITTER: 2,
    Machine.CROSSING: 2,
}
# A machine's item is its kind plus this.
MACHINE_ITEM_OFFSET = ItemType.MINER - Machine.MINER

# How many of each item a player can carry.
STACK_LIMIT = np.full(NUM_ITEMS, 1024, np.int32)
STACK_LIMIT[ItemType.HULL : ItemType.ROCKET_CORE + 1] = 128
STACK_LIMIT[ItemType.MINER :] = 128

WAYS = tuple(Direction)
# (dx, dy) of one step, by direction.
STEP = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)], np.int32)
# The way that each action turns the player, or 0.
FACING = np.array([getattr(Direction, a.name.removeprefix("FACE_"), 0) for a in Action], np.int32)

_L, _R, _U, _D = Direction
# By the way that it faces: where a crossing's two lanes run, and where a splitter gives.
CROSSING_LANES = {_L: (_R, _D), _R: (_L, _D), _U: (_R, _U), _D: (_L, _U)}
SPLITTER_SIDES = {_L: (_U, _D), _R: (_U, _D), _U: (_L, _R), _D: (_L, _R)}


def opposite(direction: Any) -> Any:
    """Return the opposite of a direction, or of each in an array."""
    return ((direction - 1) ^ 1) + 1


def bit_mask(members: Iterable[int]) -> int:
    """Return a word with a bit set for each of these kinds, ways or items."""
    return sum({1 << member for member in members})


def action_family(prefix: str) -> tuple[Action, ...]:
    """The actions whose names start this way, such as every `CRAFT_`."""
    return tuple(action for action in Action if action.name.startswith(prefix))
