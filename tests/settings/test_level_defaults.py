"""The reward and the objective that a run gets when it names none, and its last warning."""

import dataclasses
import shlex
import shutil
from pathlib import Path

import jax.numpy as jnp
import pytest

import factoriax
from factoriax import LEVELS, Level
from factoriax.engine.rewards import dense_craft_reward, sparse_mining_reward
from factoriax.game.levels.scenarios import SCENARIOS
from factoriax.tools.report.groups import by_level
from factoriax.tools.report.reading import read_members
from factoriax.trainer.building.environments import build_tasks, spelled_out
from factoriax.trainer.building.levels import parts_of
from factoriax.trainer.building.members import members_of, value_of
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.search import progress_file
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.tracking.gaming import gaming_warnings
from tests.analysis.made_up_runs import write_run
from tests.analysis.test_gaming import RISING, rows
from tests.toy import Toy

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
EDITOR_FILE = DATA / "conformance" / "levels" / "bare.json"
FILES = [DATA / "level_v1.yaml", DATA / "level_v2.yaml", *(ROOT / "examples" / "levels").iterdir()]
OWN = "level._target_=tests.settings.test_level_defaults"


def stockpile(count=1):
    return dataclasses.replace(LEVELS["craft_pallets"], name="stockpile")


def sandbox():
    return dataclasses.replace(LEVELS["craft_pallets"], goal=lambda state: jnp.zeros((), bool))


class Aimless(Toy):
    def advance(self, key, state, action, params):
        state, outcome = super().advance(key, state, action, params)
        return state, outcome._replace(info=outcome.info | {"success": False})


def prepared(*overrides):
    config = load_config(overrides)
    tasks = build_tasks(config)
    return spelled_out(config, tasks), tasks


def test_every_level_but_the_published_ones_is_shaped_by_default():
    base = LEVELS["craft_pallets"]
    own = Level(
        name="own",
        generate=base.generate,
        params=base.params,
        goal=base.goal,
        dense="dense_craft",
        potential=base.potential,
    )
    ours = [level for level in LEVELS.values() if level not in SCENARIOS.values()]
    for level in (*ours, own, *FILES, EDITOR_FILE):
        assert list(factoriax.make(level)[0].reward_fn.terms) == ["task", "shaping"]
    assert {level.reward for level in SCENARIOS.values()} == {"sparse"}
    assert factoriax.make("craft_pallets", "dense")[0].reward_fn is dense_craft_reward


def test_a_mix_of_different_defaults_is_stored_apart_from_one_that_had_dense(tmp_path):
    config, _ = prepared("level=[craft_pallets,mining]")
    folder = RunFolder(tmp_path)
    folder.write_config(config)
    craft, mining = (task.env.reward_fn for task in build_tasks(folder.read_config()))
    assert (list(craft.terms), mining) == (["task", "shaping"], sparse_mining_reward)

    shutil.copy(DATA / "mix_config_v2.yaml", tmp_path / "config.yaml")
    paid = [task.env.reward_fn for task in build_tasks(folder.read_config())]
    assert paid == [dense_craft_reward, sparse_mining_reward]
    assert folder.read_config().objective == "success_rate"


def test_a_stored_mix_of_factory_levels_and_a_stored_search_keep_their_rewards():
    assert RunFolder(DATA / "factory_policy").read_config().reward.name is None
    assert progress_file.read(DATA / "search_v1.json")["settings"]["reward.name"] == "classic"


@pytest.mark.parametrize(
    ("overrides", "objective"),
    [
        (["level=pickup_machines"], "success_then_score"),
        (["level=team_relay"], "success_then_score"),
        (["level=file", f"level.path={FILES[1]}"], "success_then_score"),
        (["level=[easy_rocket,science_tiers]"], "success_then_score"),
        ([f"{OWN}.stockpile"], "success_then_score"),
        (["level._target_=tests.toy.Toy"], "success_then_score"),
        (["level=science_tiers"], "score"),
        (["level=file", f"level.path={EDITOR_FILE}"], "score"),
        (["level=factory_scale"], "score"),
        ([f"{OWN}.sandbox"], "score"),
        ([f"{OWN}.Aimless"], "score"),
        (["level=pickup_machines", "objective=return"], "return"),
    ],
)
def test_the_default_objective_is_what_the_level_asks(overrides, objective):
    assert prepared(*overrides)[0].objective == objective


def test_a_level_with_an_unknown_objective_is_refused():
    with pytest.raises(ValueError, match="Choose from: success_then_score, score"):
        dataclasses.replace(LEVELS["mining"], objective="succes")


def test_success_comes_first_and_the_score_breaks_ties():
    ascending = [
        (0, -3),
        (0, 1000),
        (0, 1001),
        (0, 3e38),
        (1 / 65_536, -3e38),
        (0.9, 5),
        (0.99, 1.7),
    ]
    values = [value_of("success_then_score", {"success_rate": a, "score": b}) for a, b in ascending]
    assert values == sorted(set(values))
    assert values[-1] == pytest.approx(0.99)


@pytest.mark.parametrize(
    ("level", "order"),
    [("pickup_machines", ["solves", "scores"]), ("science_tiers", ["scores", "solves"])],
)
def test_a_report_ranks_by_what_the_level_asks(level, order, tmp_path):
    for name, success, score in (("scores", 0.5, 5.0), ("solves", 0.99, 1.7)):
        settings = {"level": {"name": level}, "agent": {"lr": success}}
        row = {"eval/score": score, "eval/success_rate": success}
        write_run(tmp_path / name, {0: 1}, settings, logged=lambda *_, row=row: row)
    assert [group.runs[0] for group in by_level(read_members([tmp_path]))[level]] == order


def warnings_of(overrides, prefix="episode/", **curves):
    config, tasks = prepared(*overrides)
    logged = [{"seed": config.seed} | row for row in rows(RISING, prefix=prefix, **curves)]
    return config, list(gaming_warnings(config, members_of(config), tasks, logged))


@pytest.mark.parametrize(
    ("overrides", "prefix"),
    [
        (["level=craft_pallets", "reward=dense", "level.max_timesteps=50"], "episode/"),
        (["level=file", f"level.path={FILES[0]}", "reward.terms.time_cost.cost=-1"], "episode/"),
        ([f"{OWN}.stockpile", "level.count=3", "reward=achievements"], "episode/"),
        (["level=[mining,belt_line]", "agent.gamma=0.9"], "levels/belt_line/"),
    ],
)
def test_the_warning_gives_a_command_that_audits_the_same_reward(overrides, prefix):
    config, [warning] = warnings_of(overrides, prefix)
    program, command, *typed = shlex.split(warning.splitlines()[-1])
    assert (program, command) == ("factoriax", "audit")
    audited, _ = prepared(*typed)
    assert (audited.level, audited.reward) == (parts_of(config.level)[-1][0], config.reward)
    assert audited.agent["gamma"] == config.agent["gamma"]


def test_there_is_no_warning_without_a_goal_or_on_a_scenario_that_progresses():
    assert not warnings_of([f"{OWN}.sandbox", "reward=dense"])[1]
    assert not warnings_of(["level=easy_rocket"], scores=RISING)[1]
    assert warnings_of(["level=easy_rocket", "reward=dense_craft"])[1]


@pytest.mark.slow
def test_a_gamed_run_ends_with_the_warning(tmp_path, capsys):
    quiet = "wandb.mode=disabled", "replay.enabled=false", f"run_dir={tmp_path}"
    results = factoriax.train(["level=craft_pallets", "reward=dense", *quiet])
    assert results.summary["eval"]["success_rate"] < 0.05
    last = capsys.readouterr().err.splitlines()[-1]
    assert last == "  factoriax audit level=craft_pallets reward=dense agent.gamma=0.99"
