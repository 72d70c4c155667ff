import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.engine import ItemType, from_arrays
from factoriax.errors import InputError
from tests.engine.worlds import empty

KEY = jax.random.key(0)


def test_registries_take_a_users_own_entries(monkeypatch):
    def reward(prev_state, new_state, params):
        return jnp.float32(2)

    def view(state, params, player_idx, radius=1):
        return jnp.zeros(radius)

    level = dataclasses.replace(factoriax.LEVELS["mining"], name="mine")
    monkeypatch.setitem(factoriax.LEVELS, "mine", level)
    monkeypatch.setitem(factoriax.REWARDS, "mine", reward)
    monkeypatch.setitem(factoriax.OBSERVATIONS, "mine", view)
    env, params = factoriax.make("mine", reward="mine", observation="mine", radius=5)
    assert (env.level, env.reward_fn) == (level, reward)
    assert env.observation_space(params).shape == (5,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level": "fill_palet"}, "Unknown level .* Did you mean 'fill_pallet'.*mining"),
        ({"reward": "dens"}, "Unknown reward .* Did you mean 'dense'.*sparse.*miner_throughput"),
        ({"observation": "xray"}, "Unknown observation .*x_ray_local"),
        ({"radius": -1}, "radius must be from 0"),
    ],
)
def test_wrong_names_get_the_choices(arguments, message):
    with pytest.raises(InputError, match=message):
        factoriax.make(**{"level": "mining"} | arguments)


@pytest.mark.parametrize("name", ["LEVELS", "REWARDS", "OBSERVATIONS"])
def test_a_missing_name_is_a_key_error(name):
    with pytest.raises(KeyError, match="Choose from"):
        getattr(factoriax, name)["nothing"]


def test_counts_must_be_positive():
    with pytest.raises(InputError, match="num_envs"):
        factoriax.VectorEnv(factoriax.make("mining")[0], num_envs=0)
    with pytest.raises(InputError, match="num_players"):
        factoriax.FactoriaxEnv(num_players=0)


def test_more_players_start_with_the_first_and_the_selected_one_observes():
    world = empty()
    world["inventory"][:, ItemType.COAL] = 4, 5
    world["selected_player"][...] = 1
    level = dataclasses.replace(factoriax.LEVELS["mining"], generate=lambda key: from_arrays(world))
    env = factoriax.FactoriaxEnv(
        level=level, obs=lambda state, params, player: state.player_positions[player], num_players=3
    )
    obs, state = jax.device_get(env.reset(KEY))
    assert state.player_positions.tolist() == [[0, 0], [4, 3], [0, 0]]
    assert state.player_inventory[:, ItemType.COAL].tolist() == [4, 5, 0]
    np.testing.assert_array_equal(obs, [4, 3])
