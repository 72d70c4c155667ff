"""What saving does to the text of a file."""

import dataclasses
from pathlib import Path

import pytest

from factoriax.engine import BlockType, ItemType
from factoriax.errors import InputError
from factoriax.levels.files import load_level
from factoriax.tools.editor.document import Document
from factoriax.tools.editor.draft import Tile, stacks
from factoriax.tools.editor.goals import Goal

ROOT = Path(__file__).parents[2]
SAMPLES = sorted([*ROOT.glob("tests/data/level_v*.yaml"), *ROOT.glob("examples/levels/*.yaml")])
FORMS = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "no last break": lambda text: text.rstrip().encode(),
    "indented": lambda text: ("---\n  " + text.replace("\n", "\n  ") + "\n...\n").encode(),
}
HEAD = "version: 1\nmap: |\n  .@\n"
GOAL = "goal: {holds: wire}\n"
COAL, WIRE, ARM = ItemType.COAL, ItemType.WIRE, ItemType.ARM
TIN = Tile(BlockType.TIN, 5)


@pytest.fixture
def rewrite(tmp_path):
    def rewritten(data, tiles=None, size=None, inventory=None, **fields):
        path = tmp_path / "level.yaml"
        path.write_bytes(data)
        document = Document(path)
        draft = document.draft.resized(*size or document.draft.size).with_tiles(tiles or {})
        held = draft.inventory if inventory is None else stacks(inventory)
        document.change(dataclasses.replace(draft, inventory=held, **fields))
        document.save(path)
        return path.read_bytes()

    return rewritten


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_an_unchanged_file_is_saved_byte_for_byte(rewrite, sample, form):
    data = form(sample.read_text("utf-8"))
    assert rewrite(data) == data


BEFORE = """Version: 1  # first
MAP: |-  # the map
    ab#

    .@.
# about the legend
legend:
    a: iron  # twins
    b: iron
    "#": water
    u: arm  # unused
    # the end of the legend
inventory:
    Coal: 010  # fuel
    iron ore: 1
    tin-ore: 2  # spare
    wire: 3
goal:
    count: 2  # easy
    holds: wire
"""
AFTER = """Version: 1  # first
steps: 9
MAP: |-  # the map
    abT.

    .@..
    ....
# about the legend
legend:
    a: iron  # twins
    b: iron
    "#": water
    u: arm  # unused
    T: {block: tin, ore: 5}
    # the end of the legend
inventory:
    Coal: 010  # fuel
    # spare
    wire: 4
    arm: 1
goal:
    count: 7  # easy
    holds: wire
"""


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_only_what_was_edited_changes(rewrite, form):
    held, goal = {COAL: 10, WIRE: 4, ARM: 1}, Goal("holds", WIRE, 7)
    assert rewrite(form(BEFORE), {(2, 0): TIN}, (4, 3), held, goal=goal, steps=9) == form(AFTER)


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("inventory: {coal: 1, wire: 2,}", {WIRE: 2, ARM: 3}, "inventory: {wire: 2, arm: 3,}"),
        ("inventory: {coal: 1, wire: 2} # a", {COAL: 1}, "inventory: {coal: 1} # a"),
        ("inventory: {}", {COAL: 1, ARM: 2}, "inventory: {coal: 1, arm: 2}"),
        ("inventory: {coal: 1, # a\n wire: 2}", {WIRE: 2}, "# a\ninventory: {wire: 2}"),
        ("inventory: # a\n  coal: 1 # b\n  arm: 1 # c", {}, "# a\n# b\ninventory: {} # c"),
        ("inventory:\n  coal: 1", {ARM: 1}, "inventory:\n  arm: 1"),
        (
            "inventory: &kit {coal: 1}\nlegend: {2: {player: true, inventory: *kit}}",
            {COAL: 2},
            "inventory: &kit {coal: 2}\nlegend: {2: {player: true, inventory: {coal: 1}}}",
        ),
        (
            "legend: {P: {machine: pallet, buffer: &b {coal: 1}}}\ninventory: *b",
            {COAL: 2},
            "legend: {P: {machine: pallet, buffer: &b {coal: 1}}}\ninventory: {coal: 2}",
        ),
    ],
)
def test_inventories_in_any_style(rewrite, before, changes, after):
    text = rewrite(f"{HEAD}{before}\n{GOAL}".encode(), inventory=changes).decode()
    assert text == f"{HEAD}{after}\n{GOAL}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "legend:\n  T: {block: tin, ore: 5}\n"),
        ("legend: {}\n", "legend: {T: {block: tin, ore: 5}}\n"),
        (
            "legend: {T: &t tin, t: *t} # a\n",
            "legend: {T: &t tin, t: *t, 0: {block: tin, ore: 5}} # a\n",
        ),
        (
            "legend:\n  a: &a\n    block: tin\n  b: *a\n",
            "legend:\n  a: &a\n    block: tin\n  b: *a\n  T: {block: tin, ore: 5}\n",
        ),
    ],
)
def test_legends_in_any_style(rewrite, before, after):
    text = rewrite((HEAD + before + GOAL).encode(), {(0, 0): TIN}).decode()
    assert text.endswith(f"@\n{after}{GOAL}")


def test_a_new_goal_leaves_the_achievements_that_shared_its_values(rewrite, tmp_path):
    text = f"{HEAD}goal:\n  holds: &w wire # a\n  count: &n 3\n"
    text += "achievements: [{id: one, holds: *w, count: *n}]\n"
    assert b"# a\n" in rewrite(text.encode(), goal=Goal("mined", COAL, 2))
    level = load_level(tmp_path / "level.yaml")
    assert (level.summary, level.achievements[0].hint) == ("Mine 2 x coal.", "Hold 3 x wire.")


def test_a_redefined_dot_is_not_taken_for_dirt(rewrite):
    text = rewrite(f"{HEAD}legend:\n  .: water\n{GOAL}".encode(), size=(3, 1)).decode()
    assert "  .@D\n" in text and "  D: {block: dirt}\n" in text


def test_more_kinds_of_tile_than_there_are_letters(rewrite, tmp_path):
    tiles = {(x, 1): Tile(BlockType.TIN, x + 1) for x in range(100)}
    rewrite((HEAD + GOAL).encode(), tiles, (100, 2))
    assert Document(tmp_path / "level.yaml").draft.rows[1] == tuple(tiles.values())


def test_a_file_that_would_be_too_large_to_load_is_not_written(rewrite):
    text = HEAD + GOAL + "#" * 290_000
    with pytest.raises(InputError, match="The limit is 300,000"):
        rewrite(text.encode(), size=(128, 128))
