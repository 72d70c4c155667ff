import json
import re

import numpy as np
import pytest
from PIL import Image

from factoriax.cli import main
from factoriax.errors import InputError
from factoriax.factories import frozen_tasks
from factoriax.factories.answers import read_answer
from factoriax.factories.level_file import as_level_file
from factoriax.factories.text import write_blueprint

TASK = frozen_tasks("factory_smelt").at(0)
ANSWER = write_blueprint(TASK.solution)
(WATER_Y, WATER_X), *_ = np.argwhere(TASK.ground == 3)
LEGEND = """
version: 1
goal: {holds: coal}
legend:
  i: {block: iron, machine: miner, facing: right}
  c: {block: coal, machine: miner, facing: right}
  C: {block: coal, machine: miner, facing: down}
  d: {block: coal, ore: 9, machine: miner, facing: right}
  ">": {machine: conveyor_belt, facing: right}
  v: {machine: conveyor_belt, facing: down}
  a: {machine: arm, facing: right}
  F: furnace
  H: {machine: furnace, in0: {coal: 1000}, in1: {iron_ore: 1000}}
  P: pallet
  Q: {machine: pallet, buffer: {iron_plate: 256}}
"""


def run(capsys, *arguments):
    main([str(argument) for argument in arguments])
    return capsys.readouterr().out


def scored(tmp_path, capsys, rows, *more, settings="keep_surplus: false"):
    drawn = "".join(f"  {row:.<8}\n" for row in [*rows, *[""] * (2 - len(rows)), "@"])
    (path := tmp_path / "line.yaml").write_text(f"{LEGEND}{settings}\nmap: |\n{drawn}", "utf-8")
    return json.loads(run(capsys, "score", path, "--item", "iron_plate", "--json", *more))


@pytest.mark.parametrize(
    ("rows", "rate", "fault"),
    [
        (["..c>v", "i>>>FaP"], 1 / 3, None),
        (["..c>v", "i>>>F>P"], 0, "furnace blocked its iron plate needs an arm"),
        (["....C", "i>>>FaP"], 0, "pallet jammed it holds coal"),
        (["..d>v", "i>>>FaP"], 0, "miner starved its ore ran out"),
        (["..c>v", ">>>>HaQ"], 0, "furnace starved it gets only coal"),
    ],
)
def test_any_map_gets_its_rate_and_its_faults(tmp_path, capsys, rows, rate, fault):
    found = scored(tmp_path, capsys, rows)
    said = [f"{one['machine']} {one['trouble']} {one['cause']}" for one in found["faults"]]
    assert found["rate"] == pytest.approx(rate)
    assert any(line.startswith(fault) for line in said) if fault else said == []


def test_the_jam_of_keep_surplus_is_named_and_drawn(tmp_path, capsys):
    rows, picture = ["..c>v", "i>>>FaP"], tmp_path / "faults.png"
    recipe = "recipes: [{output: iron_plate, inputs: {iron_ore: 1, coal: 3}, machine: furnace}]"
    found = scored(tmp_path, capsys, rows, "--picture", picture, settings=recipe)
    assert found["rate"] == 0 and "keep_surplus" in found["faults"][0]["cause"]
    assert (np.array(Image.open(picture))[:, :300] == (170, 40, 200)).all(axis=-1).any()


def test_a_task_in_words_has_its_map_and_its_kit_and_hides_its_solution(capsys):
    text = run(capsys, "task", "factory_repair", 1)
    task = frozen_tasks("factory_repair").at(1)
    rows = re.findall(r"^[ \d]\d((?:  \S){10})$", text, re.MULTILINE)
    np.testing.assert_array_equal(
        [[c == "~" for c in r.split()] for r in rows], task.ground[:10, :10] == 3
    )
    assert text.endswith(write_blueprint(task.start)) and write_blueprint(task.solution) not in text


def test_answers_are_marked_singly_and_as_a_folder(tmp_path, capsys):
    (tmp_path / "0.txt").write_text(ANSWER, "utf-8")
    (tmp_path / "1.txt").write_text("belt 0 0 sideways", "utf-8")
    level = "--level", "factory_smelt"
    assert "Score 1," in run(capsys, "score", tmp_path / "0.txt", *level, "--task", 0)
    found = json.loads(run(capsys, "score", tmp_path, *level, "--json"))
    assert found["success_rate"] == 1 / 256 and "line 1" in found["refused"][0]
    with pytest.raises(SystemExit):
        main(["task", "factory_smelt", "--out", str(tmp_path)])
    assert (tmp_path / "0.txt").read_text("utf-8") == ANSWER


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ANSWER.replace("\n", "\r\n").upper(),
        f"# mine\n```text\n{ANSWER.replace('belt', 'conveyor_belt')}```\n",
        re.sub(r"(\w+) (\d+) (\d+)", r"- \1 (\2, \3)\t", ANSWER) + "sink {} {}".format(*TASK.sink),
    ],
)
def test_an_answer_may_be_typed_in_the_usual_ways(tmp_path, text):
    (path := tmp_path / "answer.txt").write_bytes(text.encode())
    np.testing.assert_array_equal(read_answer(path, TASK), TASK.solution)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("belt 1 1", "line 1: The belt needs a facing"),
        ("\nblet 1 1 up", "line 2: Unknown machine 'blet'. Did you mean 'belt'"),
        ("belt -1 1 up", "Write KIND X Y FACING"),
        ("belt 10 1 up", "off the map"),
        (ANSWER + ANSWER, "Line 1 has a machine"),
        (f"belt {WATER_X} {WATER_Y} up", "water"),
        ("furnace {} {}".format(*TASK.sink), "sink must stay"),
        ("pallet {} {}".format(*TASK.player), "no kind that a kit holds"),
        (re.sub(r"belt( \d+ \d+) \w+", r"assembler\1", ANSWER), "x assembler, and the kit has"),
        ("#" * 100_001, "limit is 100,000"),
    ],
    ids=lambda value: value[:20],
)
def test_an_answer_that_breaks_a_rule_is_refused_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "answer.txt").write_text(text, "utf-8")
    with pytest.raises(InputError, match=re.escape(cause)):
        read_answer(path, TASK)


def test_a_level_file_is_an_answer_to_its_own_task_only(tmp_path):
    task, other = map(frozen_tasks("factory_repair").at, (2, 6))
    (path := tmp_path / "design.yaml").write_text(as_level_file(task, "mine"), "utf-8")
    np.testing.assert_array_equal(read_answer(path, task), task.start)
    with pytest.raises(InputError, match="The task has"):
        read_answer(path, other)
