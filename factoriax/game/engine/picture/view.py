"""The `pixels` observation: each cell is chosen by a number, and copied whole from an atlas."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from factoriax.game.engine.constants import NUM_ITEMS, STACK_LIMIT, Action, BlockType, ItemType
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.picture import PIXEL_CELL, cells
from factoriax.game.engine.queries import window
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.twin import handling

_LIT_AT_COUNT = np.digitize(np.arange(STACK_LIMIT.max() + 1), cells.COUNT_STEPS).astype(np.uint8)


def _flat(axes: tuple[int, ...], *places: ArrayLike) -> Array:
    index = jnp.int32(0)
    for size, place in zip(axes, places, strict=True):
        index = index * size + jnp.asarray(place).astype(jnp.int32)
    return index


def _map_cells(state: EnvState, player: Array | int, radius: int) -> Array:
    tiles = window(state, player, radius)
    on_top = jnp.minimum(tiles.outlet.item, cells.PRODUCT).astype(jnp.int32)
    on_top = jnp.where(tiles.countdown > 0, cells.RUNNING, on_top)
    rows, columns = np.divmod(np.arange(tiles.width**2), tiles.width)
    corner = state.of_player(state.player_positions, player) - radius
    for (x, y), facing in zip(
        state.player_positions - corner, state.player_directions, strict=True
    ):
        on_top = jnp.where((columns == x) & (rows == y), cells.PLAYER_ON_TOP + facing, on_top)
    # Players may share a tile; the one who looks is drawn last.
    own = cells.PLAYER_ON_TOP + state.of_player(state.player_directions, player)
    on_top = jnp.where((columns == radius) & (rows == radius), own, on_top)
    return _flat(cells.TILE_AXES, tiles.block, tiles.machine, tiles.direction, on_top)


def _stack_cells(item: ArrayLike, count: Array, craftable: ArrayLike = False) -> Array:
    lit = jnp.asarray(_LIT_AT_COUNT).at[count.astype(jnp.int32)].get(mode="clip")
    return cells.FIRST_STACK + _flat(cells.STACK_AXES, item, lit, craftable)


def _panel_cells(state: EnvState, params: EnvParams, player: Array | int) -> Array:
    """33 items, the clock, two mission targets, then the inputs and outlet of the tile in front."""
    held = state.of_player(state.player_inventory, player)
    front = state.tiles.at(*state.ahead(player))
    items = np.arange(1, NUM_ITEMS)
    crafts = params.open_actions[Action.CRAFT_IRON_PLATE + items - ItemType.IRON_PLATE]
    possible = handling.craft(front, held, params.recipes, jnp.asarray(items)).possible
    inventory = _stack_cells(items, held[1:], possible & crafts & (items >= ItemType.IRON_PLATE))

    elapsed = state.timestep / params.max_timesteps if params.show_clock else jnp.float32(0)
    lit = (jnp.clip(elapsed, 0, 1) * cells.CLOCK_STEPS).astype(jnp.int32)
    targets = _flat(cells.TILE_AXES, BlockType.DIRT, state.mission, 0, 0)
    slots = [_stack_cells(slot.item, slot.count) for slot in (front.in0, front.in1, front.outlet)]
    mission = jnp.where(state.mission > 0, targets, 0)
    return jnp.concatenate([inventory, cells.FIRST_CLOCK + lit[None], mission, jnp.stack(slots)])


def pixels(state: EnvState, params: EnvParams, player_idx: Array | int, radius: int = 7) -> Array:
    """Draw the `pixels` observation: the tiles around a player, above rows of readouts.

    It works under `jit` and `vmap`. The picture is a grid of square cells of `PIXEL_CELL` pixels.
    The 39 readouts are the 33 items held, the clock, two mission targets, and the inputs and
    outlet of the machine ahead.

    Args:
        state: One state, not a batch.
        params: The level's settings, for the clock and for which items can be crafted.
        player_idx: The player who looks, which may be traced.
        radius: How many tiles it shows on each side of the player. It must be static.

    Returns:
        `uint8[H, W, 3]`. It is `2 * radius + 1` cells wide, and as many high plus the rows that
        the readouts fill: 108 by 90 pixels at radius 7.
    """
    side = 2 * radius + 1
    panel = _panel_cells(state, params, player_idx)
    parts = [_map_cells(state, player_idx, radius), jnp.pad(panel, (0, -len(panel) % side))]
    # On a CPU, joining columns of whole cells is three times as fast as transposing one gather.
    # The barrier keeps the choice of cells from being worked out again for each column.
    chosen = lax.optimization_barrier(jnp.concatenate(parts)).reshape(-1, side)
    atlas = jnp.asarray(cells.atlas().reshape(-1, PIXEL_CELL, PIXEL_CELL * 3))
    columns = [
        atlas.at[column].get(mode="promise_in_bounds", wrap_negative_indices=False)
        for column in chosen.T
    ]
    return jnp.concatenate(columns, axis=-1).reshape(-1, side * PIXEL_CELL, 3)
