"""Whole games by the scripted players, through the environment's own step."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import numpy as np
import pytest

import factoriax
from factoriax.engine import Action, EnvState, ItemType, Machine
from factoriax.errors import InputError
from factoriax.game.levels.missions import MISSIONS
from factoriax.game.levels.skills import SKILLS
from factoriax.scripted import scripted_player

LAYOUTS = 200
# Every level costs a compile, so only these are in the default run.
QUICK = {"deploy_miner", "easy_rocket"}


def levels(*names):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in names]


@functools.cache
def compiled(name):
    env, params = factoriax.make(name, reward="free")
    player, key = scripted_player(env.level), jax.random.key(0)

    def start(key):
        return env.reset(key, params)[1]

    def decide(state):
        return player(state, params), env.action_mask(state, params)

    def step(state, action):
        _, state, _, terminated, info = env.step_env(key, state, action, params)
        return state, terminated, info["score"]

    return env, *(jax.jit(jax.vmap(function)) for function in (start, decide, step))


class Games(NamedTuple):
    """Each episode at its end."""

    won_at: np.ndarray  # the step, or infinity
    score: np.ndarray
    complete: np.ndarray  # whether it has every achievement
    idle: np.ndarray  # how many of the player's actions the mask ruled out
    state: EnvState


def play(name, steps=None, meddle=None, layouts=LAYOUTS):
    """`meddle(step, state, actions, masks)` gives the actions to take instead of the player's."""
    env, start, decide, step = compiled(name)
    state = start(jax.random.split(jax.random.key(0), layouts))
    won_at, score, idle = np.full(layouts, np.inf), np.zeros(layouts), np.zeros(layouts)
    live, complete = np.ones(layouts, bool), np.zeros(layouts, bool)
    for now in range(steps or env.default_params.max_timesteps):
        actions, masks = jax.device_get(decide(state))
        idle += live & ~masks[np.arange(layouts), actions]
        if meddle:
            actions = meddle(now, state, actions, masks).astype(np.int32)
        state, terminated, scores = step(state, actions)
        bits = np.asarray(state.achievements_unlocked)[:, : len(env.achievement_ids)]
        complete, score = np.where(live, bits.all(1), complete), np.where(live, scores, score)
        won_at = np.where(live & np.asarray(state.goal_reached), np.minimum(won_at, now), won_at)
        live &= ~np.asarray(terminated)
    return Games(won_at, score, complete, idle, state)


def clumsy(share, until):
    """For a while, takes a share of the actions at random from those that do something."""
    rng = np.random.default_rng(0)

    def meddle(now, state, actions, masks):
        slips = (rng.random(masks.shape) * masks).argmax(axis=1)
        return np.where((now < until) & (rng.random(len(actions)) < share), slips, actions)

    return meddle


@pytest.mark.parametrize("name", levels(*(level.name for level in (*SKILLS, *MISSIONS))))
def test_solves_every_layout_of_a_small_level(name):
    games = play(name)
    assert np.isfinite(games.won_at).all()
    assert not games.idle.any()


@pytest.mark.parametrize(
    ("name", "steps", "score", "layouts"),
    [
        pytest.param("easy_rocket", 1000, 25, LAYOUTS, marks=[pytest.mark.slow, pytest.mark.guard]),
        pytest.param("mining", 100, 30, LAYOUTS, marks=pytest.mark.slow),
        pytest.param("miner_bootstrap", 150, 1, LAYOUTS, marks=pytest.mark.slow),
        pytest.param("science_tiers", 1000, 562, LAYOUTS, marks=pytest.mark.slow),
        pytest.param("rocket", 3000, 140, 1, marks=pytest.mark.slow),  # its map is fixed
    ],
)
def test_earns_every_achievement_of_a_scenario(name, steps, score, layouts):
    games = play(name, steps, layouts=layouts)
    assert games.complete.all()
    assert np.isfinite(games.won_at).all()
    assert (games.score == score).all()
    assert not games.idle.any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "share", "until"),
    [("easy_rocket", 0.5, 400), ("easy_rocket", 0.05, 1400), ("miner_bootstrap", 0.7, 150)],
)
def test_recovers_from_a_clumsy_learner(name, share, until):
    assert play(name, meddle=clumsy(share, until)).complete.all()


@pytest.mark.parametrize("name", levels("easy_rocket", "miner_bootstrap"))
def test_a_teacher_reads_nothing_of_the_past(name):
    decide = compiled(name)[2]
    past = ("timestep", "achievements_unlocked", "goal_reached", "items_mined", "dug_by_miners")

    def meddle(now, state, actions, masks):
        blank = state.replace(**{field: np.zeros_like(getattr(state, field)) for field in past})
        assert (decide(blank)[0] == actions).all()
        return actions

    play(name, 300, meddle)


@pytest.mark.slow
def test_takes_back_a_rocket_that_was_put_in_an_assembler():
    slipped = np.zeros(LAYOUTS, bool)

    def meddle(now, state, actions, masks):
        slips = masks[:, Action.DEPOSIT_ROCKET] & ~slipped
        slipped[slips] = True
        return np.where(slips, Action.DEPOSIT_ROCKET, actions)

    games = play("easy_rocket", 1000, meddle)
    assert slipped.all()
    assert games.complete.all()
    assert (games.state.machine_counts[:, Machine.ROCKET] == 1).all()
    assert not games.state.player_inventory[:, 0, ItemType.ROCKET].any()


def test_a_level_without_a_player_is_refused_with_those_that_have_one():
    level = dataclasses.replace(factoriax.LEVELS["mining"], name="mine_too")
    with pytest.raises(InputError, match=r"'mine_too' has no scripted.*fill_pallet.*easy_rocket"):
        scripted_player(level)
