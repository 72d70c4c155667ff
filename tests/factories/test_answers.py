"""Answers as people and language models write and save them."""

import json
import re

import numpy as np
import pytest

from factoriax.errors import InputError
from factoriax.factories import FACTORY_LEVELS, frozen_tasks
from factoriax.game.factories.words.answers import answers_in, read_answer
from factoriax.game.factories.words.reading import read_blueprint
from factoriax.game.factories.words.text import describe_task, write_blueprint

TASK = frozen_tasks("factory_smelt").at(0)
ANSWER = write_blueprint(TASK.solution)
ROWS = [[*line.split(), ""][:4] for line in ANSWER.splitlines()]
WATER = "{1} {0}".format(*np.argwhere(TASK.ground == 3)[0])
FREE = "{1} {0}".format(*np.argwhere((TASK.solution == 0) & (TASK.ground == 2))[0])
BELT = next(f"{x} {y}" for kind, x, y, _ in ROWS if kind == "belt")
DRAFT = re.sub(r"(belt \d+ \d+) \w+", r"\1 up", ANSWER) + f"belt {FREE} left\n"
AFTER = len(ROWS) + 1  # the line that follows the answer
COMPASS = {"left": "west", "right": "east", "up": "north", "down": "south", "": ""}
ARROWS = {"left": "←", "right": "→", "up": "↑", "down": "↓", "": ""}


def each(form, ways=None, end="\n"):
    return "".join(
        form.format(n=n, k=kind, x=x, y=y, d=ways[way] if ways else way, f=way and f"facing {way}")
        + end
        for n, (kind, x, y, way) in enumerate(ROWS, 1)
    )


def fenced(text):
    return f"```text\n{text}```\n"


HALVES = ["".join(ANSWER.splitlines(True)[part]) for part in np.s_[:4, 4:]]
FORMS = {
    "upper case": ANSWER.upper(),
    "comments": f"# mine\n# belt {FREE} up\n" + each("{k} {x} {y} {d}  // not the belt at 0 0"),
    "full names and the sink": ANSWER.replace("belt", "conveyor_belt")
    + "sink {} {}".format(*TASK.sink),
    "bullets": each("• **{k}** ({x}, {y})\t{d}"),
    "numbers": each("{n}. {k} {x} {y} {d}."),
    "steps": each("Step {n}: `{k} {x} {y} {d}`"),
    "remarks": each("- {k} {x} {y} {d} - so that it does not hit the water at (9, 9)"),
    "one line": "Answer: " + each("{k} {x} {y} {d}", end=", "),
    "tile first": each("({x}, {y}): {k}, {d}"),
    "tile first on one line": each("({x}, {y}) {k} {d}", end="; "),
    "labels": each("{k} y={y} x={x} direction={d}"),
    "arrows": each("{k} ({x},{y}) {d}", ARROWS),
    "compass": each("{k} at {x},{y} -> {d}", COMPASS),
    "csv": "kind,x,y,facing\n" + each("{k},{x},{y},{d}"),
    "table": "| # | Machine | X | Y | Facing |\n|---|---|---|---|---|\n"
    + each("| {n} | {k} | {x} | {y} | {d} |"),
    "table by rows": "| Row | Column | Kind | Facing |\n|:-|:-|:-|:-|\n"
    + each("| {y} | {x} | {k} | {d} |"),
    "json": fenced(
        json.dumps([{"kind": k, "x": x, "y": y, "facing": d} for k, x, y, d in ROWS], indent=1)
        + "\n"
    ),
    "sorted json": json.dumps([{"facing": d, "kind": k, "x": x, "y": y} for k, x, y, d in ROWS]),
    "yaml": each("- kind: {k}\n  y: {y}\n  x: {x}\n  facing: {d}"),
    "semicolons": each("{k};{x}.0;{y}.0;{d}"),
    "a label on the first line": f"Here is my answer: {ANSWER}",
    "a route": f"{ANSWER}The ore goes from ({BELT}) up, and round the water at ({WATER}) left.",
    "json string": json.dumps({"answer": ANSWER}),
    "sentences": each("Then place a {k} at ({x}, {y}), {f}.", end=" "),
    "one sentence": "I put " + each("a {k} on ({x}, {y}) {f}", end=" and ") + "that is all.",
    "sections": f"### Coal\n{HALVES[0]}\n### The final stretch\n{fenced('')}{HALVES[1]}",
    "two fences": f"First:\n{fenced(HALVES[0])}Then:\n{fenced(HALVES[1])}",
    "prose": f"The ore is at (3, 4). I tried a belt at ({FREE}) facing up.\n{fenced(ANSWER)}"
    f"The belt at ({BELT}) is the key. A miner at ({FREE}) facing up would dig nothing.",
    "an account": f"{ANSWER}\nHow the final design works:\n" + each("- {k} {x} {y} {d}: needed"),
    "thoughts": f"<think>\n{fenced(DRAFT)}Final answer?\n</think>\n{ANSWER}",
    "thoughts with no opening tag": f"{DRAFT}</think>{ANSWER}",
    "a draft": f"Draft:\n{fenced(DRAFT)}blet 1 1 up\n**Final answer:**\n{ANSWER}",
    "a second try": f"{fenced(DRAFT)}Wait, those belts are wrong.\n{fenced(ANSWER)}",
    "answer tags": f"{DRAFT}<answer>\n{ANSWER}</answer>",
    "said twice": f"{ANSWER}\nThat is:\n{ANSWER}",
    "struck out": f"~~belt {FREE} up~~\n{ANSWER}",
    "under its task": describe_task("factory_smelt", TASK, "A task") + ANSWER,
}


@pytest.mark.parametrize("form", FORMS)
def test_an_answer_may_be_written_in_the_usual_ways(form):
    np.testing.assert_array_equal(read_blueprint(FORMS[form], TASK), TASK.solution)


def test_belts_may_share_a_sentence_or_be_named_by_their_facing():
    task = frozen_tasks("factory_haul").at(0)
    said = "An up-facing miner at (3, 4) and a down-facing belt at (6, 3). "
    said += "Belts at (3, 3), (4, 3) and (5, 3) facing right."
    plain = "miner 3 4 up\nbelt 6 3 down\nbelt 3 3 right\nbelt 4 3 right\nbelt 5 3 right"
    np.testing.assert_array_equal(read_blueprint(said, task), read_blueprint(plain, task))


@pytest.mark.parametrize("level", FACTORY_LEVELS)
def test_each_solution_reads_back(level):
    for task in map(frozen_tasks(level).at, range(0, 20, 5)):
        read = read_blueprint(write_blueprint(task.solution), task)
        np.testing.assert_array_equal(read, task.solution)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_an_answer_may_be_saved_as_windows_does(tmp_path, encoding):
    text = "Voilà, my “answer”:\n" + each("•\xa0{k}\xa0{x} {y} \N{EN DASH} {d}")
    (path := tmp_path / "answer.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    np.testing.assert_array_equal(read_answer(path, TASK), TASK.solution)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("belt 1 1", "line 1: The belt needs a facing"),
        ("\nblet 1 1 up", "line 2: Unknown machine 'blet'. Did you mean 'belt'"),
        (ANSWER + "furnce 1 1", f"line {AFTER}: Unknown machine 'furnce'"),
        *(
            (ANSWER + line, f"line {AFTER}: Write KIND X Y FACING")
            for line in (
                "belt -1 1 up",
                "belt 1.5 1 up",
                "belt 1 up",
                "belt 1 1 1 up",
                "belt one one up",
                "belt,#N/A,1,up",
                f"belt {FREE} up or left",
                "(1, 1) up",
                "Then run belts from (1, 1) to (1, 4), facing down.",
            )
        ),
        ("belts (1, 1)-(1, 4) down", "line 1: "),
        ("belt (1, 1) → (1, 2)", "line 1: "),
        ("belt 10 1 up", "line 1: (10, 1) is off the map"),
        (ANSWER + ANSWER, f"line {AFTER}: Line 1 has a machine"),
        (f"{fenced(ANSWER)}Or else:\n{fenced(DRAFT)}", "already. If there are drafts"),
        (f"belt {FREE} up\n{ANSWER}Or:\n{ANSWER}", "line 1: The list from line"),
        (f"{ANSWER}Also add a belt at ({FREE}) facing up.", f"line {AFTER}: This machine is not"),
        (f"{ANSWER}Corrected version:\nbelt {BELT} up\nbelt {BELT} down", "has a machine at"),
        (f"Put a miner at ({FREE}) facing up, if you like.", "line 1: It is not clear"),
        (f"<think>{ANSWER}", "lists no machine"),
        (describe_task("factory_smelt", TASK, "A task"), "lists no machine"),
        (f"\nbelt {WATER} up", "line 2: Nothing can stand on the water"),
        ("furnace {} {}".format(*TASK.sink), "line 1: The sink must stay"),
        (f"pallet {FREE}", "no kind that a kit holds"),
        (re.sub(r"belt( \d+ \d+) \w+", r"assembler\1", ANSWER), "x assembler, and the kit has"),
        ("#" * 100_001, "limit is 100,000"),
    ],
    ids=lambda value: value[-20:],
)
def test_an_ambiguous_or_illegal_answer_is_refused_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "answer.txt").write_text(text, "utf-8")
    with pytest.raises(InputError, match=re.escape(cause)):
        read_answer(path, TASK)


def test_stray_files_in_a_folder_are_skipped(tmp_path):
    answers = {0: "0.txt", 1: "001.md", 2: "Task_2.TXT", 3: "3.txt.txt", 4: "factory_haul-4"}
    strays = ["0.png", "0.txt.bak", "0.txt~", "2024.log", "README.md", "Thumbs.db", "run2.py"]
    for name in (*answers.values(), *strays, ".DS_Store"):
        (tmp_path / name).touch()
    (tmp_path / "5").mkdir()
    found, skipped = answers_in(tmp_path, "factory_haul", 256)
    assert {number: path.name for number, path in found.items()} == answers
    assert {path.name for path in skipped} == {*strays, "5"}


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["0.txt", "0.md"], "the same task"), (["1.txt", "256.txt"], "not from 1"), (["a"], "0.txt")],
)
def test_an_ambiguous_folder_is_refused(tmp_path, names, cause):
    for name in names:
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=cause):
        answers_in(tmp_path, "factory_haul", 256)


@pytest.mark.parametrize("unit", ["- a:", "\u0301\u0316"])
def test_a_line_that_repeats_itself_is_read_in_one_pass(unit):
    """Work in the square of this length would take many minutes."""
    found = read_blueprint(f"{unit * 250_000}\n\n{ANSWER}", TASK)
    np.testing.assert_array_equal(found, TASK.solution)
