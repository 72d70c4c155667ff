"""The pieces that are offered on each port, and which of them could feed the loose end."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import CRAFTERS, WAYS, Machine
from factoriax.game.engine.feeding import ONE_WAY
from factoriax.game.engine.slots import u16
from factoriax.game.factories.links import among
from factoriax.game.factories.making.routing import across
from factoriax.game.factories.pieces import PIECES, action_for, crossing, piece, stop_action
from factoriax.game.factories.ports.flags import Flag, has
from factoriax.game.factories.ports.geometry import BEHIND_PORT, IS_VERTICAL, ON_PORT, WAY_OF_TURN
from factoriax.game.factories.ports.items import SMELTED, has_beyond
from factoriax.game.factories.ports.survey import LooseEnd, Survey


def _offered(ahead: int, left: int, _back: int, right: int) -> list[int]:
    """Return a port's options, from the directions of its frame."""
    facing_ahead = Machine.CONVEYOR_BELT, Machine.MINER, Machine.ARM, *CRAFTERS
    return [
        *(piece(kind, ahead) for kind in facing_ahead),
        piece(Machine.SPLITTER, across(ahead)),
        crossing(ahead, left),
        crossing(ahead, right),
    ]


# `[4, 8]`: the piece of each option on each port, and its index in `PIECES`.
OFFERED = np.array([_offered(*map(int, ways)) for ways in WAY_OF_TURN], np.uint8)
_INDICES = np.vectorize(PIECES.index)(OFFERED).astype(np.int32)

OPTIONS = OFFERED.shape[1]
"""How many pieces are offered on each port: a belt, a miner, an arm, an assembler, a furnace, a
splitter, and a crossing whose other lane runs to the left or to the right."""

NUM_CHOICES = OFFERED.size + 1
"""How many choices a policy has. Choice `port * OPTIONS + option` lays a piece; the last stops."""


def actions_of(places: Array, side: int) -> Array:
    """Return `int32[33]`: the blueprint's action for each choice, from the ports' `(x, y)`."""
    laying = action_for(_INDICES, places[:, :1], places[:, 1:], side)
    return jnp.append(laying.ravel(), stop_action(side)).astype(jnp.int32)


def open_ports(survey: Survey, end: LooseEnd, kind: Array) -> Array:
    """Return `bool[4]`: the sides from which the loose end, a machine of this kind, can be fed."""
    in_line = survey.links.gives[end.tile] >> u16(np.array(WAYS)) & 1 > 0
    in_waiting_lane = ~among(kind, Machine.CROSSING) | (end.vertical == IS_VERTICAL)
    found: Array = ~among(kind, *ONE_WAY) | in_line & in_waiting_lane
    return found


def fitting_options(
    patches: Array, crossable: Array, kind: Array, needed: Array, capped: Array
) -> Array:
    """Return `bool[4, 8]`: the options that could bring the loose end what it needs.

    Args:
        patches: `uint16[4, 41]`, the flags of the tiles round each port.
        crossable: `bool[4]`, whether a line to the loose end could cross the belt on each port.
        kind: The loose end's kind of machine.
        needed: The set of items that it lacks.
        capped: Whether the score has a ceiling. A repair replaces machines, so on such a level
            one that may be misplaced gives way.
    """
    is_crafter, is_crossing = among(kind, *CRAFTERS), among(kind, Machine.CROSSING)
    port, behind = patches[:, ON_PORT], patches[:, BEHIND_PORT]
    offers = has(port, Flag.OFFERS)
    may_be_misplaced = ~has(port, Flag.LACKS) & (
        has(port, Flag.DEAD_END) | offers | ~has(port, Flag.CARRIES)
    )
    room = has(port, Flag.FREE) | capped & may_be_misplaced
    could_lift = capped | has(behind, Flag.FREE, Flag.OFFERS)
    makes = {
        Machine.FURNACE: needed & SMELTED > 0,
        Machine.ASSEMBLER: has_beyond(needed, SMELTED),
    }
    # With no ceiling, a splitter or a crossing only takes the place of a belt whose line goes on.
    branches = offers & has(port, Flag.GIVES_BACK)
    crosses = (crossable & has(port, way) for way in (Flag.GIVES_LEFT, Flag.GIVES_RIGHT))
    options = [
        room,
        room & has(port, Flag.NEEDED_ORE) & ~is_crafter & ~is_crossing,
        room & ~is_crossing & could_lift,
        *(room & among(kind, Machine.ARM) & makes[crafter] for crafter in CRAFTERS),
        ~is_crafter & (capped & room | branches),
        *(~is_crafter & (capped & room | flag) for flag in crosses),
    ]
    return jnp.stack(options, axis=1)
