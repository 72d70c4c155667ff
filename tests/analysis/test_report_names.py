from pathlib import Path

import pytest

from factoriax.common.settings import flatten
from factoriax.errors import InputError
from factoriax.tools.report.agents import agent_defaults, agent_name
from factoriax.tools.report.figures import coloured
from factoriax.tools.report.groups import by_level
from factoriax.tools.report.reading import read_members
from factoriax.trainer.config.agent import completed
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.schema import as_data
from factoriax.trainer.storage.migrations import migrated_config
from tests.analysis.made_up_runs import validating, write_run

PPO = "factoriax.agents.PPO"
ROOT = Path(__file__).parents[2]
NEWER_THAN_FORMAT_2 = ("ppo_long", "ppo_lstm", "ppo_mingru")  # so no run has to be migrated to them
PQN = {"_target_": "factoriax.agents.PQN"}


def stored(settings):
    """With all of the agent's settings, as a run stores them. A plug-in's are the same as PPO's."""
    agent = settings.get("agent", {})
    defaults = completed(PQN if PQN.items() <= agent.items() else {"_target_": PPO})
    return settings | {"format_version": 2, "agent": defaults | agent}


def names(folder, *runs, labels=None):
    """Of runs with these settings, in their order."""
    for index, settings in enumerate(runs):
        write_run(folder / str(index), {0: len(runs) - index}, stored(settings), rows=0)
    (groups,) = by_level(read_members([folder]), labels).values()
    return [group.label for group in groups]


@pytest.mark.slow
@pytest.mark.parametrize("level", ["rocket", "belt_line"])
@pytest.mark.parametrize("agent", sorted(path.stem for path in ROOT.glob("configs/agent/*.yaml")))
def test_each_built_in_agent_is_known_by_its_settings(agent, level):
    config = load_config([f"level={level}", f"agent={agent}"])
    settings, defaults = flatten(as_data(config)), agent_defaults(agent, level)
    assert agent_name(config) == agent
    if agent not in NEWER_THAN_FORMAT_2:
        assert migrated_config(as_data(config), 2)["command"]["choices"]["agent"] == agent
    keys = [key for key in settings if key.startswith("agent.") and key != "agent.num_envs"]
    assert {key: defaults[key] for key in keys} == {key: settings[key] for key in keys}


def test_runs_of_earlier_releases_have_their_agents_names():
    members = read_members([ROOT / "tests/data/runs_v1", ROOT / "tests/data/runs_v2"])
    assert {Path(m.run).name: m.agent for m in members if m.agent != "ppo"} == {
        "cnn_pixels": "ppo_cnn",
        "gru": "ppo_gru",
        "plain": "ppo_plain",
        "attention": "ppo_attention",
        "pqn_gru": "pqn_gru",
        "transformer": "ppo_transformer",
    }


@pytest.mark.parametrize(
    ("agents", "expected"),
    [
        ([{}], ["ppo"]),
        ([{}, PQN, {"memory": 32}], ["ppo", "pqn", "ppo_gru"]),
        ([{"kind": "scripted"}, {"kind": "random"}], ["scripted", "random"]),
        ([{}, {"lr": 0.1}, PQN | {"lr": 0.3}], ["ppo, lr=0.002", "ppo, lr=0.1", "pqn"]),
        ([{}, {"lr": 0.1}, {"decode": False}], ["ppo", "ppo, lr=0.1", "ppo, decode=False"]),
        ([{"_target_": "gone.A2C"}, {"_target_": "gone.PQN"}, PQN], ["A2C", "gone.PQN", "pqn"]),
        ([{"_target_": "a.Q"}, {"_target_": "b.Q"}], ["Q, agent=a.Q", "Q, agent=b.Q"]),
        ([{}, {"network": {"_target_": "gone.nets.Wide"}}], ["ppo", "ppo, network=Wide"]),
    ],
)
def test_a_name_is_the_agent_and_what_tells_it_from_its_like(agents, expected, tmp_path):
    assert names(tmp_path, *({"agent": agent} for agent in agents)) == expected


LION = {"_target_": "optax.lion"}
FADING = {"shape": "linear", "end": 0.001}


@pytest.mark.parametrize(
    ("agents", "expected"),
    [
        (
            [{"lr": 0.00123456, "clip": 0.312}, {"lr": 1.5e-5, "clip": 0.1}],
            ["lr=0.00123, clip=0.312", "lr=1.5e-05, clip=0.1"],
        ),
        ([{"lr": 0.10001}, {"lr": 0.1}, {"lr": 0.2345}], ["lr=0.10001", "lr=0.1", "lr=0.234"]),
        ([{"gamma": 0.99961}, {"gamma": 1.0}], ["gamma=0.9996", "gamma=1"]),
        ([{"num_envs": 16384}, {"num_envs": 8}], ["num_envs=16384", "num_envs=8"]),
        (
            [{"optimizer": "muon"}, {"optimizer": LION}, {"optimizer": LION | {"b1": 0.8}}],
            ["optimizer=muon", "optimizer=lion", "optimizer=lion, optimizer.b1=0.8"],
        ),
        (
            [{"optimizer": "adam"}, {"optimizer": {"_target_": "optax.adam"}}],
            ["optimizer=adam", "optimizer=optax.adam"],
        ),
        (
            [{"schedules": {"entropy": FADING | {"end": end}}} for end in (0.001, 0.002)],
            ["schedules.entropy.end=0.001", "schedules.entropy.end=0.002"],
        ),
        (
            [{"schedules": {"entropy": FADING}}, {}],
            ["schedules.entropy.end=0.001, schedules.entropy.shape=linear", ""],
        ),
    ],
)
def test_a_name_has_every_setting_that_differs_to_three_digits(agents, expected, tmp_path):
    found = names(tmp_path, *({"agent": agent} for agent in agents))
    parts = [set(name.split(", ")) - {"ppo"} for name in found]
    assert parts == [set(name.split(", ")) - {""} for name in expected]


def test_an_agents_setting_is_named_even_where_the_task_differs_too(tmp_path):
    runs = {"agent": {"lr": 0.1}}, {"agent": {"lr": 0.2}, "reward": {"name": "sparse"}}
    assert names(tmp_path, *runs) == ["ppo, reward=dense, lr=0.1", "ppo, reward=sparse, lr=0.2"]


def test_members_are_named_after_their_optimizers_arguments(tmp_path):
    own = {0: {"agent.optimizer.b1": 0.85001}, 1: {"agent.optimizer.b1": 0.95}}
    write_run(tmp_path / "run", {0: 2, 1: 1}, stored({"agent": {"optimizer": LION}}), own, rows=0)
    assert names(tmp_path) == ["ppo, optimizer.b1=0.85", "ppo, optimizer.b1=0.95"]


def test_a_levels_tuning_is_no_part_of_a_name(tmp_path):
    agents = {"gamma": 0.95}, {"gamma": 0.99}, {"gamma": 0.95, "epochs": 9}
    runs = [{"level": {"name": "put_near"}, "agent": agent} for agent in agents]
    assert names(tmp_path, *runs) == ["ppo", "ppo, gamma=0.99", "ppo, epochs=9"]


def test_another_task_shows_between_agents(tmp_path):
    sparse = {"agent": PQN, "reward": {"name": "sparse"}}
    assert names(tmp_path / "two", {}, sparse) == ["ppo, reward=dense", "pqn, reward=sparse"]
    found = names(tmp_path / "three", {}, {"agent": PQN}, sparse)
    assert found == ["ppo", "pqn", "pqn, reward=sparse"]


def test_wrappers_are_named_in_their_order(tmp_path):
    for seed, order in enumerate(["{}", "{a: {}, b: {}}", "{b: {}, a: {}}"]):
        config = write_run(tmp_path / str(seed), {seed: 3 - seed}) / "config.yaml"
        config.write_text(f"wrappers: {order}\n{config.read_text()}")
    assert names(tmp_path) == ["ppo", "ppo, wrappers=a+b", "ppo, wrappers=b+a"]


RUNS = {"agent": {"lr": 0.1}}, {"agent": {"lr": 0.2}}, {"agent": PQN}


def test_a_label_replaces_a_name_or_a_part(tmp_path):
    labels = {"ppo": "PPO", "ppo, lr=0.2": "Fast", "pqn": "PQN"}
    assert names(tmp_path, *RUNS, labels=labels) == ["PPO, lr=0.1", "Fast", "PQN"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"pqnn": "PQN"}, "Did you mean 'pqn'"),
        ({"pqn": " "}, "is empty"),
        ({"lr=0.1": "lr=0.2"}, "Two groups of one level"),
    ],
)
def test_a_bad_label_is_refused(labels, message, tmp_path):
    with pytest.raises(InputError, match=message):
        names(tmp_path, *RUNS, labels=labels)


def test_a_name_keeps_its_colour_whatever_its_rank(tmp_path):
    for level, score in (("mining", 1), ("rocket", 3)):
        settings = {"level": {"name": level}}
        write_run(tmp_path / level / "a", {0: 2}, settings, logged=validating([2]))
        settings = stored(settings | {"agent": PQN})
        write_run(tmp_path / level / "b", {0: score}, settings, logged=validating([score]))
    shown = coloured(by_level(read_members([tmp_path]))).values()
    mining, rocket = ([(group.label, colour) for group, colour in each] for each in shown)
    assert mining == rocket[::-1] and mining[0][1] != mining[1][1]
