"""Path-finding and safe placement, against plain searches on random maps."""

import jax
import numpy as np
import pytest

from factoriax.engine import Action, BlockType, Direction, Machine, from_arrays
from factoriax.game.engine.constants import STEP
from factoriax.game.engine.players.paths import approach
from factoriax.game.scripted import ground

MAPS, HEIGHT, WIDTH = 300, 5, 37
WAYS = {way.name: tuple(STEP[way][::-1]) for way in Direction}  # as (dy, dx)


def state_of(water, machines, start, facing):
    return from_arrays(
        {
            "block": BlockType.DIRT + water * (BlockType.WATER - BlockType.DIRT),
            "machine": machines * int(Machine.PALLET),
            "player_position": start[None, ::-1],
            "player_direction": facing[None],
        }
    )


def distances(sources, passable):
    """Steps from the nearest source to each tile that can be reached."""
    queue = [tuple(source) for source in sources]
    found = dict.fromkeys(queue, 0)
    for y, x in queue:
        for dy, dx in WAYS.values():
            tile = y + dy, x + dx
            on_map = 0 <= tile[0] < HEIGHT and 0 <= tile[1] < WIDTH
            if on_map and passable[tile] and tile not in found:
                found[tile] = found[y, x] + 1
                queue.append(tile)
    return found


@pytest.fixture(scope="module")
def maps():
    rng = np.random.default_rng(0)
    draws = rng.random((3, MAPS, HEIGHT, WIDTH))
    water, machines, targets = draws[0] < 0.12, draws[0] > 0.8, draws[1] < 0.02
    starts = rng.integers((HEIGHT, WIDTH), size=(MAPS, 2))
    for plane in (water, machines, targets):
        plane[np.arange(MAPS), *starts.T] = False
    return water, machines, targets, starts, rng.integers(1, 5, MAPS)


def test_takes_a_shortest_path_and_digs_only_where_there_is_none(maps):
    def decide(water, machines, targets, start, facing):
        return approach(state_of(water, machines, start, facing), targets.ravel())

    actions = np.asarray(jax.jit(jax.vmap(decide))(*maps))
    cases = set()
    for action, water, machines, targets, start, facing in zip(actions, *maps, strict=True):
        name, here = Action(action).name, tuple(start)
        way = Direction(facing).name if name == "PICKUP" else name.removeprefix("FACE_")
        ahead = tuple(start + WAYS.get(way, (0, 0)))
        walking = distances(np.argwhere(targets), ~water & ~machines)
        if here in walking:
            assert name != "PICKUP"
            assert walking[ahead] == walking[here] - 1
            assert name.startswith("FACE_") == (walking[here] == 1)
            cases.add("face" if walking[here] == 1 else "walk")
        elif here in distances(np.argwhere(targets), ~water):
            assert name != "NOOP"
            assert not water[ahead]
            assert (name == "PICKUP") == (machines[ahead] and way == Direction(facing).name)
            cases.add("pick up" if name == "PICKUP" else "dig")
        else:
            assert name == "NOOP"
            cases.add("wait")
    assert cases == {"face", "walk", "dig", "pick up", "wait"}


def test_closing_an_avoidable_tile_cuts_no_other_off(maps):
    def avoidable(water, machines, targets, start, facing):
        return ground.avoidable(state_of(water, machines, start, facing).tiles)

    safe = np.asarray(jax.jit(jax.vmap(avoidable))(*maps)).reshape(MAPS, HEIGHT, WIDTH)
    for water, machines, start, tiles in zip(*maps[:2], maps[3], safe[:20], strict=False):
        walkable = ~water & ~machines
        before = distances([start], walkable).keys()
        for tile in [tile for tile in before if tiles[tile] and tile != tuple(start)]:
            closed = walkable.copy()
            closed[tile] = False
            assert distances([start], closed).keys() == before - {tile}
    assert 0.3 < safe.mean() < 0.9
