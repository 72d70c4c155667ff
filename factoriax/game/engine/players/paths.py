"""Path-finding on row bitboards: `uint32[words, H]`, with a word for every 32 columns."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.game.engine.constants import STEP, Action, Direction
from factoriax.game.engine.kernel import entries
from factoriax.game.engine.platforms import kernel_or_twin
from factoriax.game.engine.state import EnvState

# Ties go to the first. With the vertical leg first, most walks end facing their target.
_WAYS = (Direction.UP, Direction.DOWN, Direction.LEFT, Direction.RIGHT)


@jax.jit
def approach(state: EnvState, targets: Array) -> Array:
    """The action that brings the nearest target tile closer to being in front, or NOOP.

    Where machines close every path, it picks up the one in the way.
    """
    return kernel_or_twin(entries.approach, _approach, state, targets)


def _approach(state: EnvState, targets: Array) -> Array:
    tiles = state.tiles
    words, bits = np.divmod(np.arange(tiles.width, dtype=np.uint32), np.uint32(32))
    each_word = np.arange(words[-1] + 1)[:, None]

    def rows(plane: Array) -> Array:
        values = np.where(words == each_word, np.uint32(1) << bits, np.uint32(0))[:, None]
        return jnp.where(plane.reshape(tiles.height, -1), values, 0).sum(-1, dtype=jnp.uint32)

    x, y = state.position
    own = (np.arange(tiles.height) == y) & (each_word == x >> 5)
    here = jnp.where(own, jnp.uint32(1) << (x & 31).astype(jnp.uint32), 0)
    beside = {way: _shifted(here, way) for way in _WAYS}
    goals, walkable = rows(targets), rows(tiles.is_walkable)
    reached = _flood(goals, _spread(here), walkable, rows(tiles.is_land))

    action = jnp.int32(Action.NOOP)
    for way in reversed(_WAYS):
        facing = state.of_player(state.player_directions) == way
        in_the_way = facing & ~_meet(walkable, beside[way])
        move = jnp.where(in_the_way, int(Action.PICKUP), int(Action[way.name]))
        move = jnp.where(_meet(goals, beside[way]), int(Action[f"FACE_{way.name}"]), move)
        action = jnp.where(_meet(reached, beside[way]), move, action)
    return action


def _flood(goals: Array, wanted: Array, walkable: Array, land: Array) -> Array:
    """The goals, grown until they meet `wanted`: through a machine only where the ground ends."""

    def unfinished(carry: tuple[Array, Array]) -> Array:
        reached, stalls = carry
        return ~_meet(reached, wanted) & (stalls < 2)

    def grow(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        reached, stalls = carry
        grown = reached | _spread(reached) & jnp.where(stalls > 0, land, walkable)
        return grown, jnp.where(jnp.all(grown == reached), stalls + 1, 0)

    return lax.while_loop(unfinished, grow, (goals, jnp.int32(0)))[0]


def _shifted(rows: Array, way: Direction) -> Array:
    dx, dy = STEP[way].tolist()
    if dy:
        return lax.pad(rows, jnp.uint32(0), [(0, 0, 0), (dy, -dy, 0)])
    within = rows << 1 if dx > 0 else rows >> 1
    if len(rows) == 1:
        return within
    carried = rows >> 31 if dx > 0 else rows << 31
    return within | lax.pad(carried, jnp.uint32(0), [(dx, -dx, 0), (0, 0, 0)])


def _spread(rows: Array) -> Array:
    up, down, left, right = (_shifted(rows, way) for way in _WAYS)
    return up | down | left | right


def _meet(rows: Array, others: Array) -> Array:
    return jnp.any(rows & others != 0)
