import jax
import numpy as np
import pytest

import factoriax
from factoriax.analysis import Recording
from factoriax.errors import InputError
from factoriax.game.env.base import for_each_player, narrow_params
from factoriax.game.levels.teams import TEAMS
from factoriax.scripted import scripted_player
from tests.toy import SMALL

guard = pytest.mark.slow, pytest.mark.guard


@pytest.mark.parametrize("name", [pytest.param(level.name, marks=guard) for level in TEAMS])
def test_the_scripted_team_wins_every_layout(name):
    env, params = factoriax.make(name, "sparse", players=2)
    player, params = scripted_player(env.level), narrow_params(env, params)

    def episode(key):
        def step(state, _):
            actions = for_each_player(env, player, state, params)
            state, outcome = env.advance(key, state, actions, params)
            return state, outcome.reward

        return jax.lax.scan(step, env.start(key, params), length=params.max_timesteps)[1].sum(0)

    returns = jax.jit(jax.vmap(episode))(jax.random.split(jax.random.key(0), 200))
    np.testing.assert_array_equal(returns, np.ones((200, 2)))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("level=team_mining level.players=3 devices=1 agent.num_envs=128", "a multiple of 3"),
        ("level=mining level.players=65", "level.players must be from 1 to 64"),
        ("level=factory_haul level.players=2", "takes no level.players"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, command, cause):
    with pytest.raises(InputError, match=cause):
        factoriax.train([*command.split(), f"run_dir={tmp_path / 'run'}"])


@pytest.mark.slow
@pytest.mark.parametrize("agent", [pytest.param("pqn_gru", marks=pytest.mark.guard), "ppo"])
def test_a_team_trains_under_any_algorithm_and_is_replayed(tmp_path, agent):
    command = f"level=fetch_machine level.players=2 agent={agent} total_steps=1280 devices=1"
    results = factoriax.train([*command.split(), *SMALL, f"run_dir={tmp_path}"])
    counts = [row["episode/count"] for row in results.metrics if "episode/count" in row]
    assert counts and all(count % 2 == 0 for count in counts)  # teammates end together
    assert Recording.load(tmp_path / "episode.npz").actions.shape[1] == 2
    assert factoriax.load_policy(tmp_path).env.action_shape == (2,)
