"""With JAX's 64-bit types on, the game is the same, and its arrays keep their types."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.analysis import Recording, production
from factoriax.common.compiling import quick_jit
from factoriax.engine import to_arrays
from factoriax.render import frame
from tests.episode import ACTIONS, ENV, PARAMS

NUM_ENVS = 8


def levels(*quick):
    return [pytest.param(n, marks=() if n in quick else pytest.mark.slow) for n in factoriax.LEVELS]


def types(tree):
    return jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype, leaf.weak_type), tree)


def in_both_modes(function):
    for wide in (False, True):
        with jax.enable_x64(wide):
            yield function()


@pytest.mark.parametrize("name", levels("fetch_machine"))
def test_a_step_keeps_its_types(name):
    def stepped():
        env, params = factoriax.make(name, "shaped")
        obs, state = jax.eval_shape(env.reset, jax.random.key(0), params)
        return types((obs, state, jax.eval_shape(env.step, jax.random.key(0), state, 1, params)))

    narrow, wide = in_both_modes(stepped)
    assert narrow == wide


def test_rewards_and_observations_keep_their_types():
    with jax.enable_x64():
        env, params = factoriax.make("fetch_machine")
        state = jax.eval_shape(env.start, jax.random.key(0), params)
        for name, reward in factoriax.REWARDS.items():
            assert jax.eval_shape(reward, state, state, params).dtype == np.float32, name
        for name, view in factoriax.OBSERVATIONS.items():
            seen = jax.eval_shape(view, state, params, 0)
            assert seen.dtype == (np.uint8 if name == "pixels" else np.float32), name


@pytest.mark.parametrize("name", levels("mining"))
def test_a_key_draws_the_same_layout(name):
    def layouts():
        keys = jax.random.split(jax.random.key(0), 64)
        return jax.device_get(quick_jit(jax.vmap(factoriax.LEVELS[name].generate))(keys))

    np.testing.assert_equal(*map(jax.tree.leaves, in_both_modes(layouts)))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "view"), [("belt_line", "pixels"), ("rocket", "x_ray_local")])
def test_play_is_the_same_across_resets(name, view):
    env, params = factoriax.make(name, "shaped", view, radius=2)
    envs, params = factoriax.VectorEnv(env, NUM_ENVS), params.replace(max_timesteps=np.int32(40))

    def step(batch, key):
        chances = jax.random.uniform(key, (NUM_ENVS, env.num_actions), jnp.float32)
        actions = jnp.argmax(chances * envs.action_mask(batch, params), axis=1)
        obs, batch, reward, *_ = envs.step(key, batch, actions, params)
        return batch, (reward, obs, to_arrays(batch))

    def play():
        keys = jax.random.split(jax.random.key(0), 100)
        run = quick_jit(lambda: jax.lax.scan(step, envs.reset(keys[0], params)[1], keys)[1])
        return jax.device_get(run())

    narrow, wide = in_both_modes(play)
    np.testing.assert_allclose(narrow[0], wide[0], atol=1e-6)
    np.testing.assert_equal(narrow[1:], wide[1:])


@pytest.mark.slow
def test_a_recording_is_saved_replayed_and_drawn_the_same(tmp_path):
    def replayed():
        start = ENV.reset(jax.random.key(0), PARAMS)[1]
        Recording.from_actions(ENV, PARAMS, start, ACTIONS).save(tmp_path / "episode.npz")
        recording = Recording.load(tmp_path / "episode.npz")
        return recording.rewards, frame(recording, len(ACTIONS)), production(recording)

    narrow, wide = in_both_modes(replayed)
    assert narrow[0].sum() > 0
    np.testing.assert_equal(narrow, wide)
