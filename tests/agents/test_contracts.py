"""What every algorithm, and every network, must do."""

import re
from importlib import resources
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from factoriax.agents.networks.convolution import convolve
from jax.test_util import check_grads

from factoriax import OBSERVATIONS
from factoriax.common.compiling import quick_jit
from factoriax.trainer.building.algorithms import bound, build_algorithm
from factoriax.trainer.building.environments import build_tasks
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.features.vocabulary import FULL_VOCABULARY
from factoriax.trainer.loop import contract
from factoriax.trainer.storage.checkpoints import named
from factoriax.training import choose
from tests.agents.members import first, trained
from tests.toy import Toy

FILES = (resources.files("factoriax.configs") / "agent").iterdir()
_TESTED_APART = {"ppo_search", "ppo_tiles"}  # in tests/search and test_encoders.py
AGENTS = sorted(
    {file.name.removesuffix(".yaml") for file in FILES} - {"random", "scripted"} - _TESTED_APART
)
# Two need tiles, one needs a teacher, one has no mask, and one has a bonus that needs a map.
_UNFIT_FOR_THE_TOY = "ppo_cnn", "ppo_attention", "ppo_designer", "ppo_plain", "ppo_long"
ON_THE_TOY = [name for name in AGENTS if name not in _UNFIT_FOR_THE_TOY]
OWN_NETWORK = "ppo agent.network._target_=own_network.ResidualMLP"
A2C = "ppo agent._target_=own_algorithm.A2C ~agent.hidden ~agent.minibatches"
guard = pytest.mark.slow, pytest.mark.guard


@pytest.fixture(autouse=True)
def examples_can_be_imported(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")


def on_level(agent, *more):
    config = load_config([*f"agent={agent}".split(), "agent.hidden=[8,8]", *more])
    return bound(build_algorithm(config), build_tasks(config), FULL_VOCABULARY)


@pytest.mark.parametrize(
    "agent",
    [A2C, *(pytest.param(a, marks=() if a in ("ppo", "pqn") else guard) for a in ON_THE_TOY)],
)
def test_every_algorithm_learns_by_its_rate_and_acts_legally(agent):
    rates = "members.grid.agent.lr=[0.01,0]"
    agent += " agent.epsilon_end=0.01" * (agent == "dqn")  # the score is that of training
    with jax.debug_key_reuse(True):
        algorithm, state, sums = trained(Toy(), 100, *f"agent={agent}".split(), rates)
    (episodes,) = sums.episodes
    np.testing.assert_array_equal(episodes.sums["length"], 5 * episodes.count)
    assert episodes.sums["score"][0] / episodes.count[0] > 4.6
    assert all(np.isfinite(value).all() for value in sums.metrics.values())

    @quick_jit
    def act(weights, mask):
        seen = algorithm.initial_carry(64), jnp.tile(jnp.eye(2), (32, 1)), mask
        return [contract.act(algorithm, weights, *seen, jax.random.key(g), g)[0] for g in (1, 0)]

    greedy, _ = act(first(state.weights), np.ones((64, 2), bool))
    assert greedy.tolist() == [0, 1] * 32
    assert np.all(act(first(state.weights), np.tile([False, True], (64, 1))))
    assert not np.array_equal(*jax.tree.leaves(state.weights)[-1])


@pytest.mark.parametrize("agent", [*AGENTS, OWN_NETWORK])
def test_every_network_gives_the_same_in_steps_as_in_a_sequence(agent):
    """So it learns from what it acted on, forgets at an episode's end, and keeps episodes apart."""
    short = ["agent.core.context=2", "agent.core.size=8"] * ("transformer" in agent)
    algorithm = on_level(agent, "observation.radius=1", *short)
    random, like = np.random.default_rng(0), contract.weights_like(algorithm)
    weights = jax.tree.map(lambda a: random.normal(0, 0.3, a.shape).astype("f"), like)
    obs = random.random((6, 3, *algorithm.spec.observation.shape), "f")
    ended = np.zeros((6, 3), bool)
    ended[1, 0] = ended[4, 1] = True

    def one_step(carry, step):
        carry, outputs = algorithm.step(weights, carry, step[0])
        return choose(step[1], algorithm.initial_carry(3), carry), outputs

    @quick_jit
    def both():
        seen, carry = jax.vmap(algorithm.preprocess)(obs), algorithm.initial_carry(3)
        whole = algorithm.unroll(weights, carry, seen, ended)[1]
        return whole, jax.lax.scan(one_step, carry, (seen, ended))[1]

    whole, stepped = both()
    for head, (size, _) in algorithm.heads.items():
        assert whole[head].shape == (6, 3, size)
        assert np.ptp(whole[head]) > 0
        np.testing.assert_allclose(whole[head], stepped[head], atol=1e-4)
    assert not [name for name in named(w=like) if re.search(r"[A-Z]|_\d", name)]


@pytest.mark.parametrize("view", OBSERVATIONS)
@pytest.mark.parametrize("agent", ["ppo_gru", "ppo_cnn", "ppo_attention"])
def test_every_torso_takes_every_view(agent, view):
    algorithm = on_level(agent, "level=ordered_pickup", f"observation={view}")
    if (agent, view) == ("ppo_attention", "pixels"):
        with pytest.raises(ValueError, match=r"needs .* a built-in observation"):
            contract.weights_like(algorithm)
    else:
        assert "policy_head-kernel" in contract.weights_like(algorithm).names


def test_attention_has_the_same_weights_on_any_map():
    small, large = (
        contract.weights_like(on_level("ppo_attention", level, "observation=x_ray_global"))
        for level in ("level=fill_pallet", "level=mining_factory")
    )
    assert small == large


def test_the_convolutions_written_out_gradients_are_right():
    random = np.random.default_rng(0)
    image, kernel = (random.normal(size=s).astype("f") for s in ((2, 4, 5, 3), (3, 3, 3, 2)))
    check_grads(jax.jit(convolve), (image, kernel), order=1, modes=["rev"], eps=0.1)
