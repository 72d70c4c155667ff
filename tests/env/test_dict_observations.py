"""An observation function may give a dict of arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.errors import InputError
from factoriax.game.env.spaces import Box

KEY = jax.random.key(0)


def parts(state, params, player_idx):
    return {"map": state.map.astype(jnp.uint8), "clock": state.timestep.astype(jnp.float32)}


@pytest.mark.slow
def test_each_part_restarts_and_is_kept_as_the_last_observation():
    env, params = factoriax.make("mining", observation=parts)
    envs, params = factoriax.VectorEnv(env, 3), params.replace(max_timesteps=np.int32(2))
    assert env.time_limit(params) == 2
    first, batch = envs.reset(KEY, params)
    for _ in range(2):
        obs, batch, *_, info = envs.step(KEY, batch, np.zeros(3, np.int32), params)
    final = info["final_observation"]
    assert (obs["clock"].tolist(), final["clock"].tolist()) == ([0] * 3, [2] * 3)
    np.testing.assert_array_equal(final["map"], first["map"])
    assert (obs["map"] != first["map"]).any()


def test_a_mission_is_one_more_part():
    env, params = factoriax.make("ordered_pickup", observation=parts)
    obs, state = jax.eval_shape(env.reset, KEY, params)
    assert jax.eval_shape(env.step, KEY, state, 0, params)[0] == obs
    spaces = env.observation_space().spaces
    assert {name: part.shape for name, part in obs.items()} == {
        name: space.shape for name, space in spaces.items()
    }
    assert spaces.keys() == {"clock", "map", "mission"}
    assert vars(spaces["map"]) == vars(Box(0, 255, (5, 5), np.uint8))


def test_a_part_may_not_hide_the_mission():
    env, _ = factoriax.make("go_to_machine", observation=lambda state, *_: {"mission": state.map})
    with pytest.raises(InputError, match="rename yours"):
        env.observation_space()
