"""gymnax's and NAVIX's environments behind our interface."""

import jax
import numpy as np
import pytest

from factoriax import train
from factoriax.trainer.building.environments import build_env
from factoriax.trainer.config.loading import load_config
from tests.env.test_copies import pickled


@pytest.mark.parametrize("library", ["gymnax", "navix"])
def test_a_copy_keeps_the_time_limit(library):
    pytest.importorskip(library)
    env, params = pickled(build_env(load_config([f"level={library}", "level.max_timesteps=7"])))
    assert env.time_limit(params) == 7


@pytest.mark.slow
def test_success_on_a_navix_task_with_no_goal_tile_is_what_the_task_pays_for():
    pytest.importorskip("navix")
    env, _ = build_env(load_config(["level=navix", "level.id=Navix-GoToDoor-5x5-v0"]))

    def episode(key):
        def step(state, key):
            action = jax.random.randint(key, (), 0, env.num_actions)
            _, state, reward, _, _, info = env.step(key, state, action)
            return state, (reward, info["success"])

        return jax.lax.scan(step, env.reset(key)[1], jax.random.split(key, 3000))[1]

    rewards, success = jax.jit(episode)(jax.random.key(0))
    assert success.any()
    np.testing.assert_array_equal(success, rewards > 0)


def test_navix_pays_its_own_rewards_term_by_term():
    pytest.importorskip("navix")
    terms = ["reward=on_goal_reached", "reward.terms.time_cost.cost=0.5"]
    env, _ = build_env(load_config(["level=navix", "level.id=Navix-Empty-5x5-v0", *terms]))
    key = jax.random.key(0)
    *_, reward, _, info = env.step_env(key, env.reset(key)[1], 0)
    assert (reward, info["reward_terms"]) == (-0.5, {"on_goal_reached": 0, "time_cost": -0.5})


def test_a_typed_term_is_added_to_what_a_navix_task_pays():
    pytest.importorskip("navix")
    task = ["level=navix", "level.id=Navix-Empty-5x5-v0"]
    own, _ = build_env(load_config(task))
    env, _ = pickled(build_env(load_config([*task, "reward.terms.time_cost.cost=0.5"])))
    _, state = own.reset(key := jax.random.key(0))
    _, _, paid, _, _ = own.step_env(key, state, 0)
    *_, info = env.step_env(key, state, 0)
    assert info["reward_terms"] == {"default": paid, "time_cost": -0.5}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "key", "least"), [("gymnax", "score", 475), ("navix", "success_rate", 0.95)]
)
def test_ppo_solves_cartpole_and_doorkey(library, key, least, tmp_path):
    pytest.importorskip(library)
    results = train({"level": library, "run_dir": tmp_path, "wandb.mode": "disabled"})
    assert results.summary["eval"][key] >= least
