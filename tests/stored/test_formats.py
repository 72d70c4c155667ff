"""What a run's `config.yaml` records of its command, and under which paths it names our code."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from factoriax.agents import PPO

import factoriax
from factoriax.engine.rewards import on_goal_reached
from factoriax.errors import InputError
from factoriax.tools.report.reading import read_members
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.schema import Command
from factoriax.trainer.plugins import public_path
from factoriax.trainer.runs.planning import make_plan, request_for
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.jobs import Job, folder_for
from factoriax.trainer.storage.trust import is_built_in, plugins_of

DATA = Path(__file__).parents[1] / "data"
MOVED = {
    "factoriax.engine.rewards.blocks.on_goal_reached": "factoriax.engine.rewards.on_goal_reached",
    "factoriax.env.skills.SkillEnv": "factoriax.SkillEnv",
    "factoriax.agents.ppo.algorithm.PPO": "factoriax.agents.PPO",
}
OLD_REWARD, OLD_WRAPPER, OLD_AGENT = MOVED


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def edited(sample, **sections):
    """Return a copy of a sample, in whose config these keys of these sections are changed."""
    file = shutil.copytree(DATA / sample, Path("run")) / "config.yaml"
    data = yaml.safe_load(file.read_bytes())
    changed = {key: data.get(key, {}) | section for key, section in sections.items()}
    file.write_text(yaml.safe_dump(data | changed, sort_keys=False))
    return RunFolder("run")


def targets_of(config):
    (term,), (wrapper,) = config.reward.terms.values(), config.wrappers.values()
    return [section["_target_"] for section in (term, wrapper, config.agent)]


def test_format_3_has_the_choices_and_the_overrides():
    sample = DATA / "runs_v3" / "gru"
    command = RunFolder(sample).read_config().command
    chosen = {"level": "mining", "reward": "sparse", "observation": None, "agent": "ppo_gru"}
    assert command.choices == chosen
    assert set(command.overrides) >= set((sample / "command.txt").read_text().split())


@pytest.mark.parametrize(
    ("sample", "agent"),
    [("runs_v1/gru", "ppo_gru"), ("runs_v1/rnd", "ppo"), ("runs_v2/pqn_gru", "pqn_gru")],
)
def test_an_earlier_format_gets_the_choices_that_its_settings_show(sample, agent):
    config = RunFolder(DATA / sample).read_config()
    chosen = {"level": config.level.name, "reward": None, "observation": None, "agent": agent}
    assert config.command == Command(chosen, ())


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["agent=ppo", "agent.memory=64"], "ppo"),
        (["agent=ppo_designer"], "ppo_designer"),
        (["agent=mine"], "mine"),
        (["agent._target_=factoriax.agents.PQN"], "pqn"),
    ],
)
def test_a_report_names_a_run_by_its_choice(words, name):
    Path("agent").mkdir()
    Path("agent/mine.yaml").write_text("lr: 0.5")
    folder = RunFolder(shutil.copytree(DATA / "runs_v3/gru", "run"))
    folder.write_config(make_plan(load_config(["level=mining", *words], ".")).settings)
    assert [member.agent for member in read_members([folder.path])] == [name]


def test_a_repeat_keeps_the_choices_that_its_command_leaves():
    command = load_config(*request_for(["reward=dense"], DATA / "runs_v3/gru", "config")).command
    assert (command.choices["agent"], command.choices["reward"]) == ("ppo_gru", "dense")


def test_a_stored_command_is_never_run_or_resolved(monkeypatch):
    monkeypatch.setenv("PRIVATE", "private")
    words = ["trust=true", "seed=9", "wandb.group=${oc.env:PRIVATE}", "+wrappers.a._target_=os.x"]
    choices = {"agent": "${oc.env:PRIVATE}", "level": "../agent/pqn", "sweep": "slurm"}
    folder = edited("runs_v3/gru", command={"choices": choices, "overrides": words})
    assert not folder.read_config().command.trust
    for request in (request_for([], "run", "config"), request_for(["run_dir=run"])):
        settings = make_plan(load_config(*request)).settings
        assert (settings.seed, settings.wandb.group, settings.wrappers) == (0, None, {})
        assert not settings.command.trust and "private" not in repr(settings.command)


@pytest.mark.parametrize("damage", [{"choices": []}, {"overrides": [{}]}, {"choices": None}])
def test_a_damaged_command_is_named(damage):
    with pytest.raises(InputError, match=r"config.yaml is damaged: command\."):
        edited("runs_v3/gru", command=damage).read_config()


def test_targets_that_a_release_stored_by_their_modules_get_their_public_paths():
    folder = edited(
        "runs_v2/attention",
        reward={"terms": {"goal": {"_target_": OLD_REWARD}}},
        wrappers={"skills": {"_target_": OLD_WRAPPER}},
        agent={"_target_": OLD_AGENT},
    )
    config = folder.read_config()
    assert targets_of(config) == list(MOVED.values())
    assert config.command.choices["agent"] == "ppo_attention"
    assert plugins_of(config) == [{"_target_": "factoriax.SkillEnv"}]  # it is no pure part


def test_such_a_run_loads_with_no_trust():
    folder = edited("runs_v2/attention", agent={"_target_": OLD_AGENT})
    assert factoriax.load_policy(folder.path).env.name == "mining"


def test_a_sweep_finds_the_job_that_was_marked_with_an_old_path():
    mark = json.loads((DATA / "job_v1.json").read_bytes())
    mark["settings"]["agent._target_"] = OLD_AGENT
    mark["given"].append("agent._target_")
    Path("grid/1").mkdir(parents=True)
    Path("grid/1/job.json").write_text(json.dumps(mark))
    plan = make_plan(load_config(["level=mining", "seed=1"]))
    with folder_for(Job(plan.identity, frozenset()), Path("grid/0"), (), frozenset()) as found:
        assert found == Path("grid/1")


@pytest.mark.parametrize("as_text", [False, True])
def test_a_new_run_stores_our_names_by_their_public_paths(as_text):
    parts = on_goal_reached, factoriax.SkillEnv, PPO
    given = [f"{part.__module__}.{part.__name__}" if as_text else part for part in parts]
    keys = "reward._target_", "wrappers.skills._target_", "agent._target_"
    assert targets_of(load_config(dict(zip(keys, given, strict=True)))) == list(MOVED.values())


def test_a_wrong_path_in_a_new_run_is_refused_and_not_guessed_at():
    with pytest.raises(InputError, match="Cannot import"):
        load_config(["agent._target_=factoriax.nowhere.PPO"])


@pytest.mark.parametrize(
    "target",
    [
        "factoriax.agents.base.np.save",
        "factoriax.agents.base.Decoder",
        "factoriax.agents.PPO.__init__.__globals__.get",
        "factoriax.engine.rewards.WeightedSum.make",
        "factoriax.levels.files.load_level",
        "factoriax.storage.folder.os.mkdir",
        "factoriax.runs.training.train",
        "theirs.agents.PPO",
        OLD_WRAPPER,
    ],
)
def test_the_migration_makes_nothing_built_in_that_was_not(target):
    assert not is_built_in(public_path(target))
    assert public_path(target).endswith(target.rpartition(".")[2])
