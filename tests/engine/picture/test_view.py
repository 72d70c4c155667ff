import jax
import numpy as np

import factoriax
from factoriax.engine import BlockType, Direction, EnvParams, ItemType, Machine, from_arrays
from factoriax.engine.picture import PIXEL_CELL, pixels

PARAMS = EnvParams.create("skills", max_timesteps=100, blocked_actions=["craft_miner"])
# At radius 1, a view has 9 cells, which the 33 items follow.
CENTRE, BEFORE_ITEMS, CLOCK, MISSION, OUTLET = 4, 8, 42, 43, 47


@jax.jit
def _pixels(arrays, params):
    return pixels(from_arrays(arrays), params, 0, radius=1)


def cells(held=(), here=(), right=(), params=PARAMS, **others):
    """The cells in reading order, for a player on the left of a map of two tiles."""
    names = ("block", "machine", "direction", "buffer_item", "buffer_count")
    tiles = [{"block": BlockType.DIRT, **dict(tile)} for tile in (here, right)]
    arrays = {
        **{name: [[tile.get(name, 0) for tile in tiles]] for name in names},
        "inventory": [[dict(held).get(item, 0) for item in ItemType]],
        "player_direction": [Direction.RIGHT],
        "timestep": 0,
        "mission": [0, 0],
        **others,
    }
    image = np.asarray(_pixels({n: np.array(v, np.int32) for n, v in arrays.items()}, params))
    assert (image.shape, image.dtype) == ((16 * PIXEL_CELL, 3 * PIXEL_CELL, 3), np.uint8)
    grid = image.reshape(16, PIXEL_CELL, 3, PIXEL_CELL, 3).swapaxes(1, 2)
    return grid.reshape(-1, PIXEL_CELL, PIXEL_CELL, 3)


def changed(one, other):
    return np.flatnonzero((one != other).any(axis=(1, 2, 3))).tolist()


def test_small_counts_are_exact_and_large_ones_rough():
    def lit(count):
        cell = cells({ItemType.COAL: count})[BEFORE_ITEMS + ItemType.COAL]
        return (cell == 255).all(axis=-1).sum()

    assert [lit(count) for count in range(17)] == list(range(17))
    assert [lit(count) for count in (19, 20, 64, 511, 1024)] == [16, 17, 21, 23, 24]


def test_each_item_has_its_own_cell():
    for item in tuple(ItemType)[1:]:
        assert changed(cells(), cells({item: 1})) == [BEFORE_ITEMS + item]


def test_only_a_legal_craft_is_marked():
    short, enough = (cells({ItemType.IRON_ORE: n, ItemType.COPPER_ORE: 5}) for n in (4, 5))
    assert changed(short, enough) == [
        BEFORE_ITEMS + i for i in (ItemType.IRON_ORE, ItemType.PALLET)
    ]


def test_the_players_cell_keeps_its_facing_ground_and_belt():
    grounds = [{"block": block} for block in tuple(BlockType)[2:]]
    grounds += [{"machine": Machine.CONVEYOR_BELT, "direction": way} for way in Direction]
    seen = {
        cells(here=ground, player_direction=[way])[CENTRE].tobytes()
        for ground in grounds
        for way in Direction
    }
    assert len(seen) == len(grounds) * len(Direction)


def test_machines_show_their_kind_direction_and_load():
    machines = [{"machine": m, "direction": d} for m in tuple(Machine)[1:] for d in Direction]
    assert len({cells(right=tile)[CENTRE + 1].tobytes() for tile in machines}) == len(machines)
    loaded = {**machines[4], "buffer_item": ItemType.COAL, "buffer_count": 3}
    assert changed(cells(right=machines[4]), cells(right=loaded)) == [CENTRE + 1, OUTLET]


def test_the_clock_and_the_mission():
    assert changed(cells(), cells(timestep=50)) == [CLOCK]
    assert changed(cells(mission=[1, 2]), cells(mission=[2, 1])) == [MISSION, MISSION + 1]


def test_the_corridors_fork_tells_neither_the_cue_nor_the_time():
    env, params = factoriax.make("memory_corridor", observation="pixels")

    @jax.jit
    @jax.vmap
    def at_fork(key, time):
        state = env.start(key, params)
        fork = np.array([[state.tiles.width - 1, 1]])
        obs = env.observe(state.replace(player_positions=fork, timestep=time), params)
        return obs, state.map[1, 0], state.map[0, -1]

    seen = jax.device_get(at_fork(jax.random.split(jax.random.key(0), 30), np.arange(30)))
    assert len(set(zip(*seen[1:], strict=True))) == 4
    assert len({obs.tobytes() for obs in seen[0]}) == 2
