"""The whole map as a picture."""

import functools

import jax
import numpy as np

from factoriax.common.checks import whole_number
from factoriax.errors import InputError
from factoriax.game.engine.books import BOOKS
from factoriax.game.engine.picture.look import Look, looks
from factoriax.game.engine.recipes import RecipeBook
from factoriax.game.engine.state import EnvState

MAX_PICTURE_SIDE = 16_384
_LARGEST_KEPT = 128  # pixels a side, so that the cache stays under 100 MB


def _draw(look: Look, size: int) -> np.ndarray:
    # These load Pillow, which `import factoriax` does without.
    from factoriax.game.engine.picture.pen import picture
    from factoriax.game.engine.picture.tile_art import draw_tile

    return np.asarray(picture(size, lambda pen: draw_tile(pen, look)).convert("RGB"))


_kept = functools.lru_cache(maxsize=2048)(_draw)


def rgb(
    state: EnvState, block_pixel_size: int = 32, *, recipes: RecipeBook = BOOKS["base"]
) -> np.ndarray:
    """`uint8[H * size, W * size, 3]`. Progress bars take their full length from `recipes`."""
    height, width = state.tiles.height, state.tiles.width
    largest = MAX_PICTURE_SIDE // max(height, width)
    size = whole_number(block_pixel_size, "block_pixel_size", 1, largest)
    if state.tiles.label.ndim != 1:
        raise InputError("rgb draws one state, not a batch of them.")
    fields = looks(jax.device_get(state), recipes)
    keys = 64 ** np.arange(len(fields)) @ fields
    _, firsts, index = np.unique(keys, return_index=True, return_inverse=True)
    draw = _kept if size <= _LARGEST_KEPT else _draw
    atlas = np.stack([draw(Look(*look), size) for look in fields.T[firsts].tolist()])
    rows = atlas[index.reshape(height, 1, width), np.arange(size)[:, None]]
    return rows.reshape(height * size, width * size, 3)
