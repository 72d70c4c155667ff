import jax
import numpy as np
import pytest

from factoriax.engine import BlockType, Direction, ItemType, Machine
from factoriax.tools.editor.draft import Tile
from factoriax.tools.editor.goals import Goal
from factoriax.tools.editor.screen import describe

STOCKED = """version: 1
map: |
  P.2
  ~.@
legend:
  P: {block: tin, ore: 7, machine: pallet, buffer: {wire: 9}}
  2: {player: true, facing: up, inventory: {miner: 1}}
goal: {holds: wire}
"""


def test_a_fast_drag_leaves_no_gap_and_is_undone_as_one(edit):
    user = edit(size=(6, 6))
    blank = user.editor.draft
    user.paint("conveyor_belt", (0, 0), (5, 1))
    belts = user.editor.draft
    at, length = (0, 0), 1
    while at != (5, 1):
        dx, dy = {Direction.RIGHT: (1, 0), Direction.DOWN: (0, 1)}[belts.at(at).facing]
        at, length = (at[0] + dx, at[1] + dy), length + 1
        assert belts.at(at).machine == Machine.CONVEYOR_BELT
    assert length == 7
    user.keys("ctrl+z ctrl+z")
    assert user.editor.draft == blank
    user.keys("ctrl+shift+z")
    assert user.editor.draft == belts
    user.click("ctrl+z")
    user.paint("coal", (0, 0))
    user.keys("ctrl+y")
    assert user.editor.draft.at((0, 0)) == Tile(BlockType.COAL, 1000)


def test_turning_moving_and_new_ground_keep_contents(edit):
    user = edit(STOCKED)
    user.hover((0, 0))
    user.keys("r")
    user.paint("coal", (0, 0))
    user.paint("player", (0, 1))
    user.saved()
    draft = edit().editor.draft
    assert describe(draft.at((0, 0))) == "coal, 1,000 ore; pallet facing left; buffer: 9 wire"
    assert describe(draft.at((0, 1))) == "dirt; player facing up; its own inventory: 1 miner"
    assert list(draft.players()) == [(0, 1), (2, 1)]


def test_erasing_takes_one_layer_and_painting_spares_players(edit):
    user = edit(STOCKED)
    user.paint(None, (0, 0), (1, 0), (0, 0))
    assert user.editor.draft.at((0, 0)) == Tile(BlockType.TIN, 7)
    user.paint("erase", (0, 0))
    assert user.editor.draft.at((0, 0)) == Tile()
    user.paint("player", (1, 1), shift=True)
    user.keys("r")  # on the new player
    for tool in ("water", "arm"):
        user.paint(tool, (0, 0), (2, 1), shift=True)
    assert list(user.editor.draft.players()) == [(2, 0), (1, 1), (2, 1)]
    assert user.editor.draft.at((0, 1)) == Tile(machine=Machine.ARM, facing=Direction.RIGHT)
    assert "facing: left" in user.saved()


def test_forms_refuse_what_the_game_would(edit):
    user = edit(STOCKED)
    user.keys("m 0 return")
    assert user.editor.dialog is not None
    user.keys("4 tab 9 9 9 return")
    assert user.editor.draft.size == (3, 2)
    user.keys("backspace backspace return")
    assert (user.editor.draft.size, user.editor.view.shown) == ((4, 9), (4, 9))
    user.keys("g")
    user.click("kind:placed")
    assert "item:wire" not in user.window.shown.buttons
    user.keys("return i 5 escape")
    assert (user.editor.draft.goal, user.editor.draft.inventory) == (
        Goal("placed", ItemType.MINER),
        (),
    )


def test_the_largest_map_can_be_painted_in_its_far_corner(edit):
    user = edit(size=(256, 256))
    user.hover((200, 100))
    user.wheel(6)
    assert user.editor.view.scale >= 20 and user.editor.spot == (200, 100)
    user.keys("right down " * 60)
    user.paint("water", (255, 255))
    assert "." * 255 + "~\n\n" in user.saved()


def test_drawing_and_saving_put_nothing_on_a_device(edit):
    with jax.transfer_guard("disallow_explicit"):
        with pytest.raises(jax.errors.JaxRuntimeError):
            jax.numpy.add(np.ones(1), 1)
        user = edit(size=(5, 4))
        user.draw_a_mine()
        assert "miner" in user.saved()
