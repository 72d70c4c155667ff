import functools

import jax
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import MINEABLE_BLOCKS, Action, BlockType, Direction, to_arrays
from tests import traces

LAYOUTS = 300


@functools.cache
def starts(name):
    env, params = factoriax.make(name)
    keys = jax.random.split(jax.random.key(0), LAYOUTS)
    return jax.device_get(
        quick_jit(jax.vmap(lambda key: to_arrays(env.reset(key, params)[1])))(keys)
    )


@pytest.mark.parametrize(
    ("name", "short_name", "steps", "machines"),
    [
        ("Mining-v1", "mining", 100, 64),
        ("MinerBootstrap-v1", "miner_bootstrap", 300, 100),
        ("EasyRocket-v1", "easy_rocket", 2000, 100),
        ("ScienceTiers-v1", "science_tiers", 1000, 100),
        ("Rocket-v1", "rocket", 8000, 256),
    ],
)
def test_all_but_the_ore_starts_as_in_the_trace(name, short_name, steps, machines):
    env, params = factoriax.make(name)
    assert env.level is factoriax.make(short_name)[0].level
    assert (params.max_timesteps, params.max_machines) == (steps, machines)
    crafts = {action for action in Action if action.name.startswith("CRAFT_")}
    assert params.blocked_actions == (crafts if name == "Rocket-v1" else set())

    first = traces.states(traces.load(name), 0)
    drawn = () if name == "Rocket-v1" else ("block", "ore")
    expected = {k: v[[0] * LAYOUTS] for k, v in first.items() if k not in drawn}
    traces.assert_same_arrays(starts(name), expected)
    assert (starts(name)["player_direction"] == Direction.DOWN).all()


def test_mining_has_ten_iron_tiles_of_three_anywhere_but_the_start():
    start = starts("Mining-v1")
    iron = start["block"] == BlockType.IRON
    assert (iron | (start["block"] == BlockType.DIRT)).all()
    assert (iron.sum(axis=(1, 2)) == 10).all()
    np.testing.assert_array_equal(start["ore"], 3 * iron)
    assert np.argwhere(~iron.any(axis=0)).tolist() == [[4, 4]]


@pytest.mark.parametrize("name", ["MinerBootstrap-v1", "EasyRocket-v1", "ScienceTiers-v1"])
def test_six_patches(name):
    block, ore = starts(name)["block"], starts(name)["ore"]
    is_ore = np.isin(block, MINEABLE_BLOCKS)
    assert (is_ore | (block == BlockType.DIRT)).all()
    np.testing.assert_array_equal(ore, 3000 * is_ore)
    for kind in MINEABLE_BLOCKS:
        patch = block == kind
        assert (patch.sum(axis=(1, 2)) == 4).all()
        assert (
            patch[:, 1:, 1:] & patch[:, :-1, :-1] & patch[:, 1:, :-1] & patch[:, :-1, 1:]
        ).sum() == LAYOUTS
    allowed = np.pad(np.ones((14, 14), bool), 1)
    allowed[6:10, 6:10] = False
    np.testing.assert_array_equal(is_ore.any(axis=0), allowed)
    assert len(np.unique(block, axis=0)) == LAYOUTS
