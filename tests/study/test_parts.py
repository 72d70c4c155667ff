"""The pruner, the search space's grammar, and the members that trials side by side become."""

import pytest

from factoriax.errors import InputError
from factoriax.trainer.building.members import members_of
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.overrides import parsed

optuna = pytest.importorskip("optuna", minversion="5")

from factoriax.trainer.command.study.pruning import LeadersPruner  # noqa: E402
from factoriax.trainer.command.study.space import distribution_of, expression_of  # noqa: E402

QUICK, SLOW = {100: 0.0, 200: 0.5, 300: 1.0}, {100: 0.0, 1000: 0.5}


@pytest.mark.parametrize(
    ("finished", "curve", "is_pruned"),
    [
        ([], {900: 0.0}, False),
        ([QUICK], {110: -5.0}, False),  # the leader is not known so early
        ([QUICK], {290: 0.1}, True),  # at a step that the leader never reported
        ([QUICK], {290: 0.6}, False),  # behind, but within the lag and the margin
        ([QUICK], {200: 0.6, 290: 0.1}, False),  # one poor validation
        ([QUICK], {350: 0.9}, False),
        ([QUICK], {370: 0.9}, True),  # the leader was done long before
        ([QUICK], {370: 1.5}, False),
        ([QUICK, SLOW, SLOW], {370: 0.9}, False),  # it would still be among the best
        ([QUICK, QUICK, SLOW, SLOW, SLOW], {370: 0.9}, True),
    ],
)
def test_a_trial_is_pruned_once_it_is_behind_the_leaders(finished, curve, is_pruned):
    study = optuna.create_study(direction="maximize", pruner=LeadersPruner())
    for one in finished:
        study.add_trial(optuna.create_trial(value=max(one.values()), intermediate_values=one))
    trial = study.ask()
    for step, value in curve.items():
        trial.report(value, step)
    assert trial.should_prune() == is_pruned


@pytest.mark.parametrize(
    "text",
    [
        "choice(adam,muon)",
        "choice([64,64],[128])",
        "interval(0.7,0.98)",
        "tag(log,interval(0.0001,0.01))",
        "tag(log,int(interval(8,512)))",
        "range(2,8,2)",
        "range(0.25,1,0.25)",
    ],
)
def test_an_expression_comes_back_from_its_distribution(text):
    assert expression_of(distribution_of(*parsed([f"key={text}"]))) == text


def test_lists_under_each_are_read_side_by_side():
    lists = ["members.each.agent.lr=[0.1,0.2]", "members.each.agent.clip=[0.3,0.4]"]
    members = members_of(load_config([*lists, "num_seeds=2"]))
    assert [[*one.settings.values()] for one in members] == [[0.1, 0.3]] * 2 + [[0.2, 0.4]] * 2
    with pytest.raises(InputError, match="of one length"):
        members_of(load_config([*lists, "members.each.agent.gamma=[0.9]"]))
