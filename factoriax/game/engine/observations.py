"""What the agent sees: a view in whole numbers, and the flat observations that are made of it."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.registry import Deferred, Registry
from factoriax.errors import UnknownNameError
from factoriax.game.engine.constants import (
    CRAFTERS,
    MAX_ORE,
    NUM_ITEMS,
    STACK_LIMIT,
    STEP,
    BlockType,
    Direction,
    Machine,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import RecipeBook
from factoriax.game.engine.slots import Slot
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles

# (state, params, player_idx), and for a view around the player also `radius`.
Observation = Callable[..., Any]  # gives an array, or a dict of arrays

_BLOCK, _MACHINE, _DIRECTION = int(max(BlockType)), int(max(Machine)), int(max(Direction))
_ITEM, _COUNT = NUM_ITEMS, 1024

# Each channel's name and what it is divided by, in order.
CHANNELS = Registry(
    "profile",
    {
        "superficial": {"block": _BLOCK, "machine": _MACHINE, "direction": _DIRECTION},
        "x_ray": {
            "block": _BLOCK,
            "machine": _MACHINE,
            "ore": MAX_ORE,
            "item0": _ITEM,
            "count0": _COUNT,
            "item1": _ITEM,
            "count1": _COUNT,
            "item2": _ITEM,
            "count2": _COUNT,
            "direction": _DIRECTION,
        },
    },
)
# What divides the scalars of the machine in front: its kind, then each slot's item and count.
FRONT_SCALES = np.array([_MACHINE, *(_ITEM, _COUNT) * 4], np.float32)
NUM_PLAYER_SCALARS = {"superficial": 4 + 2 * NUM_ITEMS, "x_ray": 4 + 2 * NUM_ITEMS + 9}


class IntegerView(struct.PyTreeNode):
    """What one player sees, before any of it is scaled. The flat observation is made from this, and
    so are the inputs of our networks.
    """

    tiles: Tiles  # the whole map, of which only the square within `radius` is in view
    position: Array
    facing: Array
    held: Array
    timestep: Array  # 0 where the clock is hidden
    time_limit: ArrayLike
    extras: Array  # float32 flags that follow the scalars, such as a mission
    profile: str = struct.field(pytree_node=False)
    radius: int | None = struct.field(pytree_node=False)  # None for the whole map
    recipes: RecipeBook = struct.field(pytree_node=False)

    @classmethod
    def of(
        cls,
        state: EnvState,
        params: EnvParams,
        player: Array | int,
        profile: str,
        radius: int | None,
    ) -> "IntegerView":
        """Return what a player sees of a state."""
        time = state.timestep if params.show_clock else jnp.int32(0), params.max_timesteps
        own = state.player_positions, state.player_directions, state.player_inventory
        position, facing, held = (state.of_player(rows, player) for rows in own)
        numbers = position, facing, held, *time, jnp.zeros(0, jnp.float32)
        return cls(state.tiles, *numbers, profile, radius, params.recipes)

    def channels(self) -> dict[str, Array]:
        """Return the profile's planes by name, each with the tiles in view row after row."""
        tiles = self.tiles
        if self.radius is not None:
            tiles = tiles.around(self.position[0], self.position[1], self.radius)
        hidden = tiles.holds(Machine.SCIENCE_LAB, Machine.CROSSING)
        shown: tuple[Slot, ...] = (
            tiles.in0,
            tiles.in1,
            tiles.out.where(tiles.holds(*CRAFTERS), tiles.buffer.where(~hidden)),
        )
        planes = {name: getattr(tiles, name) for name in ("block", "machine", "ore", "direction")}
        for index, slot in enumerate(shown):
            planes |= {f"item{index}": slot.item, f"count{index}": slot.count}
        return {name: planes[name] for name in CHANNELS[self.profile]}

    def fractions(self) -> Array:
        """Return the player's position as shares of the map's sides, and the share of time used."""
        place = self.position / np.array([self.tiles.width, self.tiles.height], np.float32)
        return jnp.append(place, self.timestep / self.time_limit).astype(jnp.float32)

    def craftable(self) -> Array:
        """Return, by item, whether the player holds the inputs of its recipe."""
        return self.recipes.can_craft(self.held, jnp.arange(NUM_ITEMS))

    def front(self) -> Array:
        """Return the kind of the machine in front, and then each slot's item and count."""
        front = self.tiles.at(*self.position + jnp.asarray(STEP)[self.facing])
        contents = [part for slot in front.slots for part in (slot.item, slot.count)]
        return jnp.stack([front.machine, *contents])

    def flat(self) -> Array:
        """Return the observation: `float32`, each channel row by row, and then the scalars."""
        scales = CHANNELS[self.profile]
        parts = [
            plane.astype(jnp.float32) / scales[name] for name, plane in self.channels().items()
        ]
        place, clock = jnp.split(self.fractions(), [2])
        parts += [place, self.facing[None] / _DIRECTION, clock, self.craftable()]
        parts.append(self.held / STACK_LIMIT)
        if self.profile == "x_ray":
            parts.append(self.front() / FRONT_SCALES)
        return jnp.concatenate([part.astype(jnp.float32) for part in (*parts, self.extras)])


def _observe(
    state: EnvState, params: EnvParams, player: Array | int, profile: str, radius: int | None
) -> Array:
    return IntegerView.of(state, params, player, profile, radius).flat()


def global_x_ray(state: EnvState, params: EnvParams, player_idx: Array | int) -> Array:
    """The whole map, with the ore left and the contents of every machine."""
    return _observe(state, params, player_idx, "x_ray", None)


def global_superficial(state: EnvState, params: EnvParams, player_idx: Array | int) -> Array:
    """The whole map: blocks, machines and their directions."""
    return _observe(state, params, player_idx, "superficial", None)


def local_x_ray(
    state: EnvState, params: EnvParams, player_idx: Array | int, radius: int = 10
) -> Array:
    """A square around the player, with the ore left and the contents of every machine."""
    return _observe(state, params, player_idx, "x_ray", radius)


def local_superficial(
    state: EnvState, params: EnvParams, player_idx: Array | int, radius: int = 10
) -> Array:
    """A square around the player: blocks, machines and their directions."""
    return _observe(state, params, player_idx, "superficial", radius)


def observation_size(
    *, profile: str, view: str, radius: int = 7, map_height: int = 32, map_width: int = 32
) -> int:
    """The length of a flat observation, without a mission."""
    if view not in ("global", "local"):
        raise UnknownNameError.among("view", view, ("global", "local"))
    tiles = map_height * map_width if view == "global" else (2 * radius + 1) ** 2
    return len(CHANNELS[profile]) * tiles + NUM_PLAYER_SCALARS[profile]


_FLAT: dict[str, Observation] = {
    "x_ray_global": global_x_ray,
    "superficial_global": global_superficial,
    "x_ray_local": local_x_ray,
    "superficial_local": local_superficial,
}
# The profile and the view of each flat observation.
BUILT_IN = {function: tuple(name.rsplit("_", 1)) for name, function in _FLAT.items()}

OBSERVATIONS: Registry[Observation] = Registry(
    "observation", {**_FLAT, "pixels": Deferred("factoriax.game.engine.picture.view:pixels")}
)
"""The observations by name. Assign an `Observation` to a new name to offer it to `make`."""
