"""What the agent sees: flat `float32`, each channel row by row, then the scalars."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine.constants import (
    CRAFTERS,
    MAX_ORE,
    NUM_ITEMS,
    STACK_LIMIT,
    BlockType,
    Direction,
    Machine,
)
from factoriax.engine.handling import holds_inputs
from factoriax.engine.params import EnvParams
from factoriax.engine.picture import pixels
from factoriax.engine.picture import rgb as rgb
from factoriax.engine.queries import window
from factoriax.engine.slots import Slot
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles
from factoriax.errors import UnknownNameError
from factoriax.registry import Registry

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


def _channels(tiles: Tiles, profile: str) -> list[Array]:
    hidden = tiles.holds(Machine.SCIENCE_LAB, Machine.CROSSING)
    shown: tuple[Slot, ...] = (
        tiles.in0,
        tiles.in1,
        tiles.out.where(tiles.holds(*CRAFTERS), tiles.buffer.where(~hidden)),
    )
    planes = {name: getattr(tiles, name) for name in ("block", "machine", "ore", "direction")}
    for index, slot in enumerate(shown):
        planes |= {f"item{index}": slot.item, f"count{index}": slot.count}
    return [planes[name].astype(jnp.float32) / scale for name, scale in CHANNELS[profile].items()]


def _scalars(state: EnvState, params: EnvParams, player: Array | int, profile: str) -> list[Array]:
    held = state.of_player(state.player_inventory, player)
    size = np.array([state.tiles.width, state.tiles.height], np.float32)
    clock = state.timestep / params.max_timesteps if params.show_clock else jnp.float32(0)
    scalars = [
        state.of_player(state.player_positions, player) / size,
        state.of_player(state.player_directions, player)[None] / _DIRECTION,
        clock[None],
        holds_inputs(held, params.recipes, jnp.arange(NUM_ITEMS)),
        held / STACK_LIMIT,
    ]
    if profile == "x_ray":
        front = state.tiles.at(*state.ahead(player))
        contents = [part for slot in front.slots for part in (slot.item, slot.count)]
        scalars.append(jnp.stack([front.machine, *contents]) / FRONT_SCALES)
    return [scalar.astype(jnp.float32) for scalar in scalars]


def _observe(
    state: EnvState, params: EnvParams, player: Array | int, profile: str, radius: int | None
) -> Array:
    tiles = state.tiles if radius is None else window(state, player, radius)
    return jnp.concatenate(_channels(tiles, profile) + _scalars(state, params, player, profile))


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


OBSERVATIONS: Registry[Observation] = Registry(
    "observation",
    {
        "x_ray_global": global_x_ray,
        "superficial_global": global_superficial,
        "x_ray_local": local_x_ray,
        "superficial_local": local_superficial,
    },
)
# The flat observations above: each one's profile and view.
BUILT_IN = {function: tuple(name.rsplit("_", 1)) for name, function in OBSERVATIONS.items()}
OBSERVATIONS["pixels"] = pixels
