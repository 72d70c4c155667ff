"""Where the ports lie, and the frame in which each is seen.

Ports are numbered by the way in which they would give to the loose end: left, right, up and down.
In a port's own frame the loose end is *ahead*, so one set of weights serves all four.
"""

import numpy as np
from jax import Array

from factoriax.game.engine.constants import STEP
from factoriax.game.engine.tiles import shifted

NUM_PORTS = 4

# `[4, 2]`: for each port, the step `(dx, dy)` to the loose end, and the step to its left.
AHEAD = STEP[1:]
_LEFT = AHEAD[:, ::-1] * (1, -1)
# `[4, 4, 2]`: for each port, the steps ahead, left, back and right; and `[4, 4]` their directions.
TURNS = np.stack([AHEAD, _LEFT, -AHEAD, -_LEFT], axis=1)
WAY_OF_TURN = 1 + (TURNS[:, :, None] == AHEAD).all(axis=-1).argmax(axis=-1)
# `[4]`: whether a port gives along the vertical axis.
IS_VERTICAL = AHEAD[:, 1] != 0

_DETAIL, _REACH = 2, 4  # steps from a port, within which tiles are shown in full and in outline
# The tiles of a port's patch as (steps ahead, steps to the left), the nearest first.
_OFFSETS = sorted(
    (
        (ahead - _REACH, left - _REACH)
        for ahead, left in np.ndindex(2 * _REACH + 1, 2 * _REACH + 1)
        if abs(ahead - _REACH) + abs(left - _REACH) <= _REACH
    ),
    key=lambda offset: abs(offset[0]) + abs(offset[1]),
)
# The places in a patch of the port and of the tile behind it, and how many are shown in full.
ON_PORT, BEHIND_PORT = _OFFSETS.index((0, 0)), _OFFSETS.index((-1, 0))
NUM_DETAILED = sum(abs(ahead) + abs(left) <= _DETAIL for ahead, left in _OFFSETS)
# `[4, 41, 2]`: the step from the loose end to each tile of each port's patch.
PATCH = np.array(
    [
        [(ahead - 1) * forward + left * sideways for ahead, left in _OFFSETS]
        for forward, sideways in zip(AHEAD, _LEFT, strict=True)
    ]
)


def neighbours(plane: Array, side: int) -> list[Array]:
    """Return four planes: for each tile, the value to its left, right, above and below it."""
    return [shifted(plane, side, *step) for step in AHEAD.tolist()]
