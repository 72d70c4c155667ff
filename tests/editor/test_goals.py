"""Every kind of goal, and the parts of version 2 that the editor keeps without showing them."""

from pathlib import Path

import pytest

from factoriax.game.levels.files.yaml_goals import COUNTS
from factoriax.levels.files import load_level
from factoriax.tools.editor.goals import KINDS

SCATTERED = (Path(__file__).parents[1] / "data/level_v2.yaml").read_text("utf-8")
LEVEL = "version: 1  # old\nmap: |\n  C@\nlegend: {C: coal}\ngoal: {holds: coal}\n"


@pytest.mark.parametrize("kind", COUNTS)
def test_the_goal_that_is_shown_is_the_one_that_the_game_reads(edit, kind):
    user = edit(LEVEL)
    user.keys("g")
    user.click(f"kind:{kind}")
    user.keys("4 return")
    version = 2 if kind in ("produced", "rate") else 1
    assert user.saved().startswith(f"version: {version}  # old\n")
    goal = user.editor.draft.goal
    assert (goal.kind, goal.item, goal.amount) == (kind, KINDS[kind][0], 4)
    assert load_level(user.document.path).summary == goal.sentence


def test_a_rate_has_ticks_and_needs_its_ore(edit):
    user = edit(LEVEL)
    user.keys("g")
    user.click("kind:rate")
    user.keys("tab 5 0 return")
    assert "goal: {rate: coal, count: 1, ticks: 50}" in user.saved()
    user = edit()
    user.keys("g tab 9 return")
    assert "goal: {rate: coal, count: 1, ticks: 9}" in user.saved()
    user.paint("dirt", (0, 0))
    user.keys("ctrl+s")
    assert user.editor.dialog.text[0].startswith("No recipes lead from the map's ores to coal")


def test_scatter_and_a_goal_of_several_parts_stay_until_a_goal_is_set(edit):
    user = edit(SCATTERED)
    assert list(user.editor.draft.players()) == []
    user.paint("water", (6, 3))
    user.keys("g escape")
    painted = SCATTERED.replace(".....~.", ".....~~")
    assert user.saved() == painted
    user.keys("g 2 return")
    head, tail = painted[: painted.index("goal:")], painted[painted.index("\nachievements:") :]
    assert user.saved() == head + "goal: {holds: iron_ore, count: 2}\n" + tail
    user.keys("ctrl+z")
    assert user.saved() == painted


def test_a_map_with_no_room_for_its_scatter_is_not_saved(edit):
    user = edit(SCATTERED)
    user.paint("water", (0, 1), (6, 3), shift=True)
    user.keys("ctrl+s")
    assert user.editor.dialog.title == "The level was not saved"
    assert user.document.path.read_text("utf-8") == SCATTERED
