import jax
import numpy as np
import pytest

from factoriax.compiling import quick_jit
from factoriax.env.adapters.jaxmarl import JaxMARLEnv
from factoriax.errors import InputError


@pytest.mark.filterwarnings("ignore:reset ignores the options")
def test_pettingzoos_own_tests_pass():
    checks = pytest.importorskip("pettingzoo.test")
    from factoriax.env.adapters.pettingzoo import parallel_env

    checks.parallel_api_test(parallel_env("team_mining", players=2), num_cycles=100)
    checks.parallel_seed_test(lambda: parallel_env("team_mining", players=2))
    env = parallel_env("team_mining", max_cycles=2, render_mode="rgb_array")
    obs, infos = env.reset(seed=0)
    assert env.observation_space("player_1").contains(obs["player_1"])
    assert env.action_space("player_0").sample(infos["player_0"]["action_mask"]) < 10
    with pytest.raises(InputError, match="player_1 gave none"):
        env.step({"player_0": 0})
    ends = [env.step({"player_0": "left", "player_1": 1})[3]["player_0"] for _ in range(2)]
    assert ends == [False, True] and env.agents == [] and env.render().ndim == 3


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
    assert info["score"].shape == (40, env.num_agents)
