"""Skills come to the game's own actions, and are discounted by their ticks."""

import jax
import numpy as np
import pytest

import factoriax
from factoriax import SkillEnv
from factoriax.analysis import Recording
from factoriax.engine import Action, ItemType
from factoriax.errors import InputError
from factoriax.game.env.base import action_number
from factoriax.training import Rollout, Transition, estimate_advantages
from tests.episode import ENV, PARAMS, start

SKILLED = SkillEnv(ENV)
advance, mask_of = jax.jit(SKILLED.advance), jax.jit(SKILLED.action_mask)


def play(*names, params=PARAMS):
    state, outcome = start(), None
    for name in names:
        state, outcome = advance(jax.random.key(0), state, action_number(SKILLED, name), params)
    return state, outcome


def ticks_of(outcome):
    return [Action(a).name for a in outcome.info["actions"][: outcome.info["ticks"]].tolist()]


@pytest.mark.parametrize(
    ("names", "ticks"),
    [
        (["MINE"], ["MINE"]),
        (["MINE_X4"], ["MINE"] * 4),
        (["MINE_X16"], ["MINE"] * 9),  # the tile runs out
        (["GO_TO_ASSEMBLER"], ["RIGHT"]),
        (["GO_TO_IRON"], ["NOOP"]),  # it is ahead already
        (["GO_TO_COAL"], ["NOOP"]),
        (["MINE", "GO_TO_ASSEMBLER", "DEPOSIT_IRON_ORE", "WAIT"], ["NOOP"] * 3),
    ],
)
def test_a_skill_goes_on_while_it_can(names, ticks):
    assert ticks_of(play(*names)[1]) == ticks


def test_the_mask_adds_the_skills_that_would_do_something():
    mask = np.asarray(mask_of(start(), PARAMS))
    np.testing.assert_array_equal(mask[: len(Action)], ENV.action_mask(start(), PARAMS))
    added = {name for name, legal in zip(SKILLED.action_names, mask, strict=True) if legal}
    assert added - set(Action.__members__) == {
        *("GO_TO_ASSEMBLER", "GO_TO_ROOM", "MINE_X4", "MINE_X16", "NOOP_X4", "NOOP_X16")
    }


def test_rewards_are_summed_and_discounted_by_the_tick():
    names = "MINE", "GO_TO_ASSEMBLER", "DEPOSIT_IRON_ORE", "WAIT", "WITHDRAW"
    assert play(*names)[0].held[ItemType.WIRE] == 2
    paying = SkillEnv(factoriax.FactoriaxEnv(ENV.level, reward_fn=lambda old, new, params: 1.0))
    halving = PARAMS.replace(discount=np.float32(0.5), max_timesteps=np.int32(3))
    _, (reward, _, truncated, info) = jax.jit(paying.advance)(
        jax.random.key(0), start(), action_number(paying, "NOOP_X16"), halving
    )
    assert (reward, info["discounted"]["reward"], info["ticks"], truncated) == (3, 1.75, 3, True)


def test_advantages_discount_what_follows_by_the_ticks_spent():
    reward, ticks = np.array([[1.0], [2.0]], "f"), np.array([[3], [2]])
    zeros = np.zeros((2, 1), "f")
    steps = Transition(None, None, None, reward, zeros > 0, zeros, reward, None, None, ticks)
    returns = estimate_advantages(Rollout(steps, (), np.array([8.0], "f"), None), zeros, 0.5, 1.0)
    assert returns[:, 0].tolist() == [1 + (2 + 8 / 4) / 8, 2 + 8 / 4]


def test_a_recording_holds_the_games_own_actions():
    skills = [action_number(SKILLED, name) for name in ("MINE_X4", "GO_TO_ASSEMBLER")]
    recording = Recording.from_actions(SKILLED, PARAMS, start(), skills)
    assert recording.actions.tolist() == [*[Action.MINE] * 4, Action.RIGHT]


def test_a_blueprint_is_refused():
    with pytest.raises(InputError, match="has no player"):
        SkillEnv(factoriax.make("factory_haul")[0])
