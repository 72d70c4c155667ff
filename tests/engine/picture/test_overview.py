import itertools
import subprocess
import sys

import jax
import numpy as np
import pytest

from factoriax.engine import BlockType, Direction, ItemType, Machine, from_arrays
from factoriax.errors import InputError
from factoriax.game.engine.picture.overview import rgb

WIDTH = 41
PLANES = ("ore", "machine", "direction", "countdown", "buffer_item", "buffer_count", "out_item")
_build = jax.jit(from_arrays)


def row_of(tiles):
    """A map with these tiles in its second row, clear of the player."""
    arrays = {name: np.zeros((2, WIDTH), np.int32) for name in ("block", *PLANES)}
    arrays["block"][:] = BlockType.DIRT
    for x, tile in enumerate(tiles):
        for name, value in tile.items():
            arrays[name][1, x] = value
    return _build(arrays)


BELT = {"machine": Machine.CONVEYOR_BELT, "direction": Direction.UP}
KINDS = {
    "blocks": [{"block": block, "ore": 50} for block in tuple(BlockType)[2:]],
    "machines": [{"machine": m, "direction": d} for m in tuple(Machine)[1:] for d in Direction],
    "items": [{**BELT, "buffer_item": item, "buffer_count": 1} for item in ItemType],
    "loads": [{**BELT, "buffer_item": ItemType.COAL, "buffer_count": n} for n in range(4)],
    "progress": [
        {"machine": Machine.ASSEMBLER, "out_item": ItemType.MOTOR, "countdown": ticks}
        for ticks in range(7)
    ],
}


@pytest.mark.parametrize("kind", KINDS)
def test_things_differ_without_colour(kind):
    grey = rgb(row_of(KINDS[kind]))[32:] @ [0.299, 0.587, 0.114]
    tiles = np.split(grey, WIDTH, axis=1)[: len(KINDS[kind])]
    for one, other in itertools.combinations(tiles, 2):
        assert (np.abs(one - other) > 16).sum() >= 6


@pytest.mark.parametrize("size", [1, 5, 130])
def test_any_size(size):
    picture = rgb(row_of([{}, {"block": BlockType.WATER}]), size)
    assert (picture.shape, picture.dtype) == ((2 * size, WIDTH * size, 3), np.uint8)
    red, _, blue = picture[size:, size : 2 * size].mean(axis=(0, 1))
    assert blue > red + 50


@pytest.mark.parametrize("size", [0, 2.5, 10**6])
def test_refuses_other_sizes(size):
    with pytest.raises(InputError, match="block_pixel_size"):
        rgb(row_of([]), size)


def test_importing_the_package_loads_no_drawing_library():
    code = "import sys, factoriax; sys.exit('PIL' in sys.modules or 'pygame' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
