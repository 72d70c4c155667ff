"""A time limit gets the value of the moment at which it came, however often it comes."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.trainer.building.algorithms import bound
from factoriax.trainer.building.members import hyperparameters_of
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.host.population import Population
from factoriax.trainer.loop.tasks import Task
from factoriax.training import Algorithm, TrainState
from tests.lowering import as_on_a_card
from tests.toy import Toy

STEPS = 8


class Counting(Toy):
    """It shows its clock, and says truly how soon a time limit can come."""

    def __init__(self, limit):
        super().__init__()
        self.limit = limit

    def advance(self, key, state, action, params):
        state, outcome = super().advance(key, state, action, params)
        return state, outcome._replace(truncated=state["time"] >= self.limit)

    def observe(self, state, params):
        return jnp.float32(state["time"])[None]

    def staggered(self, state, share, params):
        return state | {"time": jnp.int32(share * self.limit)}

    @property
    def capabilities(self):
        record = super().capabilities.replace(stagger=self.staggered)
        return record.with_shortcuts(steps_between_truncations=lambda params: self.limit)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Valuing(Algorithm):
    """Its carry is the clock that it last saw, and a value spells out that and the clock now."""

    def init(self, key, obs):
        return TrainState(jnp.zeros(1), per_env=jnp.zeros((len(obs), 2 * STEPS + 1)))

    def initial_carry(self, batch):
        return jnp.zeros(batch)

    def update(self, state, envs, key):
        def policy(carry, now, key):
            return jnp.zeros(len(carry), jnp.int32), now.obs[:, 0], ()

        rollout = envs.rollout(policy, lambda carry, obs, mask: 100 * carry + obs[:, 0])
        steps = rollout.transitions
        seen = jnp.vstack([steps.obs[..., 0], steps.final_value, rollout.last_value])
        return state._replace(per_env=seen.T), rollout, {}

    def act(self, weights, carry, obs, mask, key, greedy):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("limit", "looks_past", "lowered"),
    [
        (3, True, jax.jit),
        (8, True, jax.jit),
        (11, False, jax.jit),
        pytest.param(3, True, as_on_a_card, marks=pytest.mark.slow),
        (11, True, as_on_a_card),
    ],
)
def test_each_value_is_of_its_own_moment(limit, looks_past, lowered):
    tasks = [Task(Counting(limit), None)]
    settings = Valuing(num_envs=32, rollout_steps=STEPS, bootstrap_time_limit=looks_past)
    algorithm = bound(settings, tasks, None)
    numbers = hyperparameters_of(load_config(["agent=random"]), algorithm)
    members = Population(algorithm, tasks, [0], numbers, jax.devices()[:1])
    state, _ = lowered(members.update)(*members.init(), *members.arguments[1:])
    clock, final, (last,) = np.split(np.asarray(state.algorithm_per_env).T, [STEPS, 2 * STEPS])
    ended, after = clock + 1 == limit, 101 * clock + 1
    assert ended.sum() > 16
    np.testing.assert_array_equal(final, after * ended * looks_past)
    np.testing.assert_array_equal(last, after[-1] * (looks_past | ~ended[-1]))


def test_only_an_environment_that_knows_says_how_soon_a_limit_can_come():
    class Hasty(factoriax.Wrapper):
        def advance(self, key, state, action, params):
            state, outcome = super().advance(key, state, action, params)
            return state, outcome._replace(truncated=jnp.bool_(True))

    env, params = factoriax.make("mining")
    late = dataclasses.replace(env.level, generate=lambda key: env.start(key, params))
    envs = env, factoriax.Wrapper(env), Hasty(env), factoriax.FactoriaxEnv(late)
    shortcuts = [one.capabilities.shortcuts for one in envs]
    assert [one.steps_between_truncations(params) for one in shortcuts] == [100, 100, 1, 1]
