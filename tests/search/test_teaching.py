"""Learning from what the search finds."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from factoriax.agents import PPO
from factoriax.agents.self_imitation import BestPlay, sequences_at, weighted_mean

from factoriax import load_policy, train
from factoriax.analysis import Recording
from factoriax.errors import InputError
from factoriax.tools.play.modes import Watching
from factoriax.training import Demonstrations, Rollout, Spec, Transition

WORKSHOP = "level=file", f"level.path={Path(__file__).with_name('workshop.yaml')}"
QUIET = "wandb.mode=disabled", "devices=1", "eval.episodes=32", "eval.every_steps=1e9"
SPEC = Spec(jax.ShapeDtypeStruct((), jnp.float32), 2)


def rollout(reward):
    reward = np.array(reward, "f")
    flags, action = np.zeros(reward.shape, bool), reward.astype(np.int32)
    mask = np.ones((*reward.shape, 2), bool)
    steps = Transition(reward, mask, action, reward, flags, 0 * reward, reward, flags, None)
    return Rollout(steps, (), np.zeros(reward.shape[1], "f"), None)


def test_each_environment_keeps_the_rollout_that_earned_most():
    best = BestPlay.empty(PPO(rollout_steps=2).bind(SPEC), jnp.zeros(3))
    best = best.updated(rollout([[1, 0, 0], [2, 1, 0]]), 0.5)
    best = best.updated(rollout([[0, 0, 0], [1, 4, 0]]), 0.5)
    assert best.steps.returns.tolist() == [[2, 2], [2, 4], [-np.inf, -np.inf]]


def test_a_memory_learns_from_sequences_and_its_own_begin_with_their_carry():
    ppo, steps = PPO(rollout_steps=2, memory=1).bind(SPEC), np.arange(10, 14)
    solutions = Demonstrations(np.float32(steps), np.ones((4, 2), bool), steps, steps == 12)
    played = rollout([[1, 3], [2, 4]])._replace(first_carry=(np.array([[5], [6]], "f"),))

    @jax.jit
    def minibatch():
        best = BestPlay.empty(ppo, jnp.zeros(2)).updated(played, 0.5)
        solved = jax.tree.map(jnp.asarray, solutions)
        return sequences_at(ppo, [jnp.array([1, 0]), jnp.array([3])], solved, best)

    (carry,), examples = minibatch()
    assert carry.tolist() == [[0], [0], [6]]
    assert examples.action.tolist() == examples.obs.tolist() == [[12, 10, 3], [13, 11, 4]]
    assert examples.ended.tolist() == [[True, False, False], [False] * 3]


@pytest.mark.parametrize(("with_own", "weights"), [(True, [1, 0.25, 0, 0]), (False, [1, 0, 0, 0])])
def test_own_steps_count_by_how_far_they_beat_the_value(with_own, weights):
    returns = jnp.array([np.inf, 0.75, 0.25, -np.inf])
    slope = jax.grad(weighted_mean)(jnp.ones(4), jnp.full(4, 0.5), returns, with_own)
    assert (4 * slope).tolist() == weights


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("agent.imitation_steps=9 agent.imitation_batch=0", "imitation_batch above 0"),
        ("level=factory_haul", "has no player"),
        ("level=team_mining", "one player"),
    ],
)
def test_what_cannot_learn_from_a_search_is_refused(command, cause):
    with pytest.raises(InputError, match=cause):
        train([*command.split(), "agent.curriculum.source=search", *QUIET])


@pytest.mark.slow
@pytest.mark.guard
def test_a_network_learns_the_found_plan_for_new_layouts(tmp_path):
    command = [*WORKSHOP, "agent=ppo_search", "agent.hidden=[64,64]", f"run_dir={tmp_path}", *QUIET]
    command += ["total_steps=512", "search.layouts=64", "agent.imitation_examples=1024"]
    results = train(command)
    assert results.summary["eval"]["success_rate"] > 0.8
    assert results.summary["search_steps"] == results.metrics[0]["search/steps"] > 1000
    replay = Recording.load(tmp_path / "episode.npz")
    assert len(replay) == results.summary["eval"]["length"] == 200  # in ticks

    policy = load_policy(tmp_path)
    watching = Watching(policy.env, policy.params, 0, None, policy)
    for _ in range(70):
        watching.handle("right")
    assert watching.scene.state.timestep == 70 and watching.scene.state.goal_reached


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["ppo_gru agent.imitation_steps=1e9", "pqn_gru"])
def test_a_memory_is_learned_from_the_solutions(tmp_path, agent):
    """Without one, half of the episodes succeed. PPO here does nothing but imitate."""
    command = f"level=memory_corridor agent={agent} agent.curriculum.source=search total_steps=1e4"
    command += " agent.num_envs=16 agent.rollout_steps=16 agent.imitation_examples=512"
    results = train([*command.split(), *QUIET, "replay.enabled=false", f"run_dir={tmp_path}"])
    assert results.summary["eval"]["success_rate"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["ppo", "pqn"])
def test_both_algorithms_learn_from_it_without_skills_and_resume(tmp_path, agent):
    command = ["level=pickup_machines", "reward=sparse", f"agent={agent}", f"run_dir={tmp_path}"]
    command += ["agent.curriculum.source=search", "agent.imitation_examples=2048", *QUIET]
    first, second = (train([*command, f"total_steps={steps}"]) for steps in (2e4, 4e4))
    assert second.summary["eval"]["success_rate"] > 0.9
    assert second.summary["search_steps"] == first.summary["search_steps"]
