"""Environments pickle and copy, and a copy uses what was compiled for the original."""

import copy
import dataclasses
import pickle  # noqa: TID251
from pathlib import Path

import jax
import pytest

import factoriax
from factoriax.game.engine import rewards
from tests import traces

FILES = [*sorted(Path(__file__).parents[2].glob("examples/levels/*"))]
FILES.append(traces.FOLDER / "levels/smelter.json")


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


def own_view(state, params, player_idx):
    own_view.traces += 1
    return state.timestep


@pytest.mark.parametrize("reward", ["dense", "sparse", "shaped", "achievements"])
def test_every_level_equals_its_copies_and_no_other(reward):
    envs = [factoriax.make(level, reward)[0] for level in [*factoriax.LEVELS, *FILES]]
    assert pickled(envs) == copy.deepcopy(envs) == envs
    assert len(set(envs)) == len(envs)


def test_every_reward_and_observation_pickles():
    combined = rewards.compose(rewards.time_cost, rewards.free)
    envs = [factoriax.make("mining", reward)[0] for reward in [*factoriax.REWARDS, combined]]
    envs += [factoriax.make("mining", observation=view)[0] for view in factoriax.OBSERVATIONS]
    assert pickled(envs) == envs


def test_a_copy_is_not_traced_again():
    own_view.traces = 0
    env, params = factoriax.make("mining", observation=own_view)
    batch = factoriax.VectorEnv(env, 2)
    for original in (env, batch):
        for twin in (original, pickled(original), copy.deepcopy(original), copy.copy(original)):
            jax.eval_shape(twin.reset, jax.random.key(0), pickled(params))
    assert own_view.traces == 1


def test_environments_that_may_act_differently_are_not_equal():
    env, params = factoriax.make("mining")
    shorter = dataclasses.replace(env.level, params=params.replace(max_timesteps=5))
    changed = copy.copy(env)
    changed.obs_radius = 2
    others = [
        changed,
        factoriax.make(shorter)[0],
        factoriax.make("mining", "time_cost")[0],
        factoriax.FactoriaxEnv("mining", num_players=2),
        # A user's function may read values that have changed in between.
        factoriax.make("mining", observation=own_view)[0],
        factoriax.make("mining", observation=own_view)[0],
    ]
    assert env == factoriax.make("mining")[0]
    assert len({env, *others}) == 1 + len(others)


class Doubled(factoriax.Wrapper):
    def observe(self, state, params):
        return 2 * self.env.observe(state, params)


def test_a_users_wrapper_equals_its_copies_and_no_other():
    env = Doubled(factoriax.make("mining")[0])
    assert env == copy.deepcopy(env) == pickle.loads(pickle.dumps(env)) != Doubled(env.env)
    assert factoriax.SkillEnv(env) == factoriax.SkillEnv(copy.deepcopy(env))
