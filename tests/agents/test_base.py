"""The seams of an agent: its decoder, a further term of its loss, and what it imports."""

import dataclasses
import functools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from factoriax.agents import DQN, PPO, PQN
from factoriax.agents.encoders import FlatView

from factoriax.features import FULL_VOCABULARY, View, replaceable_by_decoder
from factoriax.training import Spec
from tests.agents.members import first, trained
from tests.toy import Toy

SPEC = Spec(jax.ShapeDtypeStruct((9,), jnp.float32), 5, View("x_ray", True, 5, 5), FULL_VOCABULARY)


class OwnLoss(PPO):
    def loss(self, outputs, targets):
        return super().loss(outputs, targets)


class OwnPreprocess(PPO):
    @functools.wraps(PPO.preprocess)
    def preprocess(self, obs):
        return super().preprocess(2 * obs)


class OwnObserve(PPO):
    def observe(self, env, state, params):
        return super().observe(env, state, params)


class Doubled(FlatView):
    def encode(self, obs):
        return super().encode(2 * obs)


class OwnEncoder(PPO):
    @property
    def encoder(self):
        return Doubled(**vars(PPO().bind(self.spec).encoder))


class Declared(PPO):
    @replaceable_by_decoder
    def preprocess(self, obs):
        return super().preprocess(obs)


@pytest.mark.parametrize("kind", [PPO, PQN, DQN, OwnLoss, Declared])
def test_the_decoder_stands_in_for_methods_that_only_decode(kind):
    algorithm = kind().bind(SPEC)
    assert algorithm.view_decoder is algorithm.encoder.decoder is not None


@pytest.mark.parametrize("kind", [OwnPreprocess, OwnObserve, OwnEncoder])
def test_a_replaced_method_that_says_nothing_is_never_skipped(kind):
    algorithm = kind().bind(SPEC)
    assert algorithm.encoder.decoder is not None and algorithm.view_decoder is None


class Shrinking:
    """It replaces the loss with the weights' squared norm, and counts the rollouts."""

    def init(self, obs):
        return jnp.zeros(len(obs.scalars))

    def remember(self, kept, rollout):
        return kept + 1

    def draw(self, key, count):
        return jnp.ones(count)

    def added_to(self, loss, weights, kept, drawn, envs):
        return drawn * sum((leaf**2).sum() for leaf in weights.leaves), {"rollouts": kept[0]}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shrunk(PPO):
    @property
    def extra_loss_term(self):
        return Shrinking()


def test_a_further_term_of_the_loss_is_descended_and_keeps_its_state():
    target = f"agent._target_={__name__}.Shrunk"
    _, state, sums = trained(Toy(), 100, target, "agent.lr=0.05")
    assert max(np.abs(leaf).max() for leaf in jax.tree.leaves(state.weights)) < 0.01
    assert first(sums).row([Toy()], "ppo")["ppo/rollouts"] > 50


@pytest.mark.parametrize(("kind", "chances"), [(PQN, [1, 0.505, 0.01]), (DQN, [1, 0.7875, 0.15])])
def test_epsilon_falls_to_its_end_and_stays(kind, chances):
    np.testing.assert_allclose(kind().epsilon_at(jnp.array([0, 0.05, 0.9])), chances, atol=1e-6)


def test_ppo_imports_no_other_agent_and_no_teacher():
    program = "import sys; from factoriax.agents import PPO; print(*sys.modules)"
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    modules = found.stdout.decode().split()
    assert len([name for name in modules if name.startswith("factoriax.agents")]) <= 12
    assert not [name for name in modules if name.startswith("factoriax.trainer.teachers")]
