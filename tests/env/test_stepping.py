"""`step` and `VectorEnv` across the ends of episodes, on a level that random play often solves."""

import dataclasses

import jax
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, EnvParams
from factoriax.game.engine import achievements, batching
from factoriax.game.env.base import shapes_of

NUM_ENVS, LIMIT, STEPS = 12, 4, 100


def mined(state):
    return achievements.total_ore_mined(state) >= 1


LEVEL = dataclasses.replace(
    factoriax.LEVELS["mining"],
    goal=mined,
    ends=mined,
    achievements=(
        achievements.Achievement("mined", mined),
        achievements.Achievement("first_step", lambda state: state.timestep == 1),
    ),
)
ENV, _ = factoriax.make(LEVEL, observation="superficial_global")
PARAMS = EnvParams.create(max_timesteps=LIMIT)
MAP, CLOCK, IRON = slice(0, 64), 3 * 64 + 3, 3 * 64 + 38 + 2  # places in the observation


@pytest.mark.parametrize("name", ["step", "step_env"])
def test_a_step_has_the_methods_of_a_jitted_function(name):
    step, key = getattr(ENV, name), jax.random.key(0)
    obs, state = shapes_of(ENV)
    arguments = ENV, key, state, Action.MINE, PARAMS
    assert step.eval_shape(*arguments)[0].shape == obs.shape
    assert step.trace(*arguments).jaxpr.out_avals[0].shape == obs.shape
    assert step.lower(*arguments).out_info[0].shape == obs.shape
    assert callable(step.clear_cache)
    assert jax.jit(step).lower(*arguments[1:]).out_info[0].shape == obs.shape


def rollout(reset, step):
    keys = jax.random.split(jax.random.key(1), STEPS + 1)
    choices = [Action.UP, Action.LEFT, Action.MINE, Action.MINE]
    actions = np.random.default_rng(0).choice(choices, (STEPS, NUM_ENVS))

    def one(state, inputs):
        obs, state, reward, terminated, truncated, info = step(inputs[0], state, inputs[1])
        flags = {"terminated": terminated, "truncated": truncated}
        return state, {"obs": obs, "reward": reward, **flags, **info}

    def run(keys):
        return jax.lax.scan(one, reset(keys[0])[1], (keys[1:], actions))[1]

    return jax.device_get(quick_jit(run)(keys))


@pytest.fixture(scope="module")
def single():
    def reset(key):
        return jax.vmap(ENV.reset, (0, None))(jax.random.split(key, NUM_ENVS), PARAMS)

    def step(key, states, actions):
        keys = jax.random.split(key, NUM_ENVS)
        return jax.vmap(ENV.step, (0, 0, 0, None))(keys, states, actions, PARAMS)

    return rollout(reset, step)


@pytest.fixture(scope="module")
def steps():
    envs = factoriax.VectorEnv(ENV, num_envs=NUM_ENVS)
    return rollout(lambda key: envs.reset(key, PARAMS), lambda *args: envs.step(*args, PARAMS))


def test_vector_env_agrees_with_the_single_one_across_resets(steps, single):
    ended = (steps["terminated"] | steps["truncated"]).sum(axis=1)
    assert ended.min() == 0 and ended.max() > NUM_ENVS / 2
    np.testing.assert_equal(steps | {"discount": 1 - steps["terminated"]}, single)


def test_twenty_episodes_of_each_environment_all_differ(steps):
    done = steps["terminated"] | steps["truncated"]
    assert done.sum(axis=0).min() >= 20
    assert len(np.unique(steps["obs"][done][:, MAP], axis=0)) == done.sum()


def test_the_last_observation_is_read_before_the_reset(steps):
    done = steps["terminated"] | steps["truncated"]
    obs, final = steps["obs"], steps["final_observation"]
    np.testing.assert_array_equal(final[~done], obs[~done])
    np.testing.assert_array_equal(final[..., IRON] > 0, steps["terminated"])
    assert final[done][:, CLOCK].all()
    assert not obs[done][:, [CLOCK, IRON]].any()


def test_achievements_latch_are_read_before_the_reset_and_start_anew(steps):
    assert steps["achievements"][..., 1].all()
    for ending in (
        steps["achievements"][..., 0],
        steps["success"],
        steps["score"],
        steps["reward"],
    ):
        np.testing.assert_array_equal(ending, steps["terminated"])


def test_the_time_limit_truncates_unless_the_last_step_succeeds(steps):
    at_limit = steps["final_observation"][..., CLOCK] == 1
    assert (at_limit & steps["success"]).any() and steps["truncated"].any()
    np.testing.assert_array_equal(steps["terminated"], steps["success"])
    np.testing.assert_array_equal(steps["truncated"], at_limit & ~steps["success"])


def test_a_batch_taken_in_blocks_steps_as_a_whole_one(steps, monkeypatch):
    monkeypatch.setattr(batching, "_CACHE_BYTES", 0)
    monkeypatch.setattr(batching, "_LEAST_BLOCK", 4)
    monkeypatch.setattr(batching, "_FEWEST_BLOCKS", 1)
    env, _ = factoriax.make(dataclasses.replace(LEVEL, name="anew"), None, "superficial_global")
    envs = factoriax.VectorEnv(env, NUM_ENVS)
    blocked = rollout(lambda key: envs.reset(key, PARAMS), lambda *args: envs.step(*args, PARAMS))
    np.testing.assert_equal(blocked, steps)


def test_a_step_can_stand_inside_a_gradient():
    env, params = factoriax.make("mining", "shaped")
    envs, key = factoriax.VectorEnv(env, 2), jax.random.key(0)

    def paid(discount):
        told = params.replace(discount=discount)
        return envs.step(key, envs.reset(key)[1], np.zeros(2, int), told)[2].sum()

    (less, _), (more, slope) = np.array([*map(quick_jit(jax.value_and_grad(paid)), (0.5, 1.0))])
    assert slope > 0
    assert slope == pytest.approx(2 * (more - less), rel=1e-4)
