import logging
from importlib import resources

import jax
import numpy as np
import pytest
import wandb
import yaml

from factoriax import load_policy
from factoriax.trainer.building.members import Member
from factoriax.trainer.host.process import RunError
from factoriax.trainer.runs.progress import Best
from factoriax.trainer.tracking.display import evaluation_table
from tests.runs.outcomes import arrays, wandb_logs
from tests.toy import Toy


@pytest.fixture(scope="module")
def grid(toy, tmp_path_factory):
    """Three members, of which the second diverges."""
    rates = "members.grid.agent.lr=[0,1e30,0.05]"
    return toy(tmp_path_factory.mktemp("grid"), rates, "seed=4", "wandb.mode=offline")


def test_a_member_matches_a_single_run_and_compiles_once(toy, grid, tmp_path, caplog):
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        single = toy(tmp_path, "seed=6", "agent.lr=0.05")
    assert caplog.text.count("Compiling jit(_update_one)") == 1
    own_rows = [row for row in grid.metrics if row["seed"] == 6]
    assert len(own_rows) == 10
    for own, alone in zip(own_rows, single.metrics, strict=True):
        assert own == pytest.approx(alone, rel=1e-3, abs=1e-5)
    for key, weights in arrays(tmp_path, "state-weights").items():
        np.testing.assert_allclose(arrays(grid.run_dir)[key][2], weights[0], atol=1e-4)


def test_a_diverged_member_is_reported_and_the_others_finish(grid):
    assert [member["diverged"] for member in grid.summary["members"]] == [False, True, False]
    idle, learned = grid.summary["eval"]["per_seed"]
    assert (idle["seed"], learned["seed"]) == (4, 6)
    assert idle["score"] < 3.5 < learned["score"]
    assert grid.summary["eval"]["score"] == (idle["score"] + learned["score"]) / 2
    assert len({(row["seed"], row["env_steps"]) for row in grid.metrics}) == len(grid.metrics)


def test_each_member_has_a_wandb_run_in_one_group(grid):
    logs = wandb_logs(grid.run_dir)
    assert len(logs) == 3
    assert all(grid.run_dir.name in log for log in logs)
    assert sum("achievements/hit" in log for log in logs) == 2


def test_load_policy_takes_the_best_member(toy, grid):
    policy = load_policy(grid.run_dir, greedy=True)
    key, mask = jax.random.key(0), np.ones(2, bool)
    assert [policy(key, cue, mask)[0] for cue in np.eye(2)] == [0, 1]
    with pytest.raises(ValueError, match="Choose from: 4, 5, 6"):
        load_policy(grid.run_dir, member=0)


def test_the_objective_is_the_best_in_validation(grid):
    sweep = resources.files("factoriax.configs") / "sweep" / "wandb.yaml"
    metric = yaml.safe_load(sweep.read_bytes())["metric"]["name"]
    assert grid.summary[metric] == grid.objective
    for row in grid.metrics:
        assert row[f"eval/{metric}"] == pytest.approx(row["eval/success_rate"], abs=1e-6)
    idle, learned = (
        max(row[f"eval/{metric}"] for row in grid.metrics if row["seed"] == seed) for seed in (4, 6)
    )
    assert [member["validation"] for member in grid.summary["members"]] == [idle, None, learned]
    assert grid.objective == (idle + learned) / 2


def test_the_table_ranks_by_validation_whatever_the_evaluation_says():
    each = [{"seed": s, "score": 9 - s, "return": 0, "success_rate": 0} for s in (0, 1)]
    figures = each[0] | {"episodes": 4, "achievements": {}, "per_seed": each}
    table = evaluation_table(figures, [Member(0, {}), Member(1, {})], "score", {0: 2.0, 1: 3.0})
    assert [line.split()[1:3] for line in table.splitlines()[-2:]] == [["1", "3"], ["0", "2"]]
    assert "unseen" not in table


def test_the_best_policy_gives_way_only_to_one_as_good():
    best = Best({"w": np.zeros((3, 2))}, np.ones(3))
    best = best.updated({"w": np.ones((3, 2))}, np.array([0.5, 2, np.nan]))
    np.testing.assert_array_equal(best.weights["w"][:, 0], [0, 1, 0])
    np.testing.assert_array_equal(best.objective, [1, 2, 1])


def test_a_nan_loss_stops_the_run_and_keeps_the_last_checkpoint(toy, tmp_path, monkeypatch):
    toy(tmp_path, "total_steps=64")
    before = arrays(tmp_path)
    monkeypatch.setattr(Toy.__init__, "__defaults__", (np.nan,))
    with pytest.raises(RunError, match="NaN"):
        toy(tmp_path, "checkpoint.every_steps=64")
    np.testing.assert_equal(arrays(tmp_path), before)


def test_a_wandb_failure_costs_nothing(toy, tmp_path, monkeypatch, capsys):
    def broken(**_):
        raise RuntimeError("out of order")

    monkeypatch.setattr(wandb, "init", broken)
    assert toy(tmp_path, "wandb.mode=offline").summary["env_steps"] == 640
    assert capsys.readouterr().err.count("W&B failed (out of order)") == 1
