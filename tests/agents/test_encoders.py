"""Encoders, the networks on top of them, and a user's own outputs."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from factoriax.agents import PPO, Encoder

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.errors import InputError
from factoriax.factories import frozen_tasks
from factoriax.trainer.building.algorithms import bound, build_algorithm
from factoriax.trainer.building.environments import build_tasks
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.features.vocabulary import FULL_VOCABULARY
from factoriax.trainer.loop import contract
from factoriax.trainer.loop.algorithm import shows_blueprint
from factoriax.training import Spec, choose
from tests.toy import Toy


def on_haul(command):
    config = load_config(["level=factory_haul", *command.split(), "agent.hidden=[8,8]"])
    tasks = build_tasks(config)
    return bound(build_algorithm(config), tasks, None), tasks[0]


def first_observations(task, count):
    def observe(one):
        return task.env.observe(task.env.start_on(one), task.params)

    return jax.vmap(observe)(frozen_tasks("factory_haul").at(slice(count)))


def test_choices_stand_for_the_listed_actions():
    encoder, action = Encoder(5, (0, 3, 4)), np.array([4, 0, 3])
    assert encoder.choice(None, action).tolist() == [2, 0, 1]
    assert encoder.action(None, np.array([2, 0, 1])).tolist() == action.tolist()
    assert encoder.legal(None, np.array([[1, 1, 1, 0, 1]], bool)).tolist() == [[True, False, True]]
    assert encoder.agreeing(None, np.array([3, 2])).tolist() == [[0, 1, 0], [0, 0, 0]]


@pytest.mark.slow
@pytest.mark.guard
@pytest.mark.parametrize(
    ("command", "layer"),
    [
        ("agent=ppo_gru", "recalled-kernel"),
        ("agent=pqn_gru", "recalled_norm-scale"),
        ("agent=ppo_transformer", "core-embedding-kernel"),
        ("agent=ppo_cnn agent.separate_critic=true", "value_torso-kernel0"),
        ("agent=ppo_attention", "torso-tiles-wanted-kernel"),
        ("agent=ppo_cnn level.mode=embodied", "torso-kernel0"),
        ("agent=ppo_attention level.mode=embodied", "torso-tiles-wanted-kernel"),
    ],
)
def test_a_factory_takes_any_torso_and_memory(command, layer):
    names = contract.weights_like(on_haul(command)[0]).names
    assert layer in names and len(set(names)) == len(names)


@pytest.mark.slow
def test_a_blueprints_network_gives_the_same_in_steps_and_remembers():
    algorithm, task = on_haul("agent=ppo_cnn agent.memory=8 agent.separate_critic=true")
    random, like = np.random.default_rng(0), contract.weights_like(algorithm)
    weights = jax.tree.map(lambda a: random.normal(0, 0.1, a.shape).astype("f"), like)
    ended = np.array([[False, True], [False, False], [False, False]])

    def one_step(carry, step):
        carry, outputs = algorithm.step(weights, carry, step[0])
        return choose(step[1], algorithm.initial_carry(2), carry), outputs

    @quick_jit
    def both():
        ports, carry = algorithm.preprocess(first_observations(task, 2)), algorithm.initial_carry(2)
        choice = ports.sensible.argmax(axis=-1)
        found = algorithm.encoder.choice(ports, algorithm.action(ports, choice))
        seen = jax.tree.map(lambda leaf: jnp.stack([leaf] * 3), ports)
        whole = algorithm.unroll(weights, carry, seen, ended)[1]
        return whole, jax.lax.scan(one_step, carry, (seen, ended))[1], found == choice

    whole, stepped, found_again = both()
    assert found_again.all()
    for head in whole:
        np.testing.assert_allclose(whole[head], stepped[head], atol=1e-5)
    change = np.abs(whole["policy"][1] - whole["policy"][0])[:, :-1].max(axis=-1)
    assert change[0] > 1e-4 and change[1] < 1e-6  # the second had just been made to forget


class Gives(nn.Module):
    """Each output of these sizes counts up from 0."""

    sizes: tuple

    @nn.compact
    def __call__(self, obs):
        scale = self.param("scale", nn.initializers.ones, ())
        return {k: scale * jnp.tile(jnp.arange(size), (len(obs), 1)) for k, size in self.sizes}


def with_outputs(sizes, **settings):
    vocabulary = dataclasses.replace(FULL_VOCABULARY, actions=(0, 3, 4))
    spec = Spec(jax.ShapeDtypeStruct((2,), jnp.float32), 5, vocabulary=vocabulary)
    return PPO(network=Gives(tuple(sizes.items())), num_envs=2, **settings).bind(spec)


def test_a_networks_own_logits_replace_the_head():
    ppo, obs = with_outputs({"policy": 5, "features": 4}), jnp.zeros((2, 2))

    @quick_jit
    def begin():
        weights = ppo.init(jax.random.key(0), obs).weights
        return weights, ppo.step(weights, (), obs)[1]

    weights, outputs = begin()
    assert set(weights.names) == {"network-scale", "value_head-kernel", "value_head-bias"}
    assert outputs["policy"].tolist() == [[0, 3, 4]] * 2


@pytest.mark.parametrize(
    ("sizes", "settings", "cause"),
    [
        ({"policy": 3, "value": 1}, {}, r"Gives: Its policy .* \[1, 5\], not \[1, 3\]"),
        ({"q": 5}, {}, "It gives 'q'. Choose from: policy, value, features"),
        ({"policy": 5}, {}, r"must return features of shape \[batch, n\]"),
        ({"policy": 5, "value": 1}, {"memory": 4}, "no head reads the memory"),
        ({"policy": 5, "features": 2}, {"memory": 4, "separate_critic": True}, "gives policy, so"),
    ],
)
def test_outputs_that_do_not_fit_are_refused(sizes, settings, cause):
    with pytest.raises(InputError, match=cause):
        contract.weights_like(with_outputs(sizes, **settings))


@pytest.mark.slow
@pytest.mark.guard
def test_a_network_with_its_own_logits_trains(tmp_path):
    command = "level=factory_haul agent=ppo_tiles agent.imitation_steps=1e5 agent.minibatches=8"
    small = "agent.num_envs=8 agent.rollout_steps=8 total_steps=2560 log.every_steps=640 devices=1"
    small += " level.tasks=8 agent.network.side=8 agent.network.layers=1"
    small += " agent.lr=0.01 eval.episodes=4"
    small += " replay.enabled=false wandb.mode=disabled"
    rows = factoriax.train(
        [*command.split(), *small.split(), f"run_dir={tmp_path / 'run'}"]
    ).metrics
    losses = [row["ppo/imitation_loss"] for row in rows if "ppo/imitation_loss" in row]
    assert losses[-1] < 0.8 * losses[0]


def test_only_a_blueprint_with_its_planes_is_read_from_its_loose_end():
    algorithm, task = on_haul("agent=ppo")
    planes = algorithm.spec.observation
    assert algorithm.spec.blueprint and algorithm.num_choices == 33
    assert not shows_blueprint(task.env, {"block": planes["block"]})  # as a wrapper might leave it
    assert not shows_blueprint(Toy(), planes)
