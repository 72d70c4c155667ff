"""Opening, saving and closing lose nothing."""

import json
import os
import sys

import pytest

from factoriax.levels.files import load_level
from factoriax.tools.cli import main
from tests import traces
from tests.levels.test_files import start_of

LEVEL = "version: 1\nmap: |\n  .@\ngoal: {holds: wire}\n"
SMELTER = (traces.FOLDER / "levels/smelter.json").read_text("utf-8")


def test_the_command_starts_a_new_level(unseen, tmp_path, monkeypatch):
    import pygame

    from factoriax.tools.editor.window import Window
    from tests.editor.user import key_event

    keys, pump = iter(["t", "7", "return", "ctrl+q", "s"]), Window.pump

    def pump_a_key(window):
        pygame.event.post(key_event(next(keys)))
        pump(window)

    monkeypatch.setattr(Window, "pump", pump_a_key)
    main(["edit", str(tmp_path / "new.yaml"), "--size", "3x2"])
    assert "steps: 7\n\nmap: |\n  ...\n  .@.\n" in (tmp_path / "new.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("new.yaml --size 3", "such as 16x12"),
        ("new.yaml --size 0x300", "from 1x1 to 256x256"),
        ("new.json", "ends in .yaml"),
        ("absent/new.yaml", "Cannot write"),
        ("bad.yaml --size 3x3", "is for a new level"),
        ("bad.yaml", "'X' is not in the legend"),
        ("new.yaml", "[play]"),
    ],
)
def test_bad_input(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "pygame", None)
    (tmp_path / "bad.yaml").write_text(LEVEL.replace(".@", "X@"))
    with pytest.raises(SystemExit, match="2"):
        main(["edit", *arguments.split()])
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["bad.yaml"]


def test_closing_asks_only_about_unsaved_changes(edit):
    user = edit(LEVEL)
    user.paint("water", (0, 0))
    user.close()
    user.close()
    user.keys("return escape")
    assert not user.editor.closed and user.editor.dialog is None
    user.close()
    user.click("d")
    assert user.editor.closed and user.document.path.read_text() == LEVEL
    user = edit()
    user.paint("water", (0, 0))
    user.keys("ctrl+z ctrl+q")
    assert user.editor.closed


def test_an_interrupt_asks_and_a_second_one_ends_it(edit, monkeypatch):
    user = edit(LEVEL)
    user.paint("water", (0, 0))

    def interrupted():
        raise KeyboardInterrupt

    monkeypatch.setattr(user.window, "pump", interrupted)
    with pytest.raises(KeyboardInterrupt):
        user.window.run()
    assert user.editor.dialog.title == "Save before closing?"


def test_undoing_after_a_save_gives_the_first_text_back(edit):
    user = edit(LEVEL)
    user.paint("furnace", (0, 0))
    assert "furnace" in user.saved()
    user.keys("ctrl+z")
    assert user.saved() == LEVEL


def test_a_level_that_the_reader_refuses_stays_open_and_unsaved(edit):
    user = edit(LEVEL)
    user.paint(None, (1, 0))
    for keys in ("p", "escape ctrl+q s"):
        user.keys(keys)
        assert user.editor.dialog.text[0].startswith("The map has no player")
    assert not user.editor.closed and user.document.path.read_text() == LEVEL


def test_a_full_disk_leaves_the_old_file_and_the_changes(edit, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    user = edit(LEVEL)
    user.paint("water", (0, 0))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        user.keys("ctrl+s")
    assert "No space" in user.editor.dialog.text[0]
    assert [path.read_text() for path in tmp_path.iterdir()] == [LEVEL]
    user.keys("escape")
    assert "~@" in user.saved()


def test_a_link_and_the_files_mode_survive(edit, tmp_path):
    (real := tmp_path / "real.yaml").write_text(LEVEL)
    real.chmod(0o640)
    (tmp_path / "level.yaml").symlink_to(real)
    user = edit()
    user.paint("water", (0, 0))
    assert user.saved() == real.read_text() != LEVEL
    assert real.stat().st_mode & 0o777 == 0o640


def test_a_file_that_changed_meanwhile_is_not_overwritten_unasked(edit):
    user = edit(LEVEL)
    user.document.path.write_text(LEVEL + "# mine")
    user.keys("ctrl+s escape")
    assert user.document.path.read_text() == LEVEL + "# mine"
    user.keys("ctrl+s o")
    assert user.document.path.read_text() == LEVEL


def test_json_is_saved_beside_itself_as_the_same_level(edit, tmp_path):
    (tmp_path / "old.yaml").write_text("mine")
    user = edit(SMELTER, "old.json")
    assert "automated_mining" in "".join(user.editor.dialog.text)
    user.keys("return ctrl+s k")
    assert (tmp_path / "old.yaml").read_text() == "mine"
    assert (tmp_path / "old.json").read_text() == SMELTER
    old, new = load_level(tmp_path / "old.json"), load_level(tmp_path / "old-2.yaml")
    traces.assert_same_arrays(start_of(new), traces.load("levels/smelter"))
    assert (new.name, new.params, new.radius) == (old.name, old.params, old.radius)
    kept, had = ({(a.id, a.hint, a.weight) for a in level.achievements} for level in (new, old))
    assert kept < had
    assert all(name in "".join(user.document.notes) for name, _, _ in had - kept)


def test_what_yaml_cannot_say_of_a_json_map_is_named(edit):
    fields = {
        "name": 'a: "b" # ü',
        "map_width": 4,
        "map_height": 1,
        "block_map": [[2, 1, 2, 2]],
        "machine_types": [[0, 0, 2, 0]],
        "player_positions": [[3, 0], [0, 0]],
        "player_inventories": {"1": [[1, 5]]},
    }
    user = edit(json.dumps(fields), "odd.json")
    notes = "".join(user.editor.dialog.text)
    assert all(part in notes for part in ("water: (1, 0)", "down: (2, 0)", "(0, 0) acts"))
    user.keys("escape")
    assert "  0~P@\n" in (text := user.saved()) and "inventory: {coal: 5}" in text
    assert load_level(user.document.path).name == fields["name"]
