"""The start state that a file describes, and the limits that both formats keep to."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.errors import InputError
from factoriax.game.engine.constants import (
    CRAFTERS,
    MACHINE_ITEM_OFFSET,
    MAX_MAP_SIDE,
    MAX_PLAYERS,
    NUM_ITEMS,
    ORE_OF_BLOCK,
    SLOT_CAPACITY,
    STACK_LIMIT,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.names import words
from factoriax.game.engine.snapshots import from_arrays
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import SLOT_NAMES
from factoriax.game.levels.layouts import Generator, starts_with
from factoriax.game.levels.memory import Needs
from factoriax.game.levels.scatter import Scatter

MAX_COUNT = 2**31 - 1
DEFAULT_STEPS = 1000
DEFAULT_RADIUS = 7


@dataclasses.dataclass(frozen=True)
class Player:
    inventory: Mapping[ItemType, int]
    facing: Direction = Direction.DOWN
    position: tuple[int, int] = (0, 0)


@dataclasses.dataclass(frozen=True)
class Symbol:
    """What one character of a map stands for, or one piece that is scattered."""

    values: Mapping[str, int]  # by plane
    player: Player | None = None


@dataclasses.dataclass(frozen=True)
class Start:
    planes: Mapping[str, np.ndarray]  # named as in `to_arrays`
    players: Sequence[Player]
    pieces: Sequence[Symbol] = ()
    scatter: Scatter | None = None  # draws the pieces' places

    def __post_init__(self) -> None:
        if not 1 <= (count := len(self._everyone)) <= MAX_PLAYERS:
            raise InputError(f"A level has 1 to {MAX_PLAYERS} players, not {count}.")

    @property
    def _everyone(self) -> list[Player]:
        return [*self.players, *(piece.player for piece in self.pieces if piece.player)]

    @property
    def tiles(self) -> int:
        return self.planes["block"].size

    @property
    def radius(self) -> int:
        """The usual radius, or a smaller one that still covers the map from any tile."""
        return min(DEFAULT_RADIUS, max(self.planes["block"].shape) - 1)

    @property
    def ores(self) -> set[int]:
        return {ore for block, ore in ORE_OF_BLOCK.items() if block in self._values("block")}

    def _values(self, plane: str) -> set[int]:
        """All but 0 that a plane can start with."""
        fixed = np.unique(self.planes.get(plane, 0)).tolist()
        return {*fixed, *(piece.values.get(plane, 0) for piece in self.pieces)} - {0}

    def generator(self, needs: Needs | None = None) -> Generator:
        """A level's `generate`, with the memory that its goals need."""
        items = self.ores | {kind + MACHINE_ITEM_OFFSET for kind in self._values("machine")}
        items = items.union(*(self._values(f"{slot}_item") for slot in SLOT_NAMES))
        items = items.union(*(player.inventory for player in self._everyone))
        return starts_with(*map(ItemType, sorted(items)))(functools.partial(self._generate, needs))

    def _generate(self, needs: Needs | None, key: Array) -> EnvState:
        players = self._everyone
        inventory = np.zeros((len(players), NUM_ITEMS), np.int32)
        for row, player in zip(inventory, players, strict=True):
            row[list(player.inventory)] = list(player.inventory.values())
        arrays: dict[str, ArrayLike] = {
            **self.planes,
            "player_position": np.array([player.position for player in players]),
            "player_direction": np.array([player.facing for player in players]),
            "inventory": inventory,
        }
        if self.scatter is not None:
            arrays |= self._with_pieces(self.scatter.draw(key))
        state = from_arrays(arrays)
        return state if needs is None else needs.given_to(state)

    def _with_pieces(self, numbers: Array) -> dict[str, Array]:
        """The arrays that change when the pieces lie where a plane has their numbers."""
        arrays = {}
        for name in sorted({name for piece in self.pieces for name in piece.values}):
            values = jnp.array([0, *(int(piece.values.get(name, 0)) for piece in self.pieces)])
            arrays[name] = jnp.where(numbers > 0, values[numbers], self.planes.get(name, 0))
        places: list[Any] = [player.position for player in self.players]
        for number, piece in enumerate(self.pieces, 1):
            if piece.player:
                places.append(jnp.divmod(jnp.argmax(numbers == number), numbers.shape[1])[::-1])
        return arrays | {"player_position": jnp.array(places)}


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
