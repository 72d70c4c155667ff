"""The frames of a recording."""

import operator
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from factoriax.common.checks import whole_number
from factoriax.game.recordings.recording import Recording
from factoriax.game.render.hud import Scene, draw_scene, tile_size


def scenes(recording: Recording, steps: Sequence[int]) -> Iterator[Scene]:
    """What there is to show at each of these rising steps."""
    states = recording.states(steps)
    totals = np.cumsum(recording.rewards, dtype=float)
    for index, step in enumerate(steps):
        state = jax.tree.map(operator.itemgetter(index), states)
        so_far = {
            id_: at if at is not None and at <= step else None
            for id_, at in recording.unlock_steps.items()
        }
        series = (recording.actions, recording.rewards, totals, recording.scores)
        last = [values[step - 1].tolist() for values in series] if step else []
        yield Scene(recording.level, recording.params, state, so_far, *last)


def frame(recording: Recording, step: int, block_pixel_size: int | None = None) -> np.ndarray:
    """`uint8[H, W, 3]`: the map and the HUD after this many actions."""
    (scene,) = scenes(recording, [whole_number(step, "The step", 0, len(recording))])
    size = tile_size(scene.state) if block_pixel_size is None else block_pixel_size
    return np.array(draw_scene(scene, size))
