"""Our levels under gymnax's own wrappers, and under rejax's PPO."""

import jax
import numpy as np
import pytest

import factoriax
from factoriax.game.env.base import for_gymnax
from factoriax.game.env.spaces import Box
from tests.env.test_copies import pickled
from tests.env.test_dict_observations import parts

wrappers = pytest.importorskip("gymnax.wrappers")
spaces = pytest.importorskip("gymnax.environments.spaces")

KEY = jax.random.key(0)
ENV, PARAMS = factoriax.make("mining", reward="time_cost", radius=1)
PARAMS = PARAMS.replace(max_steps_in_episode=np.int32(3))


def test_stacked_wrappers_log_an_episode():
    env = wrappers.StickyActionWrapper(wrappers.FlattenObservationWrapper(ENV), 0.25)
    env = wrappers.LegacyStepAPIWrapper(wrappers.LogWrapper(env))
    _, state = env.reset(KEY, PARAMS)
    for _ in range(3):
        obs, state, _, done, info = env.step(KEY, state, 0, PARAMS)
    assert done and info["truncated"] and env.observation_space(PARAMS).contains(obs)
    assert info["returned_episode_returns"] == pytest.approx(-0.03)


def test_the_dm_env_wrapper_keeps_the_observations_shape():
    env = wrappers.GymnaxToDmEnvWrapper(ENV)
    step = jax.eval_shape(env.step, KEY, jax.eval_shape(env.reset, KEY, PARAMS), 0, PARAMS)
    assert step.final_observation.shape == ENV.observation_space().shape


@pytest.mark.slow
@pytest.mark.parametrize("batch", [(), (2,)])
def test_the_gym_wrappers_reach_the_time_limit(batch):
    wrapper = wrappers.GymnaxToVectorGymWrapper if batch else wrappers.GymnaxToGymWrapper
    env = wrapper(ENV, *batch, params=PARAMS)
    env.reset(seed=0)
    steps = [env.step(env.action_space.sample()) for _ in range(3)]
    assert [bool(step[3].all()) for step in steps] == [False, False, True]
    assert np.asarray(steps[-1][0]) in env.observation_space


@pytest.mark.slow
def test_a_rollout_is_one_episode():
    from gymnax.experimental.rollout import RolloutWrapper

    done = RolloutWrapper(env=ENV, env_params=PARAMS).single_rollout(KEY, None)[4]
    assert done.tolist() == [False, False, True]


@pytest.mark.slow
def test_the_brax_wrapper_reaches_the_time_limit():
    pytest.importorskip("brax")
    from gymnax.wrappers.brax import GymnaxToBraxWrapper

    env = GymnaxToBraxWrapper(ENV)
    state = env.reset(KEY, PARAMS)
    for _ in range(3):
        state = env.step(state, 0)
    assert state.done and state.info["truncated"] and env.observation_size() == 1


@pytest.mark.parametrize(
    "space",
    [
        ENV.action_space,
        ENV.observation_space,
        lambda params: for_gymnax(ENV.reward_space(params)),
        factoriax.make("mining", observation=parts)[0].observation_space,
        pytest.param(ENV.state_space, marks=pytest.mark.slow),
        lambda params: for_gymnax(Box(0, np.inf)),
    ],
)
def test_spaces_are_gymnaxs_and_hold_their_samples(space):
    space = space(PARAMS)
    sample = space.sample(KEY)
    assert space.contains(sample) and pickled(space) == space
    assert jax.tree.map(np.asarray, sample) in spaces.gymnax_space_to_gym_space(space)


@pytest.mark.slow
def test_the_state_space_holds_a_state():
    assert ENV.state_space(PARAMS).contains(ENV.reset(KEY, PARAMS)[1])


@pytest.mark.slow
def test_rejaxs_ppo_trains():
    rejax = pytest.importorskip("rejax")

    class FiveValues(wrappers.LegacyStepAPIWrapper):
        def __deepcopy__(self, memo):  # rejax copies it, and gymnax's wrappers recurse for ever
            return self

    ppo = rejax.PPO.create(
        env=FiveValues(ENV),
        env_params=PARAMS,
        total_timesteps=64,
        eval_freq=64,
        num_envs=4,
        num_steps=8,
        num_minibatches=2,
        skip_initial_evaluation=True,
    )
    _, (lengths, returns) = jax.jit(ppo.train)(jax.random.PRNGKey(0))
    assert ppo.discrete and (lengths == 3).all()
    np.testing.assert_allclose(returns, -0.03, rtol=1e-5)
