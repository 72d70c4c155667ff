"""`factoriax score --item`: the steady rate of any map, and its faults."""

import json

import numpy as np
import pytest
from PIL import Image

from factoriax.game.factories import steady
from factoriax.tools.cli import main

LEVEL = """
version: 1
goal: {holds: coal}
recipes:
  - {output: iron_plate, inputs: {iron_ore: 1, coal: 1}, ticks: 2, machine: furnace}
  - {output: tin_plate, inputs: {tin_ore: 4, coal: 1}, ticks: 2, machine: furnace}
  - {output: wafer, inputs: {silicon: 1, coal: 1}, ticks: 1500, machine: furnace}
  - {output: frame, inputs: {iron_plate: 1, coal: 1}, ticks: 6}
legend:
  i: {block: iron, machine: miner, facing: right}
  j: {block: iron, ore: 1, machine: miner, facing: right}
  t: {block: tin, machine: miner, facing: right}
  s: {block: silicon, machine: miner, facing: right}
  c: {block: coal, machine: miner, facing: right}
  C: {block: coal, machine: miner, facing: down}
  d: {block: coal, ore: 9, machine: miner, facing: right}
  m: {machine: miner, facing: right}
  ">": {machine: conveyor_belt, facing: right}
  "^": {machine: conveyor_belt, facing: up}
  v: {machine: conveyor_belt, facing: down}
  a: {machine: arm, facing: right}
  b: {machine: arm, facing: down}
  S: {machine: splitter, facing: right}
  X: {machine: crossing, facing: left}
  A: assembler
  F: furnace
  H: {machine: furnace, in0: {coal: 1000}, in1: {iron_ore: 1000}}
  J: {machine: furnace, in0: {coal: 1}, in1: {coal: 1}}
  P: pallet
  Q: {machine: pallet, buffer: {iron_plate: 256}}
  R: {machine: pallet, buffer: {wire: 1}}
"""


@pytest.fixture
def scored(tmp_path, capsys):
    def score(rows, item, *more, settings=""):
        width = max(8, *map(len, rows))
        drawn = "".join(f"  {row:.<{width}}\n" for row in [*rows, *[""] * (5 - len(rows)), "@"])
        (path := tmp_path / "line.yaml").write_text(f"{LEVEL}{settings}\nmap: |\n{drawn}", "utf-8")
        main(["score", str(path), "--item", item, "--json", *map(str, more)])
        found = json.loads(capsys.readouterr().out)
        said = [f"{one['machine']} {one['trouble']} {one['cause']}" for one in found["faults"]]
        return found | {"said": said}

    return score


SOUND = {
    "a furnace": (["..c>v", "i>>>FaP"], "iron plate", 1 / 3),
    "little ore": (["..d>v", "j>>>FaQ"], "iron plate", 1 / 3),
    "unequal inputs": (["..c>v", "t>>>FaP"], "tin plate", 1 / 4),
    "a slow recipe": (["..c>v", "s>>>FaP"], "wafer", 1 / 1501),
    "a slower second stage": (["c>vcv", "i>FaAaP"], "frame", 1 / 7),
    "a store of ore": (["..c>v", "i>PaFaP"], "iron plate", 1 / 3),
    "a store of the item": (["iPaP"], "iron ore", 1),
    "a store that is also drawn on": (["i>PaF"], "iron ore", 3),
    "a crossing": (["..C", "..v", "i>X>P", "..v", "..P"], "iron ore", 1),
    "another line": (["j>>P", "", "c>>P"], "iron ore", 1.5),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_line_has_its_rate(scored, name):
    rows, item, rate = SOUND[name]
    found = scored(rows, item)
    assert found["rate"] == pytest.approx(rate) and found["settled"]
    slowed = ["furnace starved it runs for only 50% of the time"] * (name == "unequal inputs")
    assert found["said"] == slowed


def test_the_rate_is_that_after_a_branch_has_filled_up(scored):
    """Until the idle assembler holds 1,000, the splitter gives it half of the plates."""
    found = scored(["c>v.>A", "i>FaS", "....>P"], "iron plate")
    assert found["rate"] == pytest.approx(1 / 3) and found["warm_up"] > 6000


def test_a_map_with_no_machines_delivers_nothing(scored):
    found = scored([""], "belt")
    assert (found["item"], found["rate"], found["faults"]) == ("conveyor_belt", 0, [])


def test_machines_that_touch_nothing_change_nothing(scored):
    alone, among = (scored(["j>>P", "", row], "iron ore") for row in ("", ">" * 70))
    assert alone["rate"] == 1.5
    assert all(alone[key] == among[key] for key in ("rate", "warm_up", "window"))


@pytest.mark.slow
def test_a_line_of_thousands_of_belts(scored):
    right, left = ">" * 99 + "v", "v" + "<" * 99
    rows = ["j" + right[1:], *[left, right] * 15, "." * 99 + "P"]
    found = scored(rows, "iron ore", settings='  "<": {machine: belt, facing: left}')
    assert found["rate"] == 1.5 and found["warm_up"] > 3000


@pytest.mark.parametrize(
    ("rows", "rate", "fault"),
    [
        (["..c>v", "i>>>F>P"], 0, "furnace blocked its iron plate needs an arm"),
        (["....C", "i>>>FaP"], 0, "miner blocked the furnace at (4, 1) takes its inputs only"),
        (["..c>v", ">>>>HaQ"], 0, "conveyor belt starved nothing feeds it"),
        (["..cv", "P", "i>>FaP"], 0, "conveyor belt blocked it gives to (3, 1)"),
        (["c>vcv", "m>FaAaP"], 0, "miner starved it is not on ore"),
        ([">", "c>v", "t>FaP"], 0, "miner blocked it digs tin ore"),
        (["..c>v", "i>>>JaP"], 1 / 3, "furnace jammed it starts with coal in both"),
        (["..c>v", "i>>>FaR"], 1 / 3, "pallet jammed it starts with wire"),
        (["c>v", "i>>aFaP"], 0, "conveyor belt jammed its"),
        ([".C", "i>>>FaP"], 0, "miner jammed its"),
    ],
)
def test_the_root_cause_comes_first(scored, rows, rate, fault):
    found = scored(rows, "iron_plate")
    assert found["rate"] == pytest.approx(rate)
    assert found["said"][0].startswith(fault), found["said"]


def test_two_inputs_on_one_belt_are_named_as_a_jam(scored):
    said = scored(["..C", "..b", "ia>>FaP"], "iron_plate")["said"]
    assert "furnace jammed it is full of iron ore, and its other input shares" in said[1]


def test_a_late_jam_of_the_references_rules_is_named_and_drawn(scored, tmp_path):
    """While it waits for a wafer, the coal fills one slot of the assembler and takes the other."""
    rows, picture = ["c>vcv", "s>FaAaP"], tmp_path / "faults.png"
    found = scored(rows, "wafer", "--picture", picture, settings="keep_surplus: false")
    assert found["said"][0] == "assembler jammed both of its input slots hold coal"
    assert (np.array(Image.open(picture))[:, :300] == (170, 40, 200)).all(axis=-1).any()


def test_a_line_that_does_not_settle_in_time_says_so(scored, monkeypatch, capsys):
    monkeypatch.setattr(steady, "MOST_TICKS", 1000)
    found = scored(*SOUND["a furnace"][:2])
    assert found["rate"] == pytest.approx(1 / 3) and not found["settled"]
    with pytest.raises(SystemExit):
        scored(*SOUND["a slow recipe"][:2])
    assert "too slow to measure" in capsys.readouterr().err
