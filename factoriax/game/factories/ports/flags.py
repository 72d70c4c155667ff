"""The sixteen flags of a tile, packed in one word."""

from enum import IntEnum

import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.constants import CRAFTERS, Direction, Machine
from factoriax.game.engine.slots import u16
from factoriax.game.factories.links import union
from factoriax.game.factories.ports.geometry import PATCH, WAY_OF_TURN
from factoriax.game.factories.ports.survey import LooseEnd, Survey


class Flag(IntEnum):
    """The place of each flag in a tile's word."""

    FREE = 0  # dry land with no machine
    LACKS = 1  # an idle machine on a way to the sink
    NEEDED_ORE = 2  # the ore under it is what the loose end lacks
    DEAD_END = 3  # a machine that feeds none
    BELT = 4
    OFFERS = 5  # a machine that would give what the loose end lacks
    PENDING_ORE = 6  # the ore under it goes into something that any machine lacks
    CARRIES = 7  # a machine that would give anything
    CRAFTER = 8
    ARM = 9
    MINER = 10
    CROSSING_OR_SINK = 11
    # The ways in which it gives, in a port's frame. On the whole map: left, right, up and down.
    GIVES_AHEAD = 12
    GIVES_LEFT = 13
    GIVES_BACK = 14
    GIVES_RIGHT = 15


NUM_OUTLINE_FLAGS = Flag.NEEDED_ORE + 1  # those that are shown of a patch's outer tiles too

_GIVING = Flag.GIVES_AHEAD, Flag.GIVES_LEFT, Flag.GIVES_BACK, Flag.GIVES_RIGHT  # as `TURNS` go
_UNTURNED = (1 << Flag.GIVES_AHEAD) - 1  # the flags that are the same in every frame
_WAYS_SHIFT = Flag.GIVES_AHEAD - Direction.LEFT  # from a direction to its flag on the whole map


def has(words: Array, *flags: Flag) -> Array:
    """Return whether each word has any of these flags."""
    return words & u16(sum(1 << flag for flag in flags)) > 0


def flags_of_map(survey: Survey, end: LooseEnd) -> Array:
    """Return `uint16[tiles]`: the flags of every tile."""
    links = survey.links
    planes = {
        Flag.FREE: survey.free,
        Flag.LACKS: union(survey.lacks) > 0,
        Flag.NEEDED_ORE: links.ore & end.needed > 0,
        Flag.DEAD_END: links.dead_ends(),
        Flag.BELT: survey.holds(Machine.CONVEYOR_BELT),
        Flag.OFFERS: survey.offering(end.needed),
        Flag.PENDING_ORE: links.ore & end.pending > 0,
        Flag.CARRIES: union(survey.carries) > 0,
        Flag.CRAFTER: survey.holds(*CRAFTERS),
        Flag.ARM: survey.holds(Machine.ARM),
        Flag.MINER: survey.holds(Machine.MINER),
        Flag.CROSSING_OR_SINK: survey.holds(Machine.CROSSING, Machine.PALLET),
    }
    words: Array = union(u16(plane) << int(flag) for flag, plane in planes.items())
    return words | links.gives << _WAYS_SHIFT


def patches(words: Array, end: LooseEnd, side: int) -> Array:
    """Return `uint16[4, 41]`: the flags of the tiles round each port, turned into its frame."""
    columns, rows = end.place[0] + PATCH[..., 0], end.place[1] + PATCH[..., 1]
    on_map = (jnp.minimum(columns, rows) >= 0) & (jnp.maximum(columns, rows) < side)
    seen = jnp.where(on_map, words.at[rows * side + columns].get(mode="clip"), 0)
    turned: Array = union(
        u16(seen >> u16(_WAYS_SHIFT + WAY_OF_TURN[:, [turn]]) & 1) << int(flag)
        for turn, flag in enumerate(_GIVING)
    )
    return seen & _UNTURNED | turned
