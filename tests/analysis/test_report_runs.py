import json

import pytest

from factoriax.errors import InputError
from factoriax.tools.report.groups import by_level, differing_keys
from factoriax.tools.report.reading import read_members
from tests.analysis.made_up_runs import validating, write_run


def groups_in(*paths):
    return by_level(read_members(paths))


def states(group):
    return [(member.seed, member.status) for member in group.members]


def test_runs_and_members_that_differ_only_by_seed_form_a_group(tmp_path):
    slow, fast = {"agent": {"lr": 0.1}}, {"agent.lr": 0.2}
    write_run(tmp_path / "deep/er/one", {7: 3}, slow | {"wandb": {"mode": "offline"}})
    own, logged = {1: fast, 2: fast}, validating([1, 8, 0])
    write_run(tmp_path / "grid", {0: 1, 1: 8, 2: None}, slow, own=own, logged=logged)
    write_run(tmp_path / "other", {0: 1}, {"level": {"name": "rocket"}})
    levels = groups_in(tmp_path, tmp_path / "grid")
    best, worst = levels["mining"]
    assert (best.number, best.label, worst.label) == (1, "ppo, lr=0.2", "ppo, lr=0.1")
    assert differing_keys([best, worst]) == ["agent.lr"]
    assert states(best) == [(1, "finished"), (2, "diverged")]
    assert (best.final["score"].value, worst.final["score"]) == (8, (2, 1, 3))
    assert worst.runs == ["grid", "deep/er/one"]
    assert [group.number for group in levels["rocket"]] == [3]


def test_a_key_that_older_runs_lack_splits_no_group(tmp_path):
    write_run(tmp_path / "old", {0: 1})
    write_run(tmp_path / "new", {1: 1}, {"agent": {"stagger": True}})
    assert len(groups_in(tmp_path)["mining"]) == 1


def test_an_extension_that_has_not_ended_counts_as_the_run_that_it_extends(tmp_path):
    write_run(tmp_path / "done", {0: 1})
    write_run(tmp_path / "extended", {1: 1}, {"total_steps": 50_000}, rows=20)
    (group,) = groups_in(tmp_path)["mining"]
    assert [member.cost.total for member in group.members] == [8000, 8000]


def test_unfinished_and_repeated_seeds_stay_out_of_the_estimates(tmp_path):
    write_run(tmp_path / "a", {0: 9, 1: 9}, finished=False, rows=3)
    write_run(tmp_path / "b", {0: 4})
    write_run(tmp_path / "c", {0: 4})
    (group,) = groups_in(tmp_path)["mining"]
    assert states(group) == [(0, "finished"), (0, "repeat"), (0, "unfinished"), (1, "unfinished")]
    assert group.finals("score") == [4]
    assert group.curves("episode/score", "unfinished")[1][0].tolist() == [2000, 3000]


def test_level_files_are_told_apart_by_their_contents(tmp_path):
    for seed, (path, text) in enumerate([("a/x.yaml", "1"), ("b/x.yaml", "1"), ("a/x.yaml", "2")]):
        folder = write_run(tmp_path / str(seed), {seed: 1}, {"level": {"path": path}})
        (folder / "level").mkdir()
        (folder / "level/x.yaml").write_text(text)
    seeds = sorted([m.seed for m in group.members] for (group,) in groups_in(tmp_path).values())
    assert seeds == [[0, 1], [2]]


def test_a_level_file_under_another_name_is_the_same_level(tmp_path):
    for seed, name in enumerate(["x.yaml", "y.yaml"]):
        folder = write_run(tmp_path / str(seed), {seed: 1}, {"level": {"path": name}})
        (folder / "level").mkdir()
        (folder / "level" / name).write_text("1")
    ((group,),) = groups_in(tmp_path).values()
    assert group.runs == ["0", "1"] and group.level.startswith("x.yaml (")


def with_code(folder, scores, digest, settings=None):
    network = {"agent": {"network": {"_target_": "gone.Net"}}}
    file = write_run(folder, scores, settings or network) / "summary.json"
    code = {"code": {"gone.Net": digest}} if digest else {}
    file.write_text(json.dumps(json.loads(file.read_bytes()) | code))


def test_versions_of_a_plug_in_are_neither_pooled_nor_repeats(tmp_path):
    with_code(tmp_path / "a", {0: 1}, "a" * 16)  # as the last release stored it
    with_code(tmp_path / "a2", {1: 1}, "a" * 16 + "-0")
    with_code(tmp_path / "b", {0: 1}, "b" * 16 + "-0")
    with_code(tmp_path / "c", {0: 1}, "b" * 16 + "-12345678")
    with_code(tmp_path / "d", {0: 1}, None)
    groups = groups_in(tmp_path)["mining"]
    assert {group.label.removeprefix("ppo, network code="): group.runs for group in groups} == {
        "aaaaaaaa": ["a", "a2"],
        "bbbbbbbb": ["b"],
        "bbbbbbbb-12345678": ["c"],
        "unrecorded": ["d"],
    }
    assert not any(group.having("repeat") for group in groups)


def test_a_version_counts_inside_a_list_too(tmp_path):
    mix = {"level": {"name": "mix", "of": [{"_target_": "gone.Net"}]}}
    for name in "ab":
        with_code(tmp_path / name, {0: 1}, name * 16, mix)
    (groups,) = groups_in(tmp_path).values()
    assert [group.runs for group in groups] == [["a"], ["b"]]


def test_without_digests_a_seed_with_two_results_tells_versions_apart(tmp_path):
    with_code(tmp_path / "a", {0: 1}, None)
    with_code(tmp_path / "b", {1: 2}, None)
    assert len(groups_in(tmp_path)["mining"]) == 1
    with_code(tmp_path / "c", {0: 3}, None)
    assert [group.runs for group in groups_in(tmp_path)["mining"]] == [["a"], ["b"], ["c"]]


def test_the_final_evaluation_never_ranks_and_never_breaks_a_tie(tmp_path):
    for name, validation, final in (("a", None, 99), ("b", 5, 1), ("c", 5, 9), ("d", 7, 0)):
        logged = validation and validating([validation])
        write_run(tmp_path / name, {0: final}, {"agent": {"lr": 1 / ord(name)}}, logged=logged)
    groups = groups_in(tmp_path)["mining"]
    assert [group.runs[0] for group in groups] == ["d", "b", "c", "a"]
    assert (groups[0].validation["score"].value, groups[0].final["score"].value) == (7, 0)


def test_a_seed_counts_with_its_best_validation(tmp_path):
    write_run(tmp_path / "run", {0: 1}, logged=lambda _, row: {"eval/score": -abs(row - 3)})
    assert read_members([tmp_path])[0].validation == {"score": 0}


def test_runs_are_found_through_links_and_under_any_name(tmp_path):
    runs = tmp_path / "runs"
    write_run(tmp_path / "not_asked_for", {9: 1})
    for seed, name in enumerate(["a", "a/wandb", "a/checkpoints/b", "bare", "../disk/far"]):
        write_run((runs / name).resolve(), {seed: 1})
    (runs / "bare/metrics.jsonl").unlink()
    (runs / "other").mkdir()
    for name in ("config.yaml", "summary.json"):
        (runs / "other" / name).write_text("{}")
    for link, target in {"0": "a", "linked": "../disk", "loop": ".", "up": "..", "x": "no"}.items():
        (runs / link).symlink_to(target)
    members = read_members([runs, runs / "0"])
    assert [m.run for m in members] == ["a", "a/checkpoints/b", "a/wandb", "bare", "linked/far"]
    assert members[3].cost.total == 8192


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("metrics.jsonl", '{"seed": 0, "env_steps": 1}\n{"se\n', r"jsonl, line 2, is damaged"),
        ("metrics.jsonl", '{"seed": 0}\n', "line 1, is damaged: it has no 'env_steps'"),
        ("summary.json", "[]", r"summary\.json is damaged"),
        ("config.yaml", "a: [", r"config\.yaml is damaged"),
        ("config.yaml", "format_version: 99", "needs a newer release"),
        ("summary.json", '{"format_version": 99}', "needs a newer release"),
        ("summary.json", '{"format_version": 1, "env_steps": NaN}', "env_steps cannot be nan"),
        ("metrics.jsonl", "null\n", "line 1, is damaged: it is not a mapping"),
        ("metrics.jsonl", '{"seed": 0, "env_steps": Infinity}\n', "env_steps cannot be inf"),
        ("metrics.jsonl", '{"seed": 0, "env_steps": 1, "a/b": 1e308}\n', "a/b cannot be 1e"),
        ("config.yaml", "format_version: 1\nseed: 0\n", "cut short"),
        ("config.yaml", "format_version: 1\nreward: &a {terms: *a}", "nested too deeply"),
        ("config.yaml", 'seed: "\\UFFFFFFFF"', r"config\.yaml is damaged"),
        *(
            pytest.param(name, "[" * 2000 + "]" * 2000 + "\n", "nested too deeply", id=name)
            for name in ("config.yaml", "metrics.jsonl", "summary.json")
        ),
    ],
)
def test_damaged_files_are_named(tmp_path, name, text, message):
    (write_run(tmp_path / "run", {0: 1}) / name).write_text(text)
    with pytest.raises(InputError, match=message):
        groups_in(tmp_path)


def test_paths_with_no_run_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no run"):
        groups_in(tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        groups_in(tmp_path / "missing")
