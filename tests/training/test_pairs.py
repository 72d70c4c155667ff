"""Every feature on every kind of environment: it is traced, or refused with its reason."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.analysis import Recording
from factoriax.errors import InputError
from factoriax.game.env.requirements import REQUIREMENTS
from factoriax.trainer.building.algorithms import bound, vocabulary_for
from factoriax.trainer.building.members import hyperparameters_of
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.host.population import Population
from factoriax.trainer.loop.evaluation import Player, evaluate
from factoriax.trainer.runs.planning import make_plan
from tests.test_packaging import ROOT
from tests.toy import SMALL

KINDS = {
    "level": "level=go_to_machine",
    "team": "level=team_relay",
    "mix": "level=[go_to_machine,team_mining] observation.radius=2",
    "blueprint": "level=factory_haul level.tasks=2",
    "embodied": "level=factory_haul level.tasks=2 level.mode=embodied",
    "own": "level._target_=tests.toy.Toy",
}
FEATURES = {
    "memory": "agent.memory=8",
    "convolutions": "agent.torso=cnn",
    "pqn": "agent._target_=factoriax.agents.PQN",
    "random": "agent._target_=factoriax.agents.Random",
    "scripted": "agent._target_=factoriax.agents.Scripted",
    "reward terms": "reward.terms.sparse=2 reward.terms.time_cost=1",
    "records": "agent.bonus=records",
    "rnd": "agent.bonus=rnd",
    "imitation": "agent.imitation_steps=128",
    "curriculum": "agent.curriculum.source=scripted agent.curriculum.stages=2",
    "own states": "agent.curriculum.source=own",
    "search": "agent.curriculum.source=search agent.imitation_batch=8",
    "starts": "agent.starts._target_=factoriax.agents.starts.Learnability",
    "skills": "skills=true",
    "wrapper": "wrappers.sticky._target_=examples.own_wrapper.StickyActions",
}
REFUSED = {
    "convolutions": {"own": "CNN needs"},
    "scripted": {"embodied": "not played as a blueprint", "own": "scripted player walks"},
    "imitation": {"embodied": "not played as a blueprint", "own": "scripted player walks"},
    "reward terms": {"own": "takes no reward"},
    "records": {"own": "not played on a Factoriax map"},
    "curriculum": {"own": "scripted player walks"},
    "own states": {"blueprint": "has none", "embodied": "has none", "own": "has no player"},
    "search": dict.fromkeys(
        ("team", "mix", "blueprint", "embodied", "own"), "search plans for one"
    ),
    "skills": dict.fromkeys(("blueprint", "own"), "Skills walk a player"),
}
# Features are traced together, which is quicker, and shows that they combine with each other too.
TOGETHER = (
    ("memory", "reward terms", "records", "imitation", "curriculum", "starts", "skills", "wrapper"),
    ("convolutions", "rnd", "own states"),
    ("pqn", "memory", "search", "starts"),
    ("random", "skills"),
    ("scripted", "wrapper"),
)


def overrides(kind, features):
    learns = not {"random", "scripted"} & set(features)
    small = [*SMALL, "agent.vocabulary=full", "total_steps=640"] if learns else []
    return [*small, *" ".join([KINDS[kind], *map(FEATURES.get, features)]).split()]


def traced(kind, features):
    """The shapes of an evaluation of each level, after those of an update."""
    plan = make_plan(load_config(overrides(kind, features)))
    config, algorithm, tasks = plan.settings, plan.algorithm, plan.tasks
    algorithm, weights = bound(algorithm, tasks, vocabulary_for(algorithm, tasks)), ()
    if algorithm.learns:
        numbers = hyperparameters_of(config, algorithm)
        population = Population(algorithm, tasks, [0], numbers, jax.devices()[:1])
        after = jax.eval_shape(population.update, *population.arguments)[0]
        assert jax.tree.structure(after) == jax.tree.structure(population.shapes)
        weights = jax.eval_shape(lambda weights: weights, after.weights)

    def play(weights):
        player, block = Player(algorithm, weights, False, {}), jnp.uint32(0)
        benchmarks = [task.env.capabilities.benchmark for task in tasks]
        cases = jax.tree.map(lambda a: a[:2], [b and b.held_out("test", 2, 0) for b in benchmarks])
        return evaluate(tasks, player, jax.random.key(0), 2, block, 2, cases)

    return jax.eval_shape(play, weights)


def test_every_feature_is_traced():
    assert {feature for group in TOGETHER for feature in group} == set(FEATURES)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("group", TOGETHER, ids=lambda group: group[0])
def test_features_combine(kind, group):
    features = [name for name in group if kind not in REFUSED.get(name, {})]
    for evaluation in traced(kind, features):
        assert {"return", "length", "score", "success"} <= evaluation.episodes.sums.keys()


@pytest.mark.parametrize(("feature", "kind"), [(f, k) for f in REFUSED for k in REFUSED[f]])
def test_a_pair_with_no_meaning_is_refused_with_its_reason(feature, kind):
    with pytest.raises(InputError, match=re.escape(REFUSED[feature][kind])):
        traced(kind, [feature])


def test_the_docs_have_a_row_for_each_requirement():
    section = (ROOT / "docs" / "wrappers.md").read_text("utf-8").partition("## What combines")[2]
    assert re.findall(r"<!-- (\w+) -->", section) == list(REQUIREMENTS)


def trained(folder, *words):
    return factoriax.train([*" ".join(words).split(), f"run_dir={folder}", "wandb.mode=disabled"])


@pytest.mark.slow
@pytest.mark.guard
@pytest.mark.parametrize("kind", ["team", "embodied"])
def test_a_sample_of_the_pairs_trains_and_is_replayed(kind, tmp_path):
    features = [name for name in TOGETHER[0] if kind not in REFUSED.get(name, {})]
    words = *overrides(kind, features), "level.max_timesteps=24", "devices=1"
    results = trained(tmp_path, *words)
    assert all(np.isfinite(row["ppo/value_loss"]) for row in results.metrics)
    assert any("reward_terms/time_cost" in row for row in results.metrics)
    assert len(Recording.load(tmp_path / "episode.npz")) > 0


@pytest.mark.slow
@pytest.mark.guard
def test_a_team_learns_from_a_scripted_curriculum(tmp_path):
    words = "level=team_relay agent.curriculum.source=scripted seed=7 replay.enabled=false"
    assert trained(tmp_path, words).summary["eval"]["success_rate"] >= 0.9
