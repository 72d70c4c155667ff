"""When a run validates, and what a longer budget does to its exploration."""

import dataclasses
import shutil
from pathlib import Path

import pytest

from factoriax import train
from factoriax.trainer.building.environments import build_tasks
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.runs.progress import progress_at
from factoriax.trainer.runs.schedule import Schedule, note_smaller_validations
from factoriax.trainer.storage.checkpoints import load_newest
from factoriax.trainer.storage.folder import RunFolder
from tests.toy import TOY

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("steps", [1_000_000, 1_500_000, 2_000_000])
def test_smaller_validations_come_at_one_interval_and_are_announced(steps, capsys):
    config = load_config(["level=mining", "level.max_timesteps=400", f"total_steps={steps}"])
    schedule = Schedule(config, tasks := build_tasks(config))
    due = [done for done in range(1, config.budget) if schedule.due("validate", done)]
    assert due == list(range(due[0], config.budget, due[0]))
    note_smaller_validations(config, tasks)
    assert "episodes, and only the final evaluation 256" in capsys.readouterr().err


def test_full_validations_need_no_note(capsys):
    config = load_config(["level=mining", "level.max_timesteps=400", "eval.every_steps=10000"])
    note_smaller_validations(config, build_tasks(config))
    assert not capsys.readouterr().err


def test_a_checkpoint_with_no_note_of_its_progress_takes_it_from_its_config():
    folder = RunFolder(DATA / "runs_v2/pqn_gru")
    checkpoint, budget = load_newest(folder.checkpoints), folder.read_config().budget
    assert progress_at(checkpoint, folder) == (budget - 1) / budget
    halfway = dataclasses.replace(checkpoint, env_steps=checkpoint.env_steps // 2)
    assert progress_at(halfway, folder) == (budget / 2 - 1) / budget


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["pqn", pytest.param("dqn", marks=pytest.mark.guard)])
def test_epsilon_never_rises_under_longer_budgets(agent, tmp_path):
    words = [*TOY, f"agent={agent}", "agent.epsilon_decay=1", f"run_dir={tmp_path}"]
    words += ["log.every_steps=64", "checkpoint.every_steps=640"]
    train([*words, "total_steps=1280"])
    shutil.rmtree(tmp_path / "checkpoints" / "1280")  # it is interrupted halfway
    (tmp_path / "summary.json").unlink()
    train([*words, "total_steps=1920"])
    epsilon = [row[f"{agent}/epsilon"] for row in train([*words, "total_steps=3840"]).metrics]
    assert epsilon == sorted(epsilon, reverse=True)
    assert epsilon[9] == pytest.approx(epsilon[12]) and epsilon[12] > epsilon[29]
    assert epsilon[29] == pytest.approx(epsilon[-3])
