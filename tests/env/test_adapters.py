import jax
import numpy as np
import pytest

import factoriax
from factoriax.agents import train
from factoriax.engine import Action
from factoriax.runs.building import build_env
from factoriax.runs.config import load_config


def test_gymnasiums_checker_passes():
    gymnasium = pytest.importorskip("gymnasium")
    from gymnasium.utils.env_checker import check_env

    env = gymnasium.make("factoriax.env.adapters.gymnasium:factoriax/mining-v0").unwrapped
    check_env(env)
    _, info = env.reset(seed=0)
    assert info["action_mask"][env.action_space.sample(info["action_mask"])]
    assert [env.step(Action.NOOP)[3] for _ in range(100)] == [False] * 99 + [True]


def test_gymnasiums_vector_env_resets_in_the_same_step():
    gymnasium = pytest.importorskip("gymnasium")
    envs = gymnasium.make_vec("factoriax.env.adapters.gymnasium:factoriax/mining-v0", 3, radius=1)
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    envs.reset(seed=0)
    for _ in range(100):
        obs, _, terminated, truncated, info = envs.step(np.zeros(3, int))
    clock = 3 * 9 + 3
    assert obs in envs.observation_space
    assert (truncated.all(), terminated.any()) == (True, False)
    assert (obs[:, clock].tolist(), info["final_obs"][:, clock].tolist()) == ([0] * 3, [1] * 3)
    assert (info["action_mask"].shape, info["episode"]["l"].tolist()) == ((3, 87), [100] * 3)


def test_gymnaxs_wrappers_take_our_levels():
    wrappers = pytest.importorskip("gymnax.wrappers")
    env, params = factoriax.make("mining", reward="time_cost")
    env, key = wrappers.LogWrapper(wrappers.FlattenObservationWrapper(env)), jax.random.key(0)
    params = params.replace(max_timesteps=np.int32(3))
    _, state = env.reset(key, params)
    for _ in range(3):
        _, state, *_, info = env.step(key, state, 0, params)
    assert info["returned_episode_returns"] == pytest.approx(-0.03)


def test_navix_pays_its_own_rewards_term_by_term():
    pytest.importorskip("navix")
    terms = ["reward.terms.on_goal_reached=1", "reward.terms.time_cost.cost=0.5"]
    env, _ = build_env(load_config(["level=navix", "level.id=Navix-Empty-5x5-v0", *terms]))
    key = jax.random.key(0)
    *_, reward, _, info = env.step_env(key, env.reset(key)[1], 0)
    assert (reward, info["reward_terms"]) == (-0.5, {"on_goal_reached": 0, "time_cost": -0.5})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "key", "least"), [("gymnax", "score", 475), ("navix", "success_rate", 0.95)]
)
def test_ppo_solves_cartpole_and_doorkey(library, key, least, tmp_path):
    pytest.importorskip(library)
    results = train({"level": library, "run_dir": tmp_path, "wandb.mode": "disabled"})
    assert results.summary["eval"][key] >= least
