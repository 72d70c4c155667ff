"""`agent.schedules`: hyperparameters that change over a run."""

import dataclasses

import numpy as np
import pytest
import yaml
from factoriax.agents import PPO

from factoriax import train
from factoriax.errors import InputError
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.runs.planning import request_for
from factoriax.trainer.storage.folder import RunFolder
from factoriax.training import hyperparameter
from tests.toy import TOY, UPDATE

EACH_UPDATE = [*TOY, f"log.every_steps={UPDATE}"]


def logged(rows, name, seed=0):
    return [row[f"ppo/{name}"] for row in rows if row["seed"] == seed]


def test_each_kind_takes_its_path_from_each_members_own_value(tmp_path):
    schedules = {
        "lr": "cosine",
        "entropy": {"end": 0.002, "warmup": 0.25},
        "clip": {"shape": "constant", "warmup": 0.5},
        "value_weight": {
            "_target_": "optax.exponential_decay",
            "init_value": 1.0,
            "transition_steps": UPDATE,
            "decay_rate": 0.5,
        },
        "gamma": {"_target_": "optax.constant_schedule", "value": 2},
    }
    command = {
        key: yaml.safe_load(value) for key, value in (word.split("=") for word in EACH_UPDATE)
    }
    more = {"agent.schedules": schedules, "members.grid.agent.lr": [0.1, 0.2], "run_dir": tmp_path}
    rows = train(command | more | {"total_steps": 4 * UPDATE}).metrics
    falling = (1 + np.cos(np.pi * np.arange(4) / 4)) / 2
    assert logged(rows, "lr") == logged(rows, "scheduled_lr") == pytest.approx(0.1 * falling, 1e-4)
    assert logged(rows, "lr", seed=1) == pytest.approx(0.2 * falling, 1e-4)
    assert logged(rows, "scheduled_entropy") == pytest.approx([0, 0.01, 0.007333, 0.004667], 1e-3)
    assert logged(rows, "scheduled_clip") == pytest.approx([0, 0.1, 0.2, 0.2], 1e-4)
    assert logged(rows, "scheduled_value_weight") == pytest.approx([0.5, 0.25, 0.125, 0.0625])
    assert logged(rows, "scheduled_gamma") == [1] * 4  # it stays within its range


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unset(PPO):
    value_clip: float | None = hyperparameter(None, 0)


def test_a_hyperparameter_with_no_number_is_refused(tmp_path):
    with pytest.raises(InputError, match="value_clip is a hyperparameter, so it must be a number"):
        train([*TOY, f"agent._target_={__name__}.Unset", f"run_dir={tmp_path}"])


def test_a_shape_and_another_key_of_its_schedule_both_stay():
    config = load_config(["agent.schedules.lr=cosine", "agent.schedules.lr.warmup=0.1"])
    assert config.agent["schedules"] == {"lr": {"shape": "cosine", "warmup": 0.1}}


def test_a_repeat_follows_no_schedule_that_its_level_has_gained(tmp_path):
    config = load_config(["level=team_relay"])
    assert config.agent["schedules"]["entropy"]
    earlier = {key: value for key, value in config.agent.items() if key != "schedules"}
    RunFolder(tmp_path).write_config(dataclasses.replace(config, agent=earlier))
    repeat = load_config(*request_for([], tmp_path, "config"))
    assert repeat.agent["schedules"] == {"entropy": None}


def test_a_longer_budget_never_sends_one_back(tmp_path):
    command = [*EACH_UPDATE, "agent.schedules.entropy=linear", f"run_dir={tmp_path}"]
    train([*command, f"total_steps={2 * UPDATE}"])
    rows = train([*EACH_UPDATE, f"run_dir={tmp_path}", f"total_steps={8 * UPDATE}"]).metrics
    shares = [1, 0.5, 0.5, 0.5, 0.5, 0.375, 0.25, 0.125]
    assert logged(rows, "scheduled_entropy") == pytest.approx(0.01 * np.array(shares), 1e-4)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("entrpy=linear", "Unknown hyperparameter in agent.schedules 'entrpy'.*entropy"),
        ("num_envs=linear", "Unknown hyperparameter in agent.schedules 'num_envs'"),
        ("lr=cosin", "Unknown agent.schedules.lr.shape 'cosin'.*cosine"),
        ("lr.final=0", "Unknown key 'agent.schedules.lr.final'"),
        ("lr=0.5", "agent.schedules.lr must be a mapping"),
        ("lr.warmup=1000", "agent.schedules.lr.warmup must be from 0 to 0.99"),
        ("gamma.end=1.5", "agent.schedules.gamma.end must be from 0 to 1"),
        ("lr={shape:constant,end:0.1}", "has no effect on a constant"),
        ("lr={_target_:jax.numpy.diag,_partial_:true}", "diag failed"),
    ],
)
def test_mistakes_are_named(override, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train([*TOY, f"agent.schedules.{override}", f"run_dir={tmp_path}"])
