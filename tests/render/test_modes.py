import jax.numpy as jnp
import numpy as np

from factoriax.analysis import Recording
from factoriax.engine import Action
from factoriax.game.engine.constants import action_family
from factoriax.tools.play.modes import ACTION_KEYS, MENU_KEYS, Playing, Replaying, Watching
from tests.episode import ACTIONS, ENV, PARAMS, record


def press(mode, keys):
    for key in keys.split():
        mode.press(key)
        mode.picture()


def test_every_action_has_a_key_or_a_menu():
    in_menus = [action for family in MENU_KEYS.values() for action in action_family(family)]
    assert sorted([*ACTION_KEYS.values(), *in_menus]) == list(Action)


def test_menus_offer_only_what_is_legal():
    mode = Playing(ENV, PARAMS, 0, None)
    press(mode, "c return")
    assert len(mode.game) == 0
    press(mode, "space c")
    assert mode.menu.actions == [Action.CRAFT_WIRE]
    press(mode, "space space space d")
    assert mode.menu.actions == []
    press(mode, "c down")
    assert mode.menu == ("CRAFT_", [Action.CRAFT_WIRE, Action.CRAFT_PALLET], 1)
    press(mode, "return return return")  # a held key must not go on to spend the last ore on wire
    assert (mode.menu, len(mode.game)) == (None, 5)
    press(mode, "p")
    assert mode.menu.actions == [Action.PLACE_PALLET]


def test_play_is_recorded_as_its_actions_replay(tmp_path):
    mode = Playing(ENV, PARAMS, 0, tmp_path / "me.npz")
    press(mode, "space space space space c up return z right d return z z z w left n space")
    mode.close()
    assert mode.saved == [tmp_path / "me.npz", tmp_path / "me-2.npz"]
    played = Recording.load(mode.saved[0])
    expected = record([*ACTIONS[:5], Action.NOOP, *ACTIONS[6:]])
    for field in ("actions", "rewards", "scores", "unlock_steps", "goal_step"):
        assert np.array_equal(getattr(played, field), getattr(expected, field))


class Counting:
    """Mines twice, by its memory, and then waits."""

    def initial_carry(self):
        return jnp.int32(0)

    def __call__(self, key, obs, mask, carry):
        return jnp.where((carry < 2) & mask[Action.MINE], Action.MINE, Action.NOOP), carry + 1


def test_a_policy_plays_to_the_end_and_starts_afresh():
    mode = Watching(ENV, PARAMS, 0, None, Counting())
    for _ in range(200):
        mode.advance()
    assert (mode.over, len(mode.game), mode.scene.score) == (True, 150, 2)
    press(mode, "space n right")
    assert (mode.running, len(mode.game), mode.scene.action) == (False, 1, Action.MINE)


def test_stepping_through_a_recording(monkeypatch):
    monkeypatch.setattr("factoriax.tools.play.modes._PAGE", 4)
    mode, seen = Replaying(record(), None), []
    for key in ("left", "right", "up", "up", "left", "down", "end", "home"):
        press(mode, key)
        seen.append(int(mode.scene.state.timestep))
    assert seen == [0, 1, 11, 13, 12, 2, 13, 0]
