"""The table of who feeds whom says what the tick does, for every pair of machines side by side."""

import itertools

import jax
import numpy as np
import pytest

from factoriax.engine import BlockType, EnvParams, ItemType, Machine, from_arrays, tick, to_arrays
from factoriax.game.engine.constants import (
    CRAFTERS,
    FED_MACHINES,
    MACHINES,
    STEP,
    WAYS,
    opposite,
)
from factoriax.game.engine.feeding import feeds, lifts, outlets, strays
from factoriax.game.factories.links import Links
from factoriax.game.factories.plant import Plant, Tile
from tests.lowering import with_no_kernel

SIDE, ITEM = 5, ItemType.IRON_ORE
PARAMS = EnvParams.create()
PIECES = list(itertools.product(MACHINES, (0, *WAYS)))


def beside(tile, way, kind=Machine.PALLET, facing=0):
    return Tile(tile.x + int(STEP[way, 0]), tile.y + int(STEP[way, 1]), kind, facing)


PAIRS = [
    (giver, beside(giver, way, *taker), way)
    for giver in (Tile(2, 2, *piece) for piece in PIECES)
    for taker, way in itertools.product(PIECES, WAYS)
]


def world_of(giver, taker, way, strayed=False):
    """The giver holds items where it works with them, or else in its buffer. The taker is empty.

    An arm that gives has a full pallet behind it, and one that takes has an empty one in front.
    """
    slots = [
        f"{slot}_{part}" for slot in ("buffer", "in0", "in1", "out") for part in ("item", "count")
    ]
    planes = {name: np.zeros((SIDE, SIDE), int) for name in ("machine", "direction", *slots)}

    def put(tile, *loaded):
        if not planes["machine"][tile.y, tile.x]:
            planes["machine"][tile.y, tile.x], planes["direction"][tile.y, tile.x] = tile[2:4]
            for slot in loaded:
                planes[f"{slot}_item"][tile.y, tile.x] = ITEM
                planes[f"{slot}_count"][tile.y, tile.x] = 2

    working = {Machine.ARM: [], Machine.ROCKET: [], Machine.SCIENCE_LAB: ["in0"]}
    working |= {Machine.CROSSING: ["in0", "in1"], **{kind: ["out"] for kind in CRAFTERS}}
    put(giver, *(["buffer"] if strayed else working.get(giver.kind, ["buffer"])))
    put(taker)
    if giver.kind == Machine.ARM and giver.facing and not strayed:
        put(beside(giver, opposite(giver.facing)), "buffer")
    if taker.kind == Machine.ARM and taker.facing == way:
        put(beside(taker, way))
    return planes | {"block": np.full((SIDE, SIDE), BlockType.DIRT)}


def states_of(pairs, **how):
    worlds = [world_of(*pair, **how) for pair in pairs]
    return jax.vmap(from_arrays)({name: np.stack([w[name] for w in worlds]) for name in worlds[0]})


def counts_after_a_tick(states):
    """For each world, how many items each tile holds in its buffer, and in its two inputs."""
    after = jax.device_get(jax.jit(jax.vmap(lambda s: to_arrays(tick(s, 0, PARAMS))))(states))
    return zip(after["buffer_count"], after["in0_count"] + after["in1_count"], strict=True)


@pytest.fixture(scope="module")
def states():
    return states_of(PAIRS)


def test_items_arrive_where_the_table_says_and_nowhere_else(states):
    seen = set()
    for pair, (buffers, inputs) in zip(PAIRS, counts_after_a_tick(states), strict=True):
        giver, taker, way = pair
        expected = "fed" if feeds(*pair) else "strayed" if strays(*pair) else "nothing"
        if expected != "nothing" and taker.kind != Machine.ARM and opposite(way) in taker.ways:
            continue  # it may hand the items back within the tick
        at, beyond = (taker.y, taker.x), beside(taker, way)
        if taker.kind == Machine.ARM:
            is_fed = buffers[beyond.y, beyond.x]
        elif taker.kind in (*FED_MACHINES, Machine.CROSSING):
            is_fed = inputs[at]
        else:
            is_fed = buffers[at] and taker.kind != Machine.MINER
        found = "fed" if is_fed else "strayed" if buffers[at] else "nothing"
        assert found == expected, pair
        seen.add((giver.kind, taker.kind, found))
    assert len({kinds[:2] for kinds in seen}) == len(MACHINES) ** 2


def test_an_arm_lifts_what_lies_in_the_buffer_of_any_machine():
    pairs = [p for p in PAIRS if p[1].kind == Machine.ARM and p[2] not in p[0].ways]
    counts = counts_after_a_tick(states_of(pairs, strayed=True))
    for (giver, arm, way), (buffers, _) in zip(pairs, counts, strict=True):
        beyond = beside(arm, way)
        assert bool(buffers[beyond.y, beyond.x]) == lifts(arm, way), (giver, arm)


@pytest.mark.parametrize("program", [jax.jit, with_no_kernel], ids=["kernel", "twin"])
def test_a_blueprints_links_are_the_tables(states, program):
    def links(tiles):
        found = Links.of(tiles.grid(tiles.block), tiles.label >> 4)
        return found.gives.reshape(SIDE, SIDE), found.feeders.reshape(SIDE, SIDE)

    gives, feeders = jax.device_get(program(jax.vmap(links))(states.tiles))
    for index, (giver, taker, way) in enumerate(PAIRS):
        ways = outlets(giver.kind, giver.facing)
        assert gives[index, giver.y, giver.x] == sum(1 << one for one in ways)
        is_linked = feeders[index, taker.y, taker.x] >> opposite(way) & 1
        assert is_linked == (feeds(giver, taker, way) and giver.kind != Machine.PALLET)


def test_a_plant_has_a_link_wherever_items_move(states):
    tiles = jax.device_get(states.tiles)
    for index, (giver, taker, way) in enumerate(PAIRS):
        if lifts(taker, way):
            link = giver, taker
        elif feeds(giver, taker, way):
            link = giver.in_lane(way), taker.in_lane(way)
        elif strays(giver, taker, way):
            link = giver.in_lane(way), taker
        else:
            continue
        if index % 7 == 0:
            plant = Plant(jax.tree.map(lambda plane, i=index: plane[i], tiles), PARAMS.recipes)
            assert link[1] in plant.feeds[link[0]], (giver, taker, way)
