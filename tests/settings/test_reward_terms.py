"""How typed reward terms join the level's default reward, or the terms of a file."""

import shutil
import sys
from pathlib import Path

import pytest

from factoriax.game.env.base import reward_terms_of
from factoriax.trainer.command import train as cli
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.runs.earlier import with_earlier_settings
from factoriax.trainer.runs.planning import make_plan, request_for
from factoriax.trainer.storage.folder import RunFolder

DATA = Path(__file__).parents[1] / "data"
COST = "reward.terms.time_cost.cost=0.02"


@pytest.fixture(autouse=True)
def files(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("reward").mkdir()
    Path("reward/lone.yaml").write_text("terms: {pallet_filling: 0.5}")
    Path("reward/weights.yaml").write_text("achievement_weights: {pallet_filled: 2}")


def paid(config):
    """The name that the run stores, and the weight of each term that it is paid."""
    plan = make_plan(config)
    stored, terms = plan.settings, plan.tasks[0].env.reward_fn.terms
    assert reward_terms_of(make_plan(stored).tasks[0].env) == tuple(terms)  # as on a resume
    return stored.reward.name, {name: weight for name, (weight, _) in terms.items()}


@pytest.mark.parametrize(
    ("command", "default"),
    [
        ("level=craft_pallets", "shaped"),
        ("level=mining", "sparse"),
        ("level=[mining,fill_pallet]", "default"),
        ("level=factory_haul", "shaped"),
        (f"level=file level.path={DATA / 'level_v2.yaml'}", "shaped"),
        ("reward=dense", "dense"),
    ],
)
def test_a_typed_term_is_added_to_the_reward(command, default):
    config = load_config([*command.split(), COST])
    assert paid(config) == (default, {default: 1, "time_cost": 1})


@pytest.mark.parametrize(
    ("command", "name", "weights"),
    [
        ("reward.terms.shaped=0.5", "shaped", {"shaped": 0.5}),
        ("reward.terms={time_cost:2}", "shaped", {"shaped": 1, "time_cost": 2}),
        ("reward=weights reward.terms.achievements=2", "shaped", {"shaped": 1, "achievements": 2}),
        (f"reward.name=null {COST}", None, {"time_cost": 1}),
        ("reward=lone", None, {"pallet_filling": 0.5}),
        ("reward=lone reward.terms.pallet_filling=2", None, {"pallet_filling": 2}),
        ("reward=lone reward.terms.pallet_filling.item=wire", None, {"pallet_filling": 0.5}),
        (f"reward=lone {COST}", None, {"pallet_filling": 0.5, "time_cost": 1}),
        (
            f"reward._target_=factoriax.engine.rewards.free {COST}",
            None,
            {"free": 1, "time_cost": 1},
        ),
        (
            "reward=quick_fill ~reward.terms.mining reward.terms.wall_hit_cost=3",
            None,
            {"pallet_filling": 1, "wall_hit_cost": 3},
        ),
    ],
)
def test_what_is_paid(command, name, weights):
    assert paid(load_config(command.split(), config_dir=".")) == (name, weights)


def test_a_stored_run_of_terms_alone_keeps_them_alone():
    folder = RunFolder(shutil.copytree(DATA / "runs_v2/pqn_gru", "run"))
    folder.write_config(make_plan(load_config(["agent=pqn", "reward.name=null", COST])).settings)
    resumed = with_earlier_settings(load_config(["run_dir=run", COST]))
    repeated = load_config(*request_for([], "run", "config"))
    assert paid(resumed) == paid(repeated) == (None, {"time_cost": 1})


@pytest.mark.parametrize(
    "swept",
    [
        "reward=quick_fill reward.terms.wall_hit_cost=range(2,4)",
        "reward=quick_fill ++reward.terms.wall_hit_cost=sort(choice(3,2))",
        "reward.terms.wall_hit_cost.cost=0.05 reward.terms.wall_hit_cost=float(choice(2,3))",
        "--config-dir=. --config-name=swept reward.terms.wall_hit_cost.cost=0.05",
    ],
)
def test_a_swept_weight_keeps_the_rest_of_its_term(swept, monkeypatch):
    Path("swept.yaml").write_text(
        "defaults: [train, _self_]\nhydra: {sweeper: {params: {reward.terms.wall_hit_cost: '2,3'}}}"
    )
    seen = []

    class Results:
        objective = 0.0

        def __init__(self, plan):
            seen.append(plan.settings.reward.terms["wall_hit_cost"])

    monkeypatch.setattr("factoriax.trainer.runs.training.run", Results)
    # Setting up the log would close the streams that pytest captures.
    monkeypatch.setattr("hydra._internal.logging_config.configure_logging", lambda _: None)
    monkeypatch.setattr(sys, "argv", ["train.py", "--multirun", *swept.split(), "run_dir=sweep"])
    cli.main()
    assert seen == [{"cost": 0.05, "weight": 2}, {"cost": 0.05, "weight": 3}]
