import itertools
from pathlib import Path

import jax
import numpy as np
import pytest

import factoriax
from factoriax.analysis import Recording, action_mix, production, visits
from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, BlockType, from_arrays, tick, to_arrays
from factoriax.game.engine.picture.colours import ITEM
from factoriax.game.engine.rules import turn_order
from factoriax.render import frame
from tests.engine import plain_rules, worlds

KEY = jax.random.key(0)


@pytest.mark.parametrize("players", [2, 3, 5])
def test_the_order_favours_no_player(players):
    orders = jax.vmap(lambda time: turn_order(time, players))(np.arange(2 * players))
    places = np.argsort(orders, axis=1)
    assert (np.sort(places, axis=0) == np.arange(players).repeat(2)[:, None]).all()
    for first, second in itertools.combinations(places.T, 2):
        assert (first < second).mean() == 0.5


def test_players_act_in_turn_and_then_the_machines_run_once():
    rng, params = np.random.default_rng(0), worlds.settings(max_machines=15)
    before = [worlds.crowded(rng) | {"timestep": np.int32(n)} for n in range(64)]
    actions = []
    for world in before:  # side by side, so that they often want the same tile
        for name in ("player_position", "player_direction"):
            world[name][1] = world[name][0]
        works = plain_rules.action_mask(world, params) & (np.arange(87) >= Action.MINE)
        actions.append(rng.choice([0, *np.flatnonzero(works)[:6]], 2))
    step = quick_jit(jax.vmap(lambda w, a: to_arrays(tick(from_arrays(w), a, params))))
    after, mattered = jax.device_get(step(worlds.stack(before), np.array(actions))), 0

    def in_order(world, chosen, first):
        acted = plain_rules.World(world | {"selected_player": first}, params)
        acted.act(chosen[first])
        last = acted.to_arrays() | {"selected_player": 1 - first}
        return plain_rules.tick(last, chosen[1 - first], params)

    for time, (world, chosen) in enumerate(zip(before, actions, strict=True)):
        expected, other = (in_order(world, chosen, (0, 1, 1, 0)[time % 4] ^ n) for n in (0, 1))
        expected["selected_player"] = world["selected_player"]
        np.testing.assert_equal({name: after[name][time] for name in expected}, expected)
        mattered += not np.array_equal(expected["inventory"], other["inventory"])
    assert mattered >= 3


@pytest.mark.slow
def test_a_team_of_one_plays_todays_game():
    alone, team = (factoriax.make("mining", players=players)[0] for players in (None, 1))
    actions = np.random.default_rng(0).choice([1, 2, 3, 4, 9, 9], (120, 1))

    def play(env, actions):
        def step(state, action):
            obs, state, reward, *ends, _ = env.step(KEY, state, action)
            return state, (obs.ravel(), reward.ravel(), ends, to_arrays(state))

        return jax.device_get(quick_jit(lambda: jax.lax.scan(step, env.reset(KEY)[1], actions))())[
            1
        ]

    np.testing.assert_equal(play(alone, actions[:, 0]), own := play(team, actions))
    assert own[1].sum() > 0


def test_each_player_has_its_own_mask_and_sees_the_other_in_a_view_of_the_same_shape():
    env, _ = factoriax.make("team_mining", players=2)
    world = worlds.put(worlds.empty(), 1, 0, block=BlockType.IRON, ore=5)
    state = jax.jit(from_arrays)(world)
    obs, masks = jax.jit(env.observe)(state, env.default_params), env.action_mask(state)
    assert obs.shape == (2, *factoriax.make("team_mining")[0].observation_space().shape)
    assert masks[:, Action.MINE].tolist() == [True, False]
    blocks = np.asarray(obs[:, :121]).reshape(2, 11, 11)
    assert np.argwhere(blocks == 0).tolist() == [[0, 5 + 3, 5 + 4], [1, 5 - 3, 5 - 4]]


def test_a_teams_recording_replays_and_shows_every_player():
    recording = Recording.load(Path(__file__).parents[1] / "data" / "recording_v2.npz")
    assert recording.actions.shape == (36, 2) and sum(action_mix(recording).values()) == 1
    last = recording.states([36])
    assert (last.player_inventory[0].sum(axis=1) == 20).all()
    assert production(recording)["copper_ore"][-1] == 20 and visits(recording).sum() == 2 * 37
    hud = frame(recording, 36)[:, -232:]
    assert all((hud == colour).all(axis=-1).any() for colour in (ITEM[2], ITEM[3]))
