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

Observation = Callable[..., Any]
"""A JAX function of `(state, params, player_idx)` that returns an array, or a dict of arrays.

One that also has a `radius` parameter is given the environment's.
"""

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
    """What one player sees, before any of it is scaled to lie between 0 and 1.

    The flat observation is made from this. So are the inputs of our networks, which thus never
    have to find the whole numbers in the floats again.

    Attributes:
        tiles: The whole map, of which only the square within `radius` is in view.
        position: `int32[2]`, the player's `(x, y)`.
        facing: `int32[]`, the `Direction` that it faces.
        held: `int32[34]`, how many of each item it carries.
        timestep: `int32[]`, the ticks so far, or 0 on a level that hides the clock.
        time_limit: `int32[]`, the most ticks of an episode.
        extras: `float32[n]`, flags that follow the scalars as they are, such as a mission.
        profile: `superficial` or `x_ray`, which says what is shown of each tile. It is static.
        radius: How far the view reaches each way, or None for the whole map. It is static.
        recipes: The level's recipes, which say what could be crafted. It is static.
    """

    tiles: Tiles
    position: Array
    facing: Array
    held: Array
    timestep: Array
    time_limit: ArrayLike
    extras: Array
    profile: str = struct.field(pytree_node=False)
    radius: int | None = struct.field(pytree_node=False)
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
        """Return what a player sees of a state, with no extras.

        Args:
            state: One episode's state.
            params: The game's settings.
            player: The player who looks.
            profile: `superficial` or `x_ray`.
            radius: How far the view reaches each way, or None for the whole map.

        Returns:
            The view, which shares the state's arrays.
        """
        time = state.timestep if params.show_clock else jnp.int32(0), params.max_timesteps
        own = state.player_positions, state.player_directions, state.player_inventory
        position, facing, held = (state.of_player(rows, player) for rows in own)
        numbers = position, facing, held, *time, jnp.zeros(0, jnp.float32)
        return cls(state.tiles, *numbers, profile, radius, params.recipes)

    def channels(self) -> dict[str, Array]:
        """Return the profile's planes by name, each `uint16[tiles in view]`, row after row."""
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
        """Return `float32[3]`: the position as shares of the map's sides, and the time used."""
        place = self.position / np.array([self.tiles.width, self.tiles.height], np.float32)
        return jnp.append(place, self.timestep / self.time_limit).astype(jnp.float32)

    def craftable(self) -> Array:
        """Return `bool[34]`: for each item, whether the player holds the inputs of its recipe."""
        return self.recipes.can_craft(self.held, jnp.arange(NUM_ITEMS))

    def front(self) -> Array:
        """Return `uint16[9]`: the kind of machine in front, then each slot's item and count."""
        front = self.tiles.at(*self.position + jnp.asarray(STEP)[self.facing])
        contents = [part for slot in front.slots for part in (slot.item, slot.count)]
        return jnp.stack([front.machine, *contents])

    def flat(self) -> Array:
        """Return the flat `float32` observation: each channel row by row, and then the scalars."""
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
    """Observe the whole map, with the ore left and the contents of every machine.

    Args:
        state: One episode's state.
        params: The game's settings, for the recipes and the clock.
        player_idx: The player who looks.

    Returns:
        `float32[10 * H * W + 81]` from 0 to 1.
        The channels are block, machine, ore, the item and the count of three slots, and direction,
        each row by row. The scalars follow: the player's position and facing, the clock, what it
        could craft, what it holds, and the machine in front with its four slots.
    """
    return _observe(state, params, player_idx, "x_ray", None)


def global_superficial(state: EnvState, params: EnvParams, player_idx: Array | int) -> Array:
    """Observe the whole map: its blocks, its machines and their directions.

    Args:
        state: One episode's state.
        params: The game's settings, for the recipes and the clock.
        player_idx: The player who looks.

    Returns:
        `float32[3 * H * W + 72]` from 0 to 1.
        The channels are block, machine and direction, each row by row. The scalars follow: the
        player's position and facing, the clock, what it could craft, and what it holds.
    """
    return _observe(state, params, player_idx, "superficial", None)


def local_x_ray(
    state: EnvState, params: EnvParams, player_idx: Array | int, radius: int = 10
) -> Array:
    """Observe a square around the player, with the ore left and the machines' contents.

    Args:
        state: One episode's state.
        params: The game's settings, for the recipes and the clock.
        player_idx: The player who looks.
        radius: How many tiles the view reaches each way. Off the map, the block is
            `OUT_OF_BOUNDS` and all else is 0.

    Returns:
        `float32[10 * (2 * radius + 1) ** 2 + 81]` from 0 to 1.
        The channels are block, machine, ore, the item and the count of three slots, and direction,
        each row by row. The scalars follow: the player's position and facing, the clock, what it
        could craft, what it holds, and the machine in front with its four slots.
    """
    return _observe(state, params, player_idx, "x_ray", radius)


def local_superficial(
    state: EnvState, params: EnvParams, player_idx: Array | int, radius: int = 10
) -> Array:
    """Observe a square around the player: its blocks, its machines and their directions.

    Args:
        state: One episode's state.
        params: The game's settings, for the recipes and the clock.
        player_idx: The player who looks.
        radius: How many tiles the view reaches each way. Off the map, the block is
            `OUT_OF_BOUNDS` and all else is 0.

    Returns:
        `float32[3 * (2 * radius + 1) ** 2 + 72]` from 0 to 1.
        The channels are block, machine and direction, each row by row. The scalars follow: the
        player's position and facing, the clock, what it could craft, and what it holds.
    """
    return _observe(state, params, player_idx, "superficial", radius)


def observation_size(
    *, profile: str, view: str, radius: int = 7, map_height: int = 32, map_width: int = 32
) -> int:
    """Return the length of a flat observation, without a mission and without computing one.

    Args:
        profile: `superficial` or `x_ray`.
        view: `local` or `global`.
        radius: How many tiles a local view reaches each way.
        map_height: The rows of the map, for a global view.
        map_width: Its columns.

    Returns:
        The number of channels times the tiles in view, plus the scalars.

    Raises:
        UnknownNameError: If the profile or the view is none of those.
    """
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
