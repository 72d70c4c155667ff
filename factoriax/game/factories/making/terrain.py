"""Random maps. They are drawn before any factory, and so say nothing about where one goes."""

import itertools
import random
from typing import NamedTuple

import numpy as np

from factoriax.game.engine.constants import ORE_OF_BLOCK, ORES, BlockType
from factoriax.game.factories.levels import FactoryLevel
from factoriax.game.factories.making.grid import Grid
from factoriax.game.factories.pieces import ores_of

_BLOCK_OF_ORE = {ore: block for block, ore in ORE_OF_BLOCK.items()}
_NEAREST_ORE = 3  # steps from the sink


class Terrain(NamedTuple):
    ground: np.ndarray
    sink: int
    mainland: int  # what can be walked to from the sink


def draw_terrain(rng: random.Random, grid: Grid, level: FactoryLevel, item: int) -> Terrain | None:
    """None if the water leaves no room for the ore."""
    sink = 1 << rng.choice(grid.tiles)
    # With dry land all round it, the sink cuts nothing off.
    ring = sink | sink << 1 | sink >> 1
    water = _water(rng, grid) & ~(ring | ring << grid.stride | ring >> grid.stride)
    waves = list(grid.waves(sink, ~water))
    free = sum(waves[_NEAREST_ORE:])
    # A lone line would be too easy if it could go straight.
    straight = sum(a & b for a, b in zip(waves, grid.waves(sink, grid.all), strict=False))
    allowed = ~straight if item in ORES else grid.all

    ground = np.full(grid.side**2, BlockType.DIRT, np.uint8)
    ground[grid.indices(water)] = BlockType.WATER
    needed = list(dict.fromkeys(ores_of(item)))
    unneeded = rng.choices([ore for ore in ORES if ore not in needed], k=rng.randint(1, 3))
    for ore in [*needed * level.patches, *unneeded]:
        room = free & allowed if ore in needed else free
        if not room:
            return None
        patch = _blob(rng, grid, room, rng.randint(*level.patch))
        ground[grid.indices(patch)] = _BLOCK_OF_ORE[ore]
        free &= ~(patch | grid.beside(patch))
    return Terrain(ground.reshape(grid.side, -1), sink.bit_length() - 1, sum(waves))


def _water(rng: random.Random, grid: Grid) -> int:
    """Lakes and bending streams, over about an eighth of the map."""
    water, wanted = 0, rng.uniform(0.08, 0.16) * grid.side**2
    while water.bit_count() < wanted:
        if rng.random() < 0.3:
            water |= _blob(rng, grid, grid.all, rng.randint(2, grid.side // 2 + 1))
            continue
        tile, way = rng.choice(grid.tiles), rng.choice(list(grid.steps.values()))
        aside = rng.choice([step for step in grid.steps.values() if abs(step) != abs(way)])
        steps = rng.choices((way, aside), (4, 1), k=rng.randint(2, 6))
        course = itertools.accumulate(steps, initial=tile)
        water |= sum(1 << wet for wet in itertools.takewhile(grid.index.__contains__, course))
    return water


def _blob(rng: random.Random, grid: Grid, room: int, size: int) -> int:
    blob = 1 << grid.any_of(rng, room)
    while blob.bit_count() < size and (edge := grid.beside(blob) & room & ~blob):
        blob |= 1 << grid.any_of(rng, edge)
    return blob
