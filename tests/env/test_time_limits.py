"""Through every interface, shaping keeps the potential where a learner will bootstrap."""

import jax
import numpy as np
import pytest

import factoriax

gymnasium = pytest.importorskip("gymnasium")

LEVEL, KEY = "go_to_machine", jax.random.key(0)
NAME = f"factoriax.env.adapters.gymnasium:factoriax/{LEVEL}-v0"


# Each gives the reward and the flag of truncation for the first step, in which the player waits.
def in_jax(limit, discount):
    env, params = factoriax.make(LEVEL)
    params = params.replace(max_timesteps=np.int32(limit), discount=np.float32(discount))
    _, _, reward, _, truncated, _ = env.step(KEY, env.reset(KEY, params)[1], 0, params)
    return float(reward), truncated


def singly(limit, discount):
    env = gymnasium.make(NAME, max_episode_steps=limit, discount=discount)
    env.reset(seed=0)
    return env.step(0)[1::2]


def in_a_batch(limit, discount):
    envs = gymnasium.make_vec(NAME, 1, max_episode_steps=limit, discount=discount)
    envs.reset(seed=0)
    return [each[0] for each in envs.step([0])[1::2]]


def in_pettingzoo(limit, discount):
    adapter = pytest.importorskip("factoriax.env.adapters.pettingzoo")
    env = adapter.parallel_env(LEVEL, 1, max_cycles=limit, discount=discount)
    env.reset(seed=0)
    return [each["player_0"] for each in env.step({"player_0": 0})[1::2]]


@pytest.mark.parametrize(
    "wait",
    [
        singly,
        *(pytest.param(f, marks=pytest.mark.slow) for f in (in_jax, in_a_batch, in_pettingzoo)),
    ],
)
def test_a_truncation_pays_as_any_step_does_at_the_learners_discount(wait):
    (cut, truncated), (usual, _), (halved, _) = wait(1, 0.9), wait(9, 0.9), wait(1, 0.5)
    assert truncated and cut == usual < 0
    assert halved == pytest.approx(5 * cut, rel=1e-4)


def test_a_time_limit_that_takes_the_potential_back_is_a_termination():
    env = gymnasium.make(NAME).unwrapped
    env.params = env.params.replace(max_timesteps=np.int32(1), bootstrap_time_limit=np.False_)
    env.reset(seed=0)
    _, reward, terminated, truncated, _ = env.step(0)
    assert (terminated, truncated) == (True, False)
    assert reward == pytest.approx(singly(9, 0)[0])


@pytest.mark.slow
def test_jaxmarl_knows_only_done_and_takes_the_potential_back():
    from factoriax.env.adapters.jaxmarl import JaxMARLEnv

    env = JaxMARLEnv(LEVEL, 1, discount=0.5)
    first = env.reset(KEY)[1]
    last = first.replace(timestep=first.timestep + env.params.max_timesteps - 1)
    (*_, usual, _, _), (*_, final, dones, _) = (
        env.step_env(KEY, state, {"agent_0": 0}) for state in (first, last)
    )
    assert dones["__all__"] and float(final["agent_0"]) == pytest.approx(2 * usual["agent_0"])
    assert final["agent_0"] < 0


def test_a_spec_names_only_public_entry_points():
    spec = gymnasium.make(NAME).spec
    entries = [spec.entry_point, *(wrapper.entry_point for wrapper in spec.additional_wrappers)]
    assert entries == [
        f"factoriax.env.adapters.gymnasium:{name}" for name in ("GymnasiumEnv", "ShareTimeLimit")
    ]
