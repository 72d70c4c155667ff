"""Run with `-m slow`, where PyTorch and sb3-contrib are installed."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def batch():
    pytest.importorskip("sb3_contrib")
    from factoriax.env.adapters.sb3 import SB3VecEnv

    return SB3VecEnv


@pytest.mark.parametrize("level", ["go_to_machine", "factory_haul"])
def test_ends_and_masks_are_as_sb3_expects(batch, level):
    from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
    from stable_baselines3.common.vec_env import VecCheckNan, VecMonitor

    env = VecCheckNan(VecMonitor(batch(level, 3, max_episode_steps=2)), raise_exception=True)
    env.seed(0)
    first = env.reset()
    assert is_masking_supported(env) and get_action_masks(env).shape == (3, env.action_space.n)
    _, _, done, infos = env.step(np.zeros(3, int))
    assert not done.any() and "terminal_observation" not in infos[0]
    _, _, done, infos = env.step(np.zeros(3, int))
    assert done.all() and infos[2]["episode"]["l"] == 2 and infos[2]["is_success"] is False
    assert env.observation_space.contains(infos[2]["terminal_observation"])
    assert infos[2]["TimeLimit.truncated"] == (level == "go_to_machine")
    env.seed(0)
    np.testing.assert_equal(env.reset(), first)
