import distrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from factoriax.agents import PPO
from factoriax.agents.optimiser import shuffled
from factoriax.agents.ppo import Targets
from factoriax.agents.sampling import draw

from tests.agents.members import first, on, trained
from tests.toy import Toy


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("agent.memory=0", 10),
        pytest.param("agent.memory=8", 10, marks=[pytest.mark.slow, pytest.mark.guard]),
        ("agent.bootstrap_time_limit=false", 2.6),
    ],
)
def test_a_time_limit_is_not_the_end_of_the_world(setting, expected):
    plain = "agent.gamma=0.9", "agent.lr=0.03", "agent.scale_rewards=false", "agent.gae_lambda=1"
    ppo, state, _ = trained(Toy(1.0), 300, setting, *plain)
    obs = ppo.preprocess(jnp.eye(2))
    values = jax.jit(ppo.value)(first(state.weights), ppo.initial_carry(2), obs)
    np.testing.assert_allclose(values, expected, atol=0.3)


def test_learns_with_a_bonus_in_bfloat16_and_never_reuses_a_key():
    with jax.debug_key_reuse(True):
        *_, sums = trained(Toy(), 60, "agent.bonus=rnd", "agent.dtype=bfloat16", "agent.lr=0.02")
    assert first(sums).row([Toy()], "ppo")["episode/score"] > 4.7


@pytest.mark.slow
@pytest.mark.guard
def test_the_accelerators_way_of_mapping_members_agrees():
    _, looped, _ = trained(Toy(), 10, "num_seeds=2")
    _, mapped, _ = trained(Toy(), 10, "num_seeds=2", at_once=2)
    for a, b in zip(*map(jax.tree.leaves, (looped.weights, mapped.weights)), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)
        assert not np.array_equal(a[0], a[1])


def test_draws_follow_the_probabilities_and_skip_masked_choices():
    logits = jnp.tile(jnp.array([-1e9, np.log(0.25), -1e9, np.log(0.75), -1e9]), (1001, 1))
    choices = jax.jit(draw)(distrax.Categorical(logits).probs, jnp.linspace(0, 1, 1001))
    np.testing.assert_allclose(np.bincount(choices, minlength=5), [0, 250, 0, 751, 0], atol=1)
    assert set(np.asarray(choices)) == {1, 3}


def test_each_epoch_has_an_order_of_its_own():
    orders = np.asarray(shuffled(jax.random.key(0), 2, 100))
    np.testing.assert_array_equal(np.sort(orders), [range(100)] * 2)
    assert (orders[0] != orders[1]).mean() > 0.9


def test_the_objective_is_clipped():
    outputs = {"policy": jnp.zeros((2, 2)), "value": jnp.zeros((2, 1))}
    made = jnp.ones((2, 2), bool), jnp.zeros(2, int), jnp.log(jnp.full(2, 0.25))
    _, metrics = jax.jit(PPO().loss)(outputs, Targets(*made, jnp.array([1, -1.0]), jnp.ones(2)))
    assert metrics["policy_loss"] == pytest.approx(-(1.2 - 2) / 2)
    assert (metrics["clip_fraction"], metrics["value_loss"]) == (1, 0.5)


def test_the_learning_rate_falls_to_zero_and_no_further():
    rates = PPO(lr=1.0).learning_rate(jnp.array([0, 10**6, 2 * 10**6, 3 * 10**6]), 2 * 10**6)
    np.testing.assert_allclose(rates, [1, 0.5, 0, 0])


@pytest.mark.parametrize("separate", [False, True])
def test_a_separate_critic_shares_no_weight_with_the_policy(separate):
    shape = "agent.hidden=[4,4]", "agent.activation=tanh", f"agent.separate_critic={separate}"
    ppo, _ = on(Toy(), *shape)
    obs = ppo.preprocess(jnp.array([[0.3, 0.7]]))
    shapes = jax.eval_shape(ppo.init, jax.random.key(0), obs).weights
    chance = np.random.default_rng(0)
    weights = jax.tree.map(lambda like: chance.normal(size=like.shape), shapes)

    def outputs(weights):
        heads = ppo.step(weights, (), obs)[1]
        return jnp.stack([jax.nn.softmax(heads["policy"])[0, 0], heads["value"][0, 0]])

    slopes = jax.tree.leaves(jax.jit(jax.jacobian(outputs))(weights))
    policy, value = np.hstack([np.reshape(leaf, (2, -1)) for leaf in slopes]) != 0
    tower = 2 * 4 + 4 + 4 * 4 + 4
    assert (policy.sum(), value.sum()) == (tower + 4 * 2 + 2, tower + 4 + 1)
    assert (policy & value).sum() == (0 if separate else tower)
