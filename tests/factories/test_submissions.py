import gzip
import json
import runpy
from pathlib import Path

import pytest

from factoriax.errors import InputError
from factoriax.factories import Submission, frozen_tasks, mark, statement, write_blueprint
from factoriax.game.factories.entries import submissions
from factoriax.game.factories.entries.leaderboard import leaderboard
from factoriax.tools.cli import main

ROOT = Path(__file__).parents[2]
SUBMISSIONS, SAMPLE = ROOT / "results" / "submissions", ROOT / "tests/data/submission_v1.json"
LEVEL = "factory_smelt"
ANSWERS = [write_blueprint(solution) for solution in frozen_tasks(LEVEL).solution[:2]]


def scored(capsys, *arguments):
    main(["score", *map(str, arguments)])
    return capsys.readouterr().out


def test_the_stored_sample_is_marked_from_scratch(capsys):
    (entry,) = json.loads(scored(capsys, SAMPLE, "--json"))["submissions"]
    found = entry["levels"][LEVEL]
    assert (entry["sees"], entry["learned_from"], entry["evaluations"]) == ("text", "other", 5)
    assert found["scores"][:3] == [1, 0, 0] and found["success_rate"] == 1 / 256
    assert found["answered"] == 2 and found["refused"][0].startswith("factory_smelt 1: line 1")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_read_as_editors_save_it(tmp_path, encoding):
    (path := tmp_path / "mine.JSON").write_text(SAMPLE.read_text("utf-8"), encoding)
    assert Submission.load(path) == Submission.load(SAMPLE)


def test_a_folder_is_a_leaderboard_in_which_names_stay_text(tmp_path, capsys):
    track = {"sees": "raw", "learned_from": "nothing", "evaluations": 0}
    name = "a|b\n<img src=x> [c](d)"
    Submission(name=name, **track, answers={LEVEL: [*ANSWERS, *[""] * 254]}).save(
        tmp_path / "a.json.gz"
    )
    Submission.load(SAMPLE).save(tmp_path / "b.json")
    (tmp_path / "notes.txt").touch()
    lines = scored(capsys, tmp_path).splitlines()
    assert r"| a\|b \<img src=x\> \[c\](d) | raw | nothing | 0 | 0.8% |" in lines
    assert lines[-2:] == [
        "| Sample | text | other | 5 | 0.4% |",
        "Skipped, as no submissions: notes.txt.",
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"submission_version": 2}, "version 2; this release reads 1"),
        ({"score": 1}, "Unknown key 'score'"),
        ({"sees": "pixels"}, "raw, features, text"),
        ({"evaluations": -1}, "at least 0"),
        ({"answers": {}}, "names no level"),
        ({"answers": {"smelt": []}}, "Unknown factory level"),
        ({"answers": {LEVEL: [""]}}, "256 tasks, and 1 answers"),
        ({"answers": {LEVEL: [None] * 256}}, "must be text"),
    ],
)
def test_a_faulty_one_is_refused(tmp_path, change, cause):
    (path := tmp_path / "a.json").write_text(json.dumps(json.loads(SAMPLE.read_bytes()) | change))
    with pytest.raises(InputError, match=cause):
        Submission.load(path)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"not packed", "Not a gzipped file"),
        (gzip.compress(b"[]"), "no submission"),
        (gzip.compress(b'{"name": 1, "name": 2}'), "twice"),
        (gzip.compress(b" " * 2000), "limit"),
        (gzip.compress(b"{}")[:-9], "ended"),
    ],
    ids=range(5),
)
def test_what_is_none_is_refused_and_never_written_over(tmp_path, monkeypatch, data, cause):
    entry, path = Submission.load(SAMPLE), tmp_path / "a.json.gz"
    path.write_bytes(data)
    monkeypatch.setattr(submissions, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match=cause):
        Submission.load(path)
    with pytest.raises(InputError, match="is not a submission"):
        entry.save(path)
    assert path.read_bytes() == data


def test_a_statement_gives_the_counts_and_ticks_of_every_recipe():
    text = statement("factory_rocket", 4)
    assert "1 rocket = 6 hull + 4 rocket core, in assemblers: each makes one in 301 ticks" in text
    assert text.count("each makes one in") == 14 and "for 602 ticks" in text and "1204 more" in text


@pytest.mark.parametrize(("tries", "scores"), [(1, [0, 1, 0]), (5, [1, 1, 0])])
def test_a_language_model_enters_with_one_try_or_with_feedback(tmp_path, tries, scores):
    prompts, broken = [], ANSWERS[0].replace("miner", "belt", 1)

    def ask(prompt):
        prompts.append(prompt)
        if prompt.startswith(statement(LEVEL, 1)):
            return f"Here it is:\n```\n{ANSWERS[1]}```"
        return ["I give up.", broken, ANSWERS[0]][prompt.count("## Its marks")]

    example = runpy.run_path(str(ROOT / "examples" / "language_model.py"))
    example["enter"](ask, "scripted", LEVEL, tries, 2, tmp_path / "mine.json")
    entry = Submission.load(tmp_path / "mine.json")
    assert entry.marks()[LEVEL]["scores"][:3] == scores
    assert (entry.evaluations, len(prompts)) == ((0, 2) if tries == 1 else (5, 4))
    if tries == 5:
        assert "Refused: It lists no machine" in prompts[1]
        assert mark(LEVEL, 0, broken).feedback in prompts[2] and "nothing feeds it" in prompts[2]


@pytest.mark.slow
@pytest.mark.guard
def test_the_leaderboard_is_what_its_files_score_and_none_passes_a_bound(capsys):
    entries = json.loads(scored(capsys, SUBMISSIONS, "--json"))["submissions"]
    assert leaderboard(entries) in (ROOT / "docs" / "leaderboard.md").read_text("utf-8")
    assert not [line for e in entries for own in e["levels"].values() for line in own["refused"]]
    for level in ("factory_rate", "factory_rocket"):
        found = {e["name"]: e["levels"][level] for e in entries if level in e["levels"]}
        assert max(max(own["scores"]) for own in found.values()) <= 1
        assert found["Planner"]["score"] < found["Annealer"]["score"] / 2
