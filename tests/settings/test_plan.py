"""From a command to its plan: what is recorded, what is left alone, and what is built once."""

import dataclasses
import shutil
import subprocess
import sys
from pathlib import Path

import hydra
import pytest

from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.overrides import as_hydra_takes_them
from factoriax.trainer.runs.planning import make_plan
from factoriax.trainer.storage.folder import RunFolder

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_a_plan_is_complete_and_frozen():
    plan = make_plan(load_config(["level=mining", "members.grid.agent.lr=[0.1,0.2]", "seed=3"]))
    assert (plan.settings.reward.name, plan.settings.objective) == ("sparse", "score")
    assert [member.seed for member in plan.members] == [3, 4]
    assert plan.hyperparameters.agent["lr"].tolist() == pytest.approx([0.1, 0.2])
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.tasks = ()


def test_a_plan_has_the_identity_of_the_run_that_stores_it():
    plan, folder = make_plan(load_config(["level=mining", "agent=pqn"])), RunFolder("run")
    folder.write_config(plan.settings)
    assert folder.identity() == plan.identity


def test_planning_says_nothing_and_keeps_its_notes_for_the_run(capsys):
    plan = make_plan(load_config(["level=mining", "search.aim=return", "agent.minibatches=7"]))
    assert [note.split()[0] for note in plan.notes] == ["Warning:", "Note:"]
    assert plan.algorithm.num_envs == plan.settings.agent["num_envs"] != 128
    assert not capsys.readouterr().err


def test_loading_a_config_neither_starts_jax_nor_joins_a_cluster():
    code = """
import jax
from factoriax.trainer.config.loading import load_config
place = "distributed={enabled:true,coordinator:'127.0.0.1:1',num_processes:2,process_id:1}"
load_config(["level=easy_rocket", "devices=3", place])
assert not jax.distributed.is_initialized()
jax.config.update("jax_num_cpu_devices", 5)  # which JAX refuses once it has started
assert len(jax.devices("cpu")) == 5
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=DATA.parents[1])


def test_a_plain_command_is_composed_once(monkeypatch):
    calls, compose = [], hydra.compose
    monkeypatch.setattr(hydra, "compose", lambda *a, **k: calls.append(a) or compose(*a, **k))
    load_config(["level=fill_pallet", "reward=dense", "agent=pqn_gru", "seed=1"])
    assert len(calls) == 1


def test_the_command_keeps_hydras_choices_and_the_overrides_unresolved():
    words = ["level=mining", "agent=ppo_gru", "reward=dense", "run_dir=lr${agent.lr}"]
    config = load_config(words)
    chosen = {"level": "mining", "reward": "dense", "observation": None, "agent": "ppo_gru"}
    assert (config.command.choices, config.command.overrides) == (chosen, tuple(words))
    assert config.run_dir == "lr0.002"


def test_only_what_the_user_gives_counts_as_given():
    config = load_config(["level=belt_line", "agent=pqn_gru", "seed=0", "eval={episodes:4}"])
    assert all(map(config.sets, ("seed", "eval.episodes", "level.name", "agent.memory")))
    assert not any(
        map(config.sets, ("total_steps", "agent.q_lambda", "agent.gamma", "eval.greedy"))
    )


def test_a_file_that_a_users_file_includes_gives_its_keys_too():
    Path("common.yaml").write_text("num_seeds: 1")
    Path("mine.yaml").write_text("defaults: [train, common, _self_]")
    config = load_config([], ".", "mine")
    assert config.sets("num_seeds") and not config.sets("seed")


@pytest.mark.parametrize("key", ["run_dir", "hydra.run.dir"])
def test_a_folder_can_be_named_after_the_agents_defaults(key):
    config = load_config(["level=put_near", "agent=pqn", f"{key}=${{agent.gamma}}-${{agent.lr}}"])
    assert config.run_dir == "0.95-0.001"


def test_a_resume_keeps_the_first_choices_and_adds_its_overrides():
    folder = RunFolder(shutil.copytree(DATA / "runs_v2/pqn_gru", "run"))
    first = ["level=mining", "agent=pqn_gru", "run_dir=run"]
    folder.write_config(make_plan(load_config([*first, "agent.memory=8"])).settings)
    command = make_plan(load_config(["run_dir=run", "total_steps=5120"])).settings.command
    assert command.choices["agent"] == "pqn_gru"
    assert command.overrides == (*first[:2], "agent.memory=8", "run_dir=run", "total_steps=5120")


@pytest.mark.parametrize(
    ("typed", "taken"),
    [
        ("a={b:None,c:'None',d:Nonesuch}", "a={b:null,c:'None',d:'Nonesuch'}"),
        ("a=None,2", "a=null,2"),
        (r"a='None \x24{oc.env:HOME}'", None),
        (r"a=['None \${seed}']", None),
        ("level=[a,b],[c,d]", "level=mix level.of=[a,b],[c,d]"),
        ("reward.terms.a=1,2", "++reward.terms.a.weight=1,2"),
        ("--config-dir=1e3", None),
    ],
)
def test_only_our_own_spellings_are_translated(typed, taken):
    assert as_hydra_takes_them([typed]) == (taken.split() if taken else [typed])
