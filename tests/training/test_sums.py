"""The arithmetic that the trainer does for every algorithm."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from factoriax.trainer.loop.devices import AXIS
from factoriax.trainer.loop.metrics import EpisodeSums, MetricSums
from factoriax.trainer.loop.state import RewardScale
from factoriax.trainer.loop.tasks import Task, share_out
from factoriax.training import Rollout, Transition, estimate_advantages
from tests.toy import Toy


def column(*values):
    return jnp.array(values)[:, None]


def level(name):
    return SimpleNamespace(name=name, achievement_ids=["a"])


def test_advantages_against_worked_numbers():
    steps = Transition(**dict.fromkeys(Transition._fields))._replace(
        reward=column(1.0, 3, 7, 3, 2, 4),
        ended=column(False, False, True, True, False, False),
        final_value=column(0.0, 0, 0, 10, 0, 0),  # a termination, then a truncation
    )
    rollout = Rollout(steps, (), last_value=jnp.array([16.0]), trainer=None)
    advantages = estimate_advantages(rollout, column(1.0, 2, 4, 4, 1, 8), gamma=0.5, lam=0.25)
    # The errors are 1, 3, 3, 4, 5 and 4, and each passes an eighth back within its episode.
    np.testing.assert_allclose(advantages[:, 0], [1 + 3 / 8 + 3 / 64, 3 + 3 / 8, 3, 4, 5.5, 4])


def test_scaled_rewards_do_not_depend_on_the_unit():
    reward = jax.random.uniform(jax.random.key(0), (16, 4))

    def scaled(unit):
        scale, _ = RewardScale.create().observe(jnp.zeros(4), unit * reward, reward > 0.9, 0.99)
        return unit * reward / scale.size

    one_device = jax.jit(jax.vmap(scaled, axis_name=AXIS))
    small, large, none = (one_device(jnp.array([unit])) for unit in (1e-4, 1e4, 0.0))
    np.testing.assert_allclose(small, large, rtol=1e-4)
    assert not none.any()


def test_metrics_are_shares_of_the_episodes_that_ended():
    success = np.arange(20) < 3
    values = {"success": success, "achievements": success[:, None]}
    ten, none = (EpisodeSums.over(jnp.arange(20) < count, values) for count in (10, 0))
    assert MetricSums((ten,), 0, {}).row([level("x")], "ppo") == {
        "episode/success": 0.3,
        "achievements/a": 0.3,
        "episode/count": 10,
    }
    assert MetricSums((none,), 2, {"q": 1.0}).row([level("x")], "pqn") == {"pqn/q": 0.5}


def test_the_levels_of_a_mix_count_alike_however_many_episodes_end():
    def sums(count, wins):
        totals = dict.fromkeys(("length", "return", "score", "success"), wins)
        return EpisodeSums(count, totals | {"achievements": np.array([wins])})

    levels = level("short"), level("long")
    row = MetricSums((sums(99, 99), sums(1, 0)), 0, {}).row(levels, "ppo")
    assert (row["episode/success"], row["episode/count"]) == (0.5, 100)
    assert (row["levels/short/success"], row["achievements/long/a"]) == (1, 0)
    assert "episode/success" not in MetricSums((sums(9, 9), sums(0, 0)), 0, {}).row(levels, "ppo")


@pytest.mark.parametrize(
    ("weights", "counts"), [([1, 3], [4, 12]), ([1, 1, 1], [6, 5, 5]), ([0.05, 0.95], [1, 15])]
)
def test_weights_share_out_the_environments(weights, counts):
    assert share_out([Task(Toy(), None, weight) for weight in weights], 16) == counts


def test_the_reward_scale_is_the_same_on_any_number_of_devices():
    def size(reward):
        scale, _ = RewardScale.create().observe(jnp.zeros(reward.shape[1]), reward, reward > 0, 0.9)
        return scale.size

    rare = jnp.zeros((64, 8)).at[3, 5].set(10)
    for devices in (1, 2, 8):
        shares = jnp.stack(jnp.split(rare, devices, axis=1))
        np.testing.assert_allclose(jax.vmap(size, axis_name=AXIS)(shares), 1.0)  # a tenth of 10
