import json
import re

import numpy as np
import pytest

from factoriax.errors import InputError
from factoriax.factories import frozen_tasks
from factoriax.game.factories.level_file import as_level_file
from factoriax.game.factories.words.answers import read_answer
from factoriax.game.factories.words.text import write_blueprint
from factoriax.tools.cli import main

TASK = frozen_tasks("factory_smelt").at(0)
ANSWER = write_blueprint(TASK.solution)


def run(capsys, *arguments):
    main([str(argument) for argument in arguments])
    return capsys.readouterr().out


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
    (tmp_path / "README.md").write_text("Our answers.", "utf-8")
    level = "--level", "factory_smelt"
    assert "Score 1," in run(capsys, "score", tmp_path / "0.txt", *level, "--task", 0)
    found = json.loads(run(capsys, "score", tmp_path, *level, "--json"))
    assert found["success_rate"] == 1 / 256 and "line 1" in found["refused"][0]
    assert found["skipped"] == ["README.md"]
    with pytest.raises(SystemExit):
        main(["task", "factory_smelt", "--out", str(tmp_path)])
    assert (tmp_path / "0.txt").read_text("utf-8") == ANSWER


@pytest.mark.parametrize("kind", ["miner", "belt", "arm"])
def test_feedback_starts_where_the_line_breaks(tmp_path, capsys, kind):
    """Whichever machine is missing, the first fault is beside it. A stray belt comes last."""
    lines = ANSWER.splitlines()
    missing = [line for line in lines if line.startswith(kind)][-1]
    (y, x), *_ = np.argwhere((TASK.solution == 0) & (TASK.ground == 2))
    text = "\n".join([*(line for line in lines if line != missing), f"belt {x} {y} up"])
    (path := tmp_path / "answer.txt").write_text(text, "utf-8")
    found = run(capsys, "score", path, "--level", "factory_smelt", "--task", 0, "--json")
    first, *_, last = json.loads(found)["faults"]
    assert np.abs(np.int32(missing.split()[1:3]) - (first["x"], first["y"])).sum() == 1
    assert (last["x"], last["y"]) == (x, y)


def test_a_level_file_is_an_answer_to_its_own_task_only(tmp_path):
    task, other = map(frozen_tasks("factory_repair").at, (2, 6))
    (path := tmp_path / "design.yaml").write_text(as_level_file(task, "mine"), "utf-8")
    np.testing.assert_array_equal(read_answer(path, task), task.start)
    with pytest.raises(InputError, match="The task has"):
        read_answer(path, other)
