"""The start state that a file describes, and the limits that both formats keep to."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jax import Array

from factoriax.engine.constants import (
    CRAFTERS,
    MAX_MAP_SIDE,
    MAX_PLAYERS,
    NUM_ITEMS,
    SLOT_CAPACITY,
    STACK_LIMIT,
    Direction,
    ItemType,
    Machine,
)
from factoriax.engine.snapshots import from_arrays
from factoriax.engine.state import EnvState
from factoriax.errors import InputError
from factoriax.levels.goals import words

MAX_COUNT = 2**31 - 1
DEFAULT_STEPS = 1000
DEFAULT_RADIUS = 7


@dataclasses.dataclass(frozen=True)
class Player:
    inventory: Mapping[ItemType, int]
    facing: Direction = Direction.DOWN
    position: tuple[int, int] = (0, 0)


@dataclasses.dataclass(frozen=True)
class Start:
    planes: Mapping[str, np.ndarray]  # named as in `to_arrays`
    players: Sequence[Player]

    def __post_init__(self) -> None:
        if not 1 <= len(self.players) <= MAX_PLAYERS:
            raise InputError(f"A level has 1 to {MAX_PLAYERS} players, not {len(self.players)}.")

    @property
    def tiles(self) -> int:
        return self.planes["block"].size

    @property
    def radius(self) -> int:
        """The usual radius, or a smaller one that still covers the map from any tile."""
        return min(DEFAULT_RADIUS, max(self.planes["block"].shape) - 1)

    def generator(self) -> Callable[[Array], EnvState]:
        """A level's `generate`, which gives this state for every key."""
        inventory = np.zeros((len(self.players), NUM_ITEMS), np.int32)
        for row, player in zip(inventory, self.players, strict=True):
            row[list(player.inventory)] = list(player.inventory.values())
        arrays = {
            **self.planes,
            "player_position": np.array([player.position for player in self.players]),
            "player_direction": np.array([player.facing for player in self.players]),
            "inventory": inventory,
        }
        return functools.partial(_fixed, arrays)


def _fixed(arrays: Mapping[str, np.ndarray], key: Array) -> EnvState:
    return from_arrays(arrays)


def check_size(width: int, height: int) -> None:
    if not (1 <= width <= MAX_MAP_SIDE and 1 <= height <= MAX_MAP_SIDE):
        limit = f"{MAX_MAP_SIDE}x{MAX_MAP_SIDE}"
        raise InputError(f"The map is {width}x{height}, and must be from 1x1 to {limit}.")


def check_carried(item: ItemType, count: int) -> None:
    if count > STACK_LIMIT[item]:
        limit = int(STACK_LIMIT[item])
        raise InputError(f"A player carries at most {limit:,} x {words(item)}, not {count:,}.")


def slots_of(machine: Machine) -> tuple[str, ...]:
    """The slots of a machine that a file may fill."""
    if machine in CRAFTERS:
        return "in0", "in1", "out"
    if machine in (Machine.SCIENCE_LAB, Machine.CROSSING):
        return "in0", "in1"
    return ("buffer",)


def filled(machine: Machine, slot: str, contents: Mapping[ItemType, int]) -> dict[str, int]:
    """The planes' values for a tile whose slot holds these contents."""
    if machine == Machine.NONE:
        raise InputError("There are items here, but no machine to hold them.")
    name = words(machine)
    if slot not in slots_of(machine):
        raise InputError(f"The {name} has no {slot} to fill. Use {' or '.join(slots_of(machine))}.")
    if len(contents) != 1:
        raise InputError(f"The {name}'s {slot} holds one kind of item, not {len(contents)}.")
    ((item, count),) = contents.items()
    if count > (capacity := SLOT_CAPACITY[machine]):
        raise InputError(f"The {name}'s {slot} holds at most {capacity:,} items, not {count:,}.")
    return {f"{slot}_item": item, f"{slot}_count": count}
