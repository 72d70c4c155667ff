import copy
import dataclasses
import subprocess
import sys
from typing import Any, NamedTuple

import jax
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import Direction
from factoriax.env.adapters.jaxmarl import JaxMARLEnv
from factoriax.errors import InputError
from factoriax.game.engine.observations import NUM_PLAYER_SCALARS
from tests.env.test_copies import pickled


@pytest.mark.filterwarnings("ignore:reset ignores the options")
def test_pettingzoos_own_tests_pass():
    checks = pytest.importorskip("pettingzoo.test")
    checks.parallel_api_test(parallel_env("team_mining", players=2), num_cycles=100)
    checks.parallel_seed_test(lambda: parallel_env("team_mining", players=2))
    env = parallel_env("team_mining", max_cycles=2, render_mode="rgb_array")
    obs, infos = env.reset(seed=0)
    assert env.observation_space("player_1").contains(obs["player_1"])
    assert env.action_space("player_0").sample(infos["player_0"]["action_mask"]) < 10
    with pytest.raises(InputError, match="player_1 gave none"):
        env.step({"player_0": 0})
    assert "actions" not in env.step({"player_0": 0, "player_1": 0})[4]["player_0"]
    env.reset()
    ends = [env.step({"player_0": "left", "player_1": 1})[3]["player_0"] for _ in range(2)]
    assert ends == [False, True] and env.agents == [] and env.render().ndim == 3


def parallel_env(*arguments, **options):
    adapter = pytest.importorskip("factoriax.env.adapters.pettingzoo")
    return adapter.parallel_env(*arguments, **options)


def test_the_state_shows_the_whole_map_and_every_player():
    env = parallel_env("team_mining")
    with pytest.raises(InputError, match="Call reset"):
        env.state()
    from pettingzoo.test.state_test import state_test
    from pettingzoo.utils import parallel_to_aec

    state_test(parallel_to_aec(env), env)
    env.reset(seed=0)
    env.step({"player_0": "face left", "player_1": "face up"})
    planes, scalars, achievements = np.split(env.state(), [10 * 6 * 6, -4])
    assert planes.reshape(10, -1)[2].nonzero()[0].size == 2  # the two seams' ore
    facings = 4 * scalars.reshape(2, NUM_PLAYER_SCALARS["x_ray"])[:, 2]
    assert facings.tolist() == [Direction.LEFT, Direction.UP] and not achievements.any()


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy])
def test_copies_differ_unless_the_original_was_seeded(duplicate):
    def next_layouts_agree():
        twins = duplicate(env), duplicate(env)
        return np.array_equal(*([t.reset()[0]["player_0"] for _ in range(8)] for t in twins))

    env = parallel_env("team_mining")
    assert not next_layouts_agree()
    env.reset()
    assert not next_layouts_agree()
    env.reset(seed=0)
    assert next_layouts_agree()


def test_a_level_is_played_by_as_many_as_it_is_for():
    trio = dataclasses.replace(factoriax.LEVELS["team_mining"], players=3)
    assert [JaxMARLEnv(level).num_agents for level in (trio, "mining")] == [3, 2]


class Logged(NamedTuple):
    env_state: Any


def test_jaxmarls_wrappers_get_masks_for_their_own_batches_of_states():
    env, keys = JaxMARLEnv("team_mining"), jax.random.split(jax.random.key(0), 2)
    states = [env.reset(key)[1] for key in keys]
    batch = jax.tree.map(lambda *leaves: np.stack(leaves), *states)
    masks = env.get_avail_actions(Logged(batch))
    for name in env.agents:
        assert masks[name].tolist() == [env.get_avail_actions(s)[name].tolist() for s in states]


LATE_IMPORT = """
from factoriax.env.adapters.jaxmarl import JaxMARLEnv

env = JaxMARLEnv("team_mining")
env.observation_space("agent_0"), env.action_space("agent_0")
from gymnax.environments.spaces import Box, Discrete

assert isinstance(env.observation_spaces["agent_1"], Box)
assert isinstance(env.action_spaces["agent_1"], Discrete) and env.action_space("agent_1").n == 87
"""


@pytest.mark.slow
def test_jaxmarls_wrappers_know_the_spaces_of_an_environment_that_was_made_before_their_import():
    pytest.importorskip("gymnax")  # whose classes they look for
    subprocess.run([sys.executable, "-c", LATE_IMPORT], check=True)


def test_jaxmarls_api_resets_a_finished_episode():
    env, key = JaxMARLEnv("team_mining", reward="sparse"), jax.random.key(0)

    def step(state, key):
        actions = {name: env.action_space(name).sample(key) for name in env.agents}
        obs, state, rewards, dones, info = env.step(key, state, actions)
        return state, (obs, rewards, dones, info, env.get_avail_actions(state), state.timestep)

    run = quick_jit(lambda: jax.lax.scan(step, env.reset(key)[1], jax.random.split(key, 40))[1])
    obs, rewards, dones, info, masks, times = run()
    assert obs.keys() == rewards.keys() == masks.keys() == dones.keys() - {"__all__"}
    assert obs["agent_1"].shape[1:] == env.observation_space("agent_1").shape
    assert np.flatnonzero(dones["__all__"]).tolist() == np.flatnonzero(times == 0).tolist() == [35]
    assert info["score"].shape == (40, env.num_agents) and info.keys() == {"score", "success"}
