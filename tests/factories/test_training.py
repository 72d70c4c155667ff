import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from factoriax.agents.networks import TileHead
from factoriax.agents.starts import Learnability

import factoriax
from factoriax.analysis import Recording
from factoriax.errors import InputError
from factoriax.factories import Submission
from factoriax.game.env.base import shapes_of
from factoriax.game.factories.pieces import action_for
from factoriax.tools.cli import main
from factoriax.trainer.loop.devices import AXIS
from factoriax.training import Episodes, Transition
from tests.toy import TOY

POLICY = Path(__file__).parents[2] / "results" / "policies" / "factories"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("level=mining level.mode=embodied", "level.mode is for level=factory_haul"),
        ("level=[mining,craft_miners] level.missing=2", "level.missing is for"),
        ("level=[factory_haul,mining]", "cannot mix factory levels with others"),
        ("level=factory_haul level.layout=fixed", "takes no level.layout"),
        ("level=factory_haul level.mode=embodied agent=scripted", "not played as a blueprint"),
        ("level=factory_repair level.missing=2", "draws its own faults"),
        ("level=factory_smelt agent=ppo_tiles agent.network.side=8", "must be at least 10"),
        ("level=mining agent=ppo_tiles", "not played as a blueprint"),
        ("level=[factory_rate,factory_rocket]", "factory_rocket"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, command, cause):
    with pytest.raises(InputError, match=cause):
        factoriax.train([*command.split(), f"run_dir={tmp_path / 'run'}"])
    assert not (tmp_path / "run").exists()


def test_learnability_comes_to_prefer_the_starts_that_are_won_half_the_time():
    class Coins:
        """A start is its chance of success: mostly 0 or 1, and for one in ten 0.5."""

        def start(self, key, params):
            draw = jax.random.uniform(key)
            return jnp.where(draw < 0.1, 0.5, draw > 0.55)

    env, source, size = Coins(), Learnability(pool=64), 128

    def play(carry, key):
        (state, running), keys = carry, jax.random.split(key)
        won = jax.random.uniform(keys[0], (1, size)) < running.states
        steps = Transition(*[None] * 9)._replace(ended=jnp.ones_like(won), success=won)
        state, _, running = source.restart(state, env, None, running, steps, keys[1])
        return (state, running), running

    def run(key):
        first = (
            source.init(env, None, jnp.zeros(size)),
            Episodes(jnp.zeros(size), jnp.ones(size) > 0),
        )
        return jax.lax.scan(play, first, jax.random.split(key, 60))[1]

    chances, reported = jax.jit(jax.vmap(run, axis_name=AXIS))(
        jax.random.split(jax.random.key(0), 1)
    )
    fair, reported = np.asarray(chances[0, 30:] == 0.5), np.asarray(reported[0, 30:])
    assert fair[reported].mean() == pytest.approx(0.1, abs=0.04) and fair[~reported].mean() > 0.5


@pytest.mark.slow
@pytest.mark.guard
def test_hauling_is_learned_from_the_score_and_replayed(tmp_path):
    """Seeds reach 100% by 1.2e5 steps. Before that, success turns on the processor's rounding."""
    settings = "level=factory_haul level.tasks=512 total_steps=2e5 eval.episodes=64 devices=1"
    results = factoriax.train([*settings.split(), "wandb.mode=disabled", f"run_dir={tmp_path}"])
    figures, last = results.summary["eval"], results.metrics[-1]
    assert figures["success_rate"] > 0.9 > 0.1 > results.metrics[0]["episode/score"]
    assert last["episode/score"] > 0.9 and last["episode/success"] > 0.9
    assert figures["return"] > figures["score"] + 0.3
    assert len(Recording.load(tmp_path / "episode.npz")) > 62


@pytest.mark.slow
@pytest.mark.guard
def test_hauling_is_learned_with_a_memory(tmp_path):
    settings = "level=factory_haul agent=ppo_gru level.tasks=512 total_steps=2e5 eval.episodes=64"
    quiet = "devices=1", "replay.enabled=false", "wandb.mode=disabled", f"run_dir={tmp_path}"
    assert factoriax.train([*settings.split(), *quiet]).summary["eval"]["success_rate"] > 0.9


@pytest.mark.slow
@pytest.mark.guard
@pytest.mark.parametrize("policy", [POLICY, Path(__file__).parents[1] / "data" / "factory_policy"])
def test_a_stored_policy_solves_fresh_tasks(capsys, policy):
    command = "--level factory_smelt --fresh --seed 5 --episodes 32 --json"
    main(["eval", str(policy), *command.split()])
    figures = json.loads(capsys.readouterr().out)
    assert figures["tasks"] == "fresh" and figures["success_rate"] > 0.8


@pytest.mark.slow
@pytest.mark.guard
def test_an_evaluation_reports_each_part_and_its_submission_scores_the_same(tmp_path, capsys):
    saved = "--submission", str(tmp_path / "mine.json")
    main(["eval", str(POLICY), "--level", "factory_rocket", "--json", *saved])
    figures = json.loads(capsys.readouterr().out)
    marks = Submission.load(saved[1]).marks()["factory_rocket"]
    assert figures["tasks"] == marks["tasks"] == "factories-v2" and marks["score"] > 0
    assert marks["by_item"] == pytest.approx(figures["by_item"]) and len(marks["by_item"]) == 5


def test_the_published_policy_is_small():
    assert 0 < sum(path.stat().st_size for path in POLICY.rglob("*")) < 5e6


def test_the_head_for_each_tile_reads_no_worked_out_plane_and_points_at_its_tiles():
    env, params = factoriax.make("factory_haul")
    obs = jax.tree.map(lambda a: np.zeros((1, *a.shape), a.dtype), shapes_of(env, params)[0])
    raw = {name: value for name, value in obs.items() if name not in ("carries", "lacks")}
    outputs, _ = jax.jit(TileHead(4, 1, side=8).init_with_output)(jax.random.key(0), raw)
    assert outputs["policy"].shape == (1, env.num_actions)
    assert (
        outputs["policy"][0, action_for(5, 7, 3)] != 0 == outputs["policy"][0, action_for(5, 8, 3)]
    )


@pytest.mark.slow
def test_learnability_trains_with_any_environment(tmp_path):
    starts = "agent.starts._target_=factoriax.agents.starts.Learnability", "agent.starts.pool=16"
    results = factoriax.train(
        [*TOY, *starts, "total_steps=6400", "agent.lr=0.01", f"run_dir={tmp_path}"]
    )
    assert results.summary["eval"]["score"] > 4 and 0 < results.metrics[-1]["ppo/pool_success"] <= 1
