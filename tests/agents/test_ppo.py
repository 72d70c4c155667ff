import dataclasses

import distrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from factoriax.agents import population
from factoriax.agents.advantages import RewardScale, estimate_advantages
from factoriax.agents.agent import build_agent, draw
from factoriax.agents.bonus import Novelty
from factoriax.agents.devices import AXIS
from factoriax.agents.learner import learning_rate
from factoriax.agents.loss import Targets, ppo_loss
from factoriax.agents.optimise import shuffled
from factoriax.agents.settings import AgentConfig
from factoriax.agents.tally import EpisodeSums, Tally
from factoriax.runs.members import members_of, tuning_of
from factoriax.runs.schema import Config
from tests.toy import Toy

SMALL = AgentConfig(num_envs=16, rollout_steps=8, minibatches=2, hidden=(8,))


def trained(env, updates, seeds=1, **settings):
    config = Config(agent=dataclasses.replace(SMALL, **settings), num_seeds=seeds)
    agent = build_agent(config.agent, env, None, None)
    tuning = tuning_of(config, members_of(config))
    members = population.Population(agent, env, None, range(seeds), tuning, jax.devices()[:1])
    state = members.init()
    members.lower()
    members.compile()
    for _ in range(updates // 10):
        state, tally = members.advance(state, members.empty_tally(), 10, updates)
    return agent, state, tally


def test_advantages_against_worked_numbers():
    column = lambda *values: jnp.array(values)[:, None]  # noqa: E731
    advantages = estimate_advantages(
        reward=column(1.0, 3, 7, 3, 2, 4),
        value=column(1.0, 2, 4, 4, 1, 8),
        ended=column(False, False, True, True, False, False),
        final_value=column(0.0, 0, 0, 10, 0, 0),  # a termination, then a truncation
        last_value=jnp.array([16.0]),
        gamma=0.5,
        gae_lambda=0.25,
    )
    # The errors are 1, 3, 3, 4, 5 and 4, and each passes an eighth back within its episode.
    np.testing.assert_allclose(advantages[:, 0], [1 + 3 / 8 + 3 / 64, 3 + 3 / 8, 3, 4, 5.5, 4])


@pytest.mark.parametrize(
    ("memory", "bootstrap", "expected"), [(0, True, 10), (8, True, 10), (0, False, 2.6)]
)
def test_a_time_limit_is_not_the_end_of_the_world(memory, bootstrap, expected):
    settings = {"gamma": 0.9, "lr": 0.03, "scale_rewards": False, "gae_lambda": 1.0}
    agent, state, _ = trained(
        Toy(1.0), 300, memory=memory, bootstrap_time_limit=bootstrap, **settings
    )
    weights = jax.tree.map(lambda leaf: leaf[0], state.weights)
    values = jax.jit(agent.value)(weights, agent.network.initial_carry(2), jnp.eye(2))
    np.testing.assert_allclose(values, expected, atol=0.3)


def test_the_bonus_pays_the_step_that_leads_somewhere_new():
    agent = build_agent(SMALL, Toy(), None, None)
    familiar = jnp.tile(jnp.array([1.0, 0]), (4, 8, 1)).at[:, 0].set(jnp.array([0.9, 0]))
    going_on = jnp.zeros((4, 8), bool)

    def bonus(key):
        def learn(novelty, obs):
            return novelty.reward(agent, jax.vmap(agent.features)(obs), going_on)

        seen = jnp.stack([familiar] * 200 + [familiar.at[2, 5].set(jnp.array([0.0, 1]))])
        return jax.lax.scan(learn, Novelty.create(agent, key, familiar[0]), seen)[1][-1]

    (paid,) = np.array(jax.jit(jax.vmap(bonus, axis_name=AXIS))(jax.random.key(0)[None]))
    assert paid[1, 5] == pytest.approx(31**0.5, rel=0.01)  # one outlier among 32
    assert (np.delete(paid, 8 + 5) <= 0).all()


@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_the_bonus_reaches_what_is_learned(weight):
    _, plain, _ = trained(Toy(), 10)
    _, curious, _ = trained(Toy(), 10, bonus="rnd", bonus_weight=weight)
    pairs = zip(*map(jax.tree.leaves, (plain.weights, curious.weights)), strict=True)
    assert all(np.allclose(a, b, atol=1e-5) for a, b in pairs) == (weight == 0)


def test_learns_with_a_bonus_in_bfloat16_and_never_reuses_a_key():
    with jax.debug_key_reuse(True):
        _, _, tally = trained(Toy(), 60, bonus="rnd", dtype="bfloat16", lr=0.02)
    assert tally.episodes.sums["score"][0] / tally.episodes.count[0] > 4.7


@pytest.mark.slow
def test_the_accelerators_way_of_mapping_members_agrees(monkeypatch):
    _, looped, _ = trained(Toy(), 10, seeds=2)
    monkeypatch.setattr(population, "over_members", lambda f, *args: jax.vmap(f)(*args))
    _, mapped, _ = trained(Toy(), 10, seeds=2)
    for a, b in zip(*map(jax.tree.leaves, (looped.weights, mapped.weights)), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)
        assert not np.array_equal(a[0], a[1])


def test_scaled_rewards_do_not_depend_on_the_unit():
    reward = jax.random.uniform(jax.random.key(0), (16, 4))

    def scaled(unit):
        scale, _ = RewardScale.create().observe(jnp.zeros(4), unit * reward, reward > 0.9, 0.99)
        return unit * reward / scale.size

    one_device = jax.jit(jax.vmap(scaled, axis_name=AXIS))
    small, large, none = (one_device(jnp.array([unit])) for unit in (1e-4, 1e4, 0.0))
    np.testing.assert_allclose(small, large, rtol=1e-4)
    assert not none.any()


def test_draws_follow_the_probabilities_and_skip_masked_choices():
    logits = jnp.tile(jnp.array([-1e9, np.log(0.25), -1e9, np.log(0.75), -1e9]), (1001, 1))
    choices = jax.jit(draw)(distrax.Categorical(logits), jnp.linspace(0, 1, 1001))
    np.testing.assert_allclose(np.bincount(choices, minlength=5), [0, 250, 0, 751, 0], atol=1)
    assert set(np.asarray(choices)) == {1, 3}


def test_each_epoch_has_an_order_of_its_own():
    orders = np.asarray(shuffled(jax.random.key(0), 2, 100))
    np.testing.assert_array_equal(np.sort(orders), [range(100)] * 2)
    assert (orders[0] != orders[1]).mean() > 0.9


def test_the_objective_is_clipped():
    tuning = jax.tree.map(lambda a: a[0], tuning_of(Config(), members_of(Config())))
    choices = distrax.Categorical(jnp.zeros((2, 2)))
    targets = Targets(
        jnp.zeros(2, int), jnp.log(jnp.full(2, 0.25)), jnp.array([1, -1.0]), jnp.ones(2)
    )
    _, diagnostics = jax.jit(ppo_loss)(choices, jnp.zeros(2), targets, tuning)
    assert diagnostics["policy_loss"] == pytest.approx(-(1.2 - 2) / 2)
    assert (diagnostics["clip_fraction"], diagnostics["value_loss"]) == (1, 0.5)


def test_the_learning_rate_falls_to_zero_and_no_further():
    rates = learning_rate(SMALL, 1.0, jnp.array([0, 10**6, 2 * 10**6, 3 * 10**6]), 2 * 10**6)
    np.testing.assert_allclose(rates, [1, 0.5, 0, 0])


def test_metrics_are_shares_of_the_episodes_that_ended():
    success = np.arange(20) < 3
    values = {"success": success, "achievements": success[:, None]}
    ten, none = (EpisodeSums.over(jnp.arange(20) < count, values) for count in (10, 0))
    assert Tally(ten, 0, {}).metrics(["a"]) == {
        "episode/success": 0.3,
        "achievements/a": 0.3,
        "episode/count": 10,
    }
    assert Tally(none, 2, {"entropy": 1.0}).metrics(["a"]) == {"ppo/entropy": 0.5}


@pytest.mark.parametrize("separate", [False, True])
def test_a_separate_critic_shares_no_weight_with_the_policy(separate):
    config = dataclasses.replace(SMALL, hidden=(4, 4), activation="tanh", separate_critic=separate)
    agent, obs = build_agent(config, Toy(), None, None), jnp.array([[0.3, 0.7]])
    shapes = jax.eval_shape(agent.init, jax.random.key(0), obs)
    chance = np.random.default_rng(0)
    weights = jax.tree.map(lambda like: chance.normal(size=like.shape), shapes)

    def outputs(weights):
        _, choices, value = agent.step(weights, (), agent.perceive(obs, jnp.ones((1, 2), bool)))
        return jnp.stack([choices.probs[0, 0], value[0]])

    slopes = jax.tree.leaves(jax.jit(jax.jacobian(outputs))(weights))
    policy, value = np.hstack([np.reshape(leaf, (2, -1)) for leaf in slopes]) != 0
    tower = 2 * 4 + 4 + 4 * 4 + 4
    assert (policy.sum(), value.sum()) == (tower + 4 * 2 + 2, tower + 4 + 1)
    assert (policy & value).sum() == (0 if separate else tower)
