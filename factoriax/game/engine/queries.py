"""Questions about the whole map, for conditions, scores and rewards."""

import functools
import itertools
import operator
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.game.engine.batching import anywhere, unless_idle
from factoriax.game.engine.constants import STEP, BlockType, Direction, Machine
from factoriax.game.engine.platforms import by_platform
from factoriax.game.engine.slots import folded, u16
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles, padded, shifted

TileValue = Callable[[Tiles], Array]


def _over(state: EnvState, kind: int, value: TileValue, reduce: Callable[[Array], Array]) -> Array:
    """Reduces a value over the machines of one kind. Reads no map if the batch has none."""

    def reduced() -> Array:
        tiles = state.tiles
        return reduce(jnp.where(tiles.machine == u16(kind), u16(value(tiles)), 0)).astype(jnp.int32)

    return unless_idle(anywhere(state.machine_counts[kind] > 0), reduced)


def sum_over(state: EnvState, kind: int, value: TileValue) -> Array:
    def total(values: Array) -> Array:  # an accelerator joins plain reductions of one map
        return by_platform(lambda: folded(jnp.add, jnp.int32(values)).sum(), jnp.int32(values).sum)

    return _over(state, kind, value, total)


def bits_over(state: EnvState, kind: int, value: TileValue) -> Array:
    """The bitwise or of a 16-bit value over the machines of one kind."""
    return _over(state, kind, value, lambda values: lax.reduce_or(values, (0,)))


def any_machine(state: EnvState, kind: int, test: TileValue) -> Array:
    return bits_over(state, kind, test) > 0


def items_in(state: EnvState, kind: int) -> Array:
    """The items in the buffers of one kind of machine."""
    return sum_over(state, kind, lambda tiles: tiles.buffer.count)


def distance_to(state: EnvState, targets: Array) -> Array:
    """The Manhattan distance from the selected player to the nearest target tile, or H + W."""
    height, width = state.tiles.height, state.tiles.width
    rows, columns = np.divmod(np.arange(height * width, dtype=np.int16), np.int16(width))
    x, y = state.position.astype(jnp.int16)
    distance = jnp.abs(columns - x) + jnp.abs(rows - y)
    return jnp.where(targets, distance, height + width).min().astype(jnp.int32)


def window(state: EnvState, player: Array | int, radius: int) -> Tiles:
    """The square of tiles centred on a player, as flat planes."""
    x, y = state.of_player(state.player_positions, player)
    return state.tiles.around(x, y, radius)


def _beside(plane: Array) -> Callable[[int, int], Array]:
    """Return a function of `(dx, dy)`: for each tile, the value that far away, or 0 off the map."""
    flat, width = plane.ravel(), plane.shape[1]
    padding = padded(flat, width + 1)
    return lambda dx, dy: shifted(flat, width, dx, dy, padding).reshape(plane.shape)


def room_to_build(block: Array, machine: Array) -> Array:
    """Return `bool[H, W]`: the dirt that touches no machine, even at a corner."""
    beside = _beside(machine)
    around = (beside(dx, dy) for dx, dy in itertools.product((-1, 0, 1), repeat=2))
    return (functools.reduce(operator.or_, around) == 0) & (block == int(BlockType.DIRT))


def loose_ends(machine: Array, direction: Array) -> Array:
    """Return `bool[H, W]`: the free tiles that a belt or a miner points at."""
    pushes = (machine == int(Machine.CONVEYOR_BELT)) | (machine == int(Machine.MINER))
    facing = _beside(jnp.where(pushes, direction, 0))
    pointed_at = [
        facing(-dx, -dy) == int(way) for way, (dx, dy) in zip(Direction, STEP[1:], strict=True)
    ]
    return functools.reduce(operator.or_, pointed_at) & (machine == 0)
