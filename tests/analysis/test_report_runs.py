import pytest

from factoriax.analysis.report.groups import by_level, differing_keys
from factoriax.errors import InputError
from factoriax.storage.reporting import read_members
from tests.analysis.made_up_runs import write_run


def groups_in(*paths):
    return by_level(read_members(paths))


def states(group):
    return [(member.seed, member.status) for member in group.members]


def test_runs_and_members_that_differ_only_by_seed_form_a_group(tmp_path):
    slow, fast = {"agent": {"lr": 0.1}}, {"agent.lr": 0.2}
    write_run(tmp_path / "deep/er/one", {7: 3}, slow | {"wandb": {"mode": "offline"}})
    write_run(tmp_path / "grid", {0: 1, 1: 8, 2: None}, slow, own={1: fast, 2: fast})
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
    assert [member.env_steps for member in group.members] == [8000, 8000]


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
