"""Users' algorithms, networks, observations, levels, bonuses and starts."""

import json
import logging
import shutil

import jax
import numpy as np
import pytest

from factoriax import load_policy, train
from factoriax.errors import InputError
from factoriax.tools.cli import main
from factoriax.trainer.building.environments import build_env, build_tasks, spelled_out
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.schema import as_data, parse_config
from tests.runs import plugins
from tests.runs.outcomes import arrays, assert_same_run, summary
from tests.runs.test_processes import finish, start
from tests.toy import TOY

OURS = plugins.__name__
BANDIT = [TOY[0], f"agent._target_={OURS}.Bandit", "agent.rollout_steps=8", "wandb.mode=disabled"]
MISTAKES = {
    "observation._target_=@.two_arguments": "two_arguments must take .state, params, player_idx",
    "observation._target_=@.gives_a_list": "gives_a_list: It must return an array",
    "observation._target_=@.branches_on_the_state": r"state failed: .*\(plugins.py, line \d+\)",
    "observation._target_=@.sees_position observation.scael=2": "'scael'. Did you mean 'scale'",
    "observation._target_=@.sees_position observation=pixels": "both name one",
    "observation._target_=absent.view": "observation 'absent.view'.*PYTHONPATH",
    "level._target_=@.gives_a_name": "gives_a_name must return a Level, not str",
    "level._target_=@.has_a_wide_goal": "has_a_wide_goal: Its goal must be one value",
    "level._target_=@.short_mining": "short_mining must take .*'width'",
    "level._target_=@.absent": "no attribute 'absent'",
    "agent.network._target_=@.KeepsTheGrid": r"KeepsTheGrid: .* shape \[batch, n\]",
    "agent.network._target_=@.HasBatchNorm": "HasBatchNorm: It keeps batch_stats",
    "agent.network._target_=@.WantsMore": "WantsMore failed: .*'training'",
    "agent.network._target_=@.gives_a_name": "agent.network must be a Module",
    "agent.network._target_=@.NnxDropout": "NnxDropout: It keeps drop-rngs",
    "agent.network._target_=flax.nnx.Linear": "must give its other arguments: out_features",
    "agent.network._target_=@.Wraps agent.network.inner._target_=@.fails": "fails failed: KeyError",
    "agent.network._target_=@.Wraps.absent": "Wraps.absent.*no attribute 'absent'",
    "agent.network._target_=@.ReadsDicts agent.network._partial_=1": "must be true or false",
    "agent.network._target_=@.ReadsDicts agent.network._convert_=al": "Did you mean 'all'",
    "reward._target_=@.gives_a_name": "gives_a_name is no reward",
    "agent.core._target_=@.WantsMore": "WantsMore.initial_carry failed",
    "agent._target_=@.gives_a_name": "gives_a_name must be a subclass",
    "agent._target_=@.Unfinished": "Unfinished lacks act and update",
    "agent._target_=@.Undecorated": "Undecorated needs @dataclasses.dataclass",
    "agent._target_=@.Bandit agent.lr=0.002": "Unknown key 'agent.lr'.*agent.rate",
    "agent._target_=@.Bandit agent.rate=2": "agent.rate must be from 0 to 1",
    "TOY agent._target_=@.ActsOnce": r"ActsOnce.act: Its actions must be int32\[8\], not int32\[\]",
    "TOY agent._target_=@.ForgetsTheRollout": "ForgetsTheRollout.update: It must return",
    "TOY agent._target_=@.Grows": r"Grows.update: .*'table'.* float32\[2, 2\], not float32\[3, 2",
    "TOY agent._target_=@.SharesPerEnv": "SharesPerEnv.init: .* batch of 8 must come first",
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_before_any_program_is_compiled(mistake, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "factoriax.trainer.caching.programs._compiled", lambda *_: pytest.fail("It compiled.")
    )
    with (
        jax.log_compiles(),
        caplog.at_level(logging.WARNING),
        pytest.raises(InputError, match=MISTAKES[mistake]) as raised,
    ):
        train(mistake.replace("@", OURS).replace("TOY", TOY[0]))
    assert len(str(raised.value).splitlines()) == 1
    assert "Compiling jit(<lambda>)" not in caplog.text  # the vocabulary's, which comes first
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def bandit(tmp_path_factory):
    settings = ["members.grid.agent.rate=[0,0.5]", "agent.notes={a:[1]}", "total_steps=640"]
    return train([*BANDIT, *settings, f"run_dir={tmp_path_factory.mktemp('bandit')}"])


def test_an_algorithm_gets_members_metrics_and_a_policy(bandit):
    results = bandit
    idle, learned = results.summary["eval"]["per_seed"]
    assert idle["score"] < 3.5 < learned["score"] == 5
    assert {row["agent/oldest"] for row in results.metrics} == {4}  # the carry is reset
    assert results.metrics[-1]["episode/length"] == 5
    np.testing.assert_array_equal(arrays(results.run_dir)["state-algorithm_per_env"], 80)
    policy = load_policy(results.run_dir)
    action, carry = policy(jax.random.key(0), np.eye(2)[1], np.ones(2, bool), {"age": 7})
    assert (action, carry, policy.initial_carry()) == (1, {"age": 8}, {"age": 0})


def test_without_its_code_a_run_is_reported_and_says_what_is_missing(bandit, tmp_path):
    folder = shutil.copytree(bandit.run_dir, tmp_path / "run")
    config = folder / "config.yaml"
    config.write_text(config.read_text("utf-8").replace(OURS, "elsewhere"), "utf-8")
    with pytest.raises(InputError, match=r"agent 'elsewhere\.Bandit'.*No module named 'elsewhere'"):
        load_policy(folder, trust=True)
    main(["report", str(folder), "--out", str(tmp_path / "report.html")])
    assert "agent.rate" in (tmp_path / "report.html").read_text("utf-8")


def test_a_bonus_and_starts_serve_any_algorithm(tmp_path):
    parts = [f"agent.bonus._target_={OURS}.Tip", "agent.bonus.amount=100", "total_steps=192"]
    parts += [f"agent.starts._target_={OURS}.HeadStart", "agent.scale_rewards=false"]
    rows = train([*BANDIT, *parts, "agent.stagger=false", f"run_dir={tmp_path}"]).metrics
    assert all(10 < row["agent/paid"] < 11 for row in rows)
    assert [row["agent/restarts"] for row in rows] == [1, 2, 3]
    assert [row.get("episode/count") for row in rows] == [8, None, None]  # true starts only
    assert rows[0]["episode/return"] <= 5


def test_a_network_gets_dicts_as_they_are_and_keeps_its_names(tmp_path, capsys):
    own = [f"level._target_={OURS}.DictToy", f"agent.network._target_={OURS}.ReadsDicts"]
    train([*own, *TOY[1:], "agent.lr=0.05", "total_steps=1280", f"run_dir={tmp_path}"])
    assert "agent.hidden is ignored" in capsys.readouterr().err
    assert summary(tmp_path)["eval"]["score"] > 4.5
    assert "state-weights-network-mine-kernel" in arrays(tmp_path)


def test_the_keys_beside_a_target_are_its_arguments_and_are_stored():
    level = {"_target_": plugins.short_mining, "width": 2, "max_timesteps": 9}
    view = {"_target_": plugins.sees_position, "scale": 0.0}
    config = load_config({"level": level, "observation": view})
    config = spelled_out(config, build_tasks(config))
    assert (config.level.name, config.total_steps) == ("mining_2", 2_000_000)
    assert parse_config(json.loads(json.dumps(as_data(config)))) == config
    env, params = build_env(config)
    obs, _ = env.reset(jax.random.key(0), params)
    assert (obs["where"].tolist(), len(obs["wide"]), params.max_timesteps) == ([0, 0], 3, 9)


@pytest.mark.slow
@pytest.mark.guard
def test_an_algorithm_resumes_on_two_devices_and_must_keep_them_alike(tmp_path):
    command = ["train.py", *BANDIT, "devices=2", "checkpoint.every_steps=320", "total_steps=640"]
    finish(start(*command, f"run_dir={tmp_path / 'whole'}"))
    folder = shutil.copytree(tmp_path / "whole", tmp_path / "resumed")
    shutil.rmtree(folder / "checkpoints" / "640")
    (folder / "summary.json").unlink()
    assert "Resuming from step 320" in finish(start(*command, f"run_dir={folder}"))
    assert_same_run(folder, tmp_path / "whole")
    selfish = start(*command, "agent.shares=false", f"run_dir={tmp_path / 'selfish'}")
    assert "mean_over_devices" in finish(selfish, code=1)


@pytest.mark.parametrize(
    ("bonus", "cause"),
    [
        ("Misspelt", "would pay nothing"),
        ("PaysAlone", "must return the carry and the rewards"),
        ("PaysAlone agent.bonus.pay=2", "needs @dataclasses.dataclass to take pay"),
    ],
)
def test_a_newcomers_slips_in_a_bonus_are_named(toy, tmp_path, bonus, cause):
    with pytest.raises(ValueError, match=cause):
        toy(tmp_path, *f"agent.bonus._target_=tests.runs.plugins.{bonus}".split())
