"""`agent.optimizer`: the built-in ones against Optax's, and a user's own."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from factoriax.agents import PPO
from factoriax.agents.muon import in_stacks, orthogonalised
from factoriax.agents.optimiser import optimiser_of, unused_by_optimizer
from jax.flatten_util import ravel_pytree

from factoriax import load_policy, train
from factoriax.errors import InputError
from tests.agents.members import trained
from tests.toy import TOY, UPDATE, Toy

RANDOM = np.random.default_rng(0)
SHAPES = {"bias": (24,), "kernel": (48, 24), "value": (24, 1), "wide": (12, 40)}
WEIGHTS, GRADIENT = (
    {name: RANDOM.normal(size=shape).astype(np.float32) for name, shape in SHAPES.items()}
    for _ in range(2)
)


def first_step(lr=0.01, **settings):
    """The change that one gradient makes to the weights."""
    optimiser = optimiser_of(PPO(**settings), WEIGHTS, lr)
    (flat, as_weights), (gradient, _) = ravel_pytree(WEIGHTS), ravel_pytree(GRADIENT)
    step = jax.jit(optimiser.direction.update)(gradient, optimiser.init(WEIGHTS), flat)[0]
    return as_weights(-optimiser.step_size * step)


def first_step_of(optimizer):
    return jax.jit(optimizer.update)(GRADIENT, optimizer.init(WEIGHTS), WEIGHTS)[0]


def test_adamw_is_optaxs_and_decays_only_the_matrices():
    matrices = {"bias": False, "kernel": True, "value": False, "wide": True}
    expected = first_step_of(optax.adamw(0.01, eps=1e-5, weight_decay=0.3, mask=matrices))
    found = first_step(optimizer="adamw", weight_decay=0.3)
    for name in SHAPES:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-4, atol=1e-7)


def test_muon_steps_as_optaxs_does_and_leaves_the_vectors_to_adam():
    found = first_step(optimizer="muon", weight_decay=0.0)
    expected = first_step_of(optax.contrib.muon(0.01, consistent_rms=0.2))
    for name in ("kernel", "wide"):
        ours, theirs = found[name].ravel(), expected[name].ravel()
        assert ours @ theirs > 0.94 * np.linalg.norm(ours) * np.linalg.norm(theirs)
        assert np.sqrt(np.mean(ours**2)) == pytest.approx(0.2 * 0.01, rel=0.2)
    for name in ("bias", "value"):
        np.testing.assert_allclose(found[name], first_step()[name], rtol=1e-5)


@pytest.mark.parametrize("function", [orthogonalised, in_stacks])
def test_singular_values_over_two_orders_end_near_one_on_both_platforms(function):
    def matrix(rows, columns):
        left, _, right = np.linalg.svd(RANDOM.normal(size=(rows, columns)), full_matrices=False)
        return np.float32(1e-4 * left * np.geomspace(1, 0.02, rows) @ right)

    *found, blank = jax.jit(function)(
        [matrix(8, 30), matrix(140, 150), matrix(20, 20), np.zeros((4, 6))]
    )
    assert [one.shape for one in found] == [(8, 30), (140, 150), (20, 20)]
    for one in found:
        values = np.linalg.svd(one, compute_uv=False)
        assert values.min() > 0.55 and values.max() < 1.45
    assert not blank.any()


def test_muons_default_decay_bounds_the_weights_under_a_gradient_that_never_turns():
    optimiser, (start, as_weights) = (
        optimiser_of(PPO(optimizer="muon"), WEIGHTS, 0.1),
        ravel_pytree(WEIGHTS),
    )

    def step(_, fit):
        direction, state = optimiser.direction.update(ravel_pytree(GRADIENT)[0], fit[1], fit[0])
        return fit[0] - 0.1 * direction, state

    flat, _ = jax.lax.fori_loop(0, 2000, step, (start, optimiser.init(WEIGHTS)))
    assert np.sqrt(np.mean(as_weights(flat)["kernel"] ** 2)) < 2.5  # with no decay it would be 40


def test_a_users_optimiser_sees_each_layer_in_its_own_shape():
    found, expected = first_step(optimizer=optax.lamb), first_step_of(optax.lamb(0.01))
    for name in SHAPES:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize(
    "command",
    [
        "agent.optimizer=muon",
        "agent=pqn agent.optimizer=adamw",
        "agent=dqn agent.optimizer._target_=optax.rmsprop",
        pytest.param("agent=pqn agent.optimizer=muon", marks=pytest.mark.slow),
        pytest.param("agent=dqn agent.optimizer=muon", marks=pytest.mark.slow),
    ],
)
def test_each_learner_learns_with_it(command):
    algorithm, state, _ = trained(Toy(), 40, *command.split(), "agent.lr=0.02")
    weights = jax.tree.map(lambda leaf: leaf[0], state.weights)
    obs, mask = algorithm.preprocess(jnp.eye(2)), jnp.ones((2, 2), bool)
    assert algorithm.act(weights, (), obs, mask, jax.random.key(0), True)[0].tolist() == [0, 1]


def test_members_differ_in_an_argument_as_single_runs_would_and_resume(tmp_path):
    command = [*TOY, "agent.optimizer._target_=optax.sgd", "agent.optimizer.momentum=0.5"]
    command += ["agent.anneal_lr=false", f"log.every_steps={UPDATE}"]
    both = [*command, "members.grid.agent.optimizer.momentum=[0,0.9]", f"run_dir={tmp_path}/both"]
    train([*both, f"total_steps={2 * UPDATE}"])
    rows = train([*both, f"total_steps={4 * UPDATE}"]).metrics
    single = [*command, "agent.optimizer.momentum=0.9", "seed=1", f"total_steps={4 * UPDATE}"]
    alone = train([*single, f"run_dir={tmp_path}/alone"]).metrics
    last = next(row for row in reversed(rows) if row["seed"] == 1)
    assert last["ppo/value_loss"] == pytest.approx(alone[-1]["ppo/value_loss"], rel=1e-5)
    assert load_policy(tmp_path / "both", member=1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("agent.optimizer=moun", "Unknown agent.optimizer 'moun'.*muon"),
        ("agent.optimizer.b1=0.8", "no agent.optimizer._target_"),
        ("agent.optimizer._target_=optax.lion agent.optimizer.b3=1", "b3"),
        ("agent.optimizer._target_=optax.scale_by_adam", "must take learning_rate"),
        ("agent.optimizer._target_=optax.lion agent.optimizer.learning_rate=1", "as agent.lr"),
        ("agent.optimizer._target_=optax.lbfgs", "lbfgs.update failed"),
        ("members.grid.agent.optimizer.b1=[0.8,0.9]", "Unknown setting for members.grid"),
    ],
)
def test_mistakes_are_named(command, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train([*TOY, *command.split(), f"run_dir={tmp_path}"])


def test_a_number_that_the_optimiser_does_not_read_is_reported():
    assert "weight_decay" not in unused_by_optimizer(PPO(optimizer="muon"))
    assert unused_by_optimizer(PPO()).keys() == {"weight_decay", "muon_momentum"}
    assert "adam_eps" in unused_by_optimizer(PPO(optimizer=optax.lion))
