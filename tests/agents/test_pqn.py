import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from factoriax.agents import PQN

from factoriax import Environment, Outcome
from factoriax.trainer.building.algorithms import bound
from factoriax.trainer.host.population import Population
from factoriax.trainer.loop.state import Hyperparameters
from factoriax.trainer.loop.tasks import Task
from factoriax.training import TrainState

# By time. The third action is masked, so the states are worth 2, 4, 8 and 16.
Q = np.array([[2, 1, 99], [3, 4, 99], [8, 5, 99], [6, 16, 99]], "f")


class Chain(Environment):
    """Three steps that pay 1, 2 and 3, whatever is done."""

    num_actions = 3
    default_params = None

    def __init__(self, terminates):
        self.terminates = terminates

    def start(self, key, params):
        return jnp.int32(0)

    def advance(self, key, time, action, params):
        ends, info = time == 2, {"score": jnp.float32(0), "success": jnp.bool_(False)}
        ending = ends & self.terminates, ends & (not self.terminates)
        return time + 1, Outcome(jnp.float32(time + 1), *ending, info)

    def observe(self, time, params):
        return jax.nn.one_hot(time, 4)

    def action_mask(self, time, params=None):
        return jnp.array([True, True, False])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tabular(PQN):
    """Reads its values from the table, and keeps its targets in place of learning them."""

    def init(self, key, obs):
        return TrainState((), per_env=jnp.zeros((len(obs.scalars), self.rollout_steps)))

    def step(self, weights, carry, obs):
        return carry, {"q": obs.scalars @ Q}

    def fit(self, state, envs, rollout, targets, loss, key):
        return state._replace(per_env=targets[1].T), {}


def test_targets_against_worked_numbers():
    tasks = [Task(Chain(terminates), None) for terminates in (True, False)]
    plain = {"scale_rewards": False, "stagger": False, "num_envs": 2, "rollout_steps": 5}
    pqn = bound(Tabular(gamma=0.5, q_lambda=0.25, **plain), tasks, None)
    members = Population(pqn, tasks, [0], Hyperparameters({}, {}), jax.devices()[:1])
    members.staged_update(total_steps=0)()
    (state,), _ = members.advance(members.init(), members.empty_sums(), 1, 1)
    # A target is r + (3/4 of the next state's best legal value + 1/4 of the next target) / 2.
    terminated = [1 + (3 + 5.375 / 4) / 2, 2 + (6 + 3 / 4) / 2, 3]
    truncated = [1 + (3 + 6.375 / 4) / 2, 2 + (6 + 11 / 4) / 2, 3 + 16 / 2]
    unfinished = [1 + (3 + 6 / 4) / 2, 2 + 8 / 2]
    expected = [terminated + unfinished, truncated + unfinished]
    np.testing.assert_allclose(state.algorithm_per_env, expected)
