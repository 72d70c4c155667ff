import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.agents import train
from factoriax.agents.curriculum import Curriculum
from factoriax.agents.devices import AXIS
from factoriax.agents.imitation import Lesson
from factoriax.agents.rollout import Actors, Step
from factoriax.agents.scripted import scripted_player
from factoriax.agents.settings import AgentConfig, CurriculumConfig
from factoriax.compiling import quick_jit

SIZE = 64
ENV, PARAMS = factoriax.make("mining", radius=1)


def on_one_device(function, *arguments):
    mapped = jax.vmap(lambda _: function(*arguments), axis_name=AXIS)
    return jax.tree.map(lambda leaf: np.asarray(leaf)[0], quick_jit(mapped)(jnp.zeros(1)))


def start(curriculum):
    obs, batch = factoriax.VectorEnv(ENV, SIZE).reset(jax.random.key(0), PARAMS)
    return *curriculum.init(batch, PARAMS), Actors(batch, obs, (), {}, jnp.ones(SIZE, bool), None)


def rollout(ended, solved=False):
    flags = {"ended": jnp.full((1, SIZE), ended), "solved": jnp.full((1, SIZE), solved)}
    return Step(**dict.fromkeys(Step._fields) | flags | {"reward": jnp.zeros((1, SIZE))})


def test_scripted_starts_begin_near_the_goal_and_move_back_on_success():
    config = CurriculumConfig("scripted", stages=4, true_starts=0)
    curriculum = Curriculum(config, ENV, scripted_player(ENV.level))

    def play():
        def restart(carry, key):
            carry = curriculum.restart(*carry, rollout(True, solved=True), PARAMS, key)
            return carry, (carry[1].back, carry[0].began, carry[2].whole)

        first = start(curriculum)
        _, seen = jax.lax.scan(restart, first, jax.random.split(jax.random.key(1), 3))
        return first[0].states.items_mined.sum(axis=-1), *seen

    mined, back, began, reported = on_one_device(play)
    assert (np.diff(mined, axis=1) > 0).all()
    assert (mined[:, -1] == 29).all()
    assert back.tolist() == [0, 1, 2]
    assert [set(stages) for stages in began] == [{3}, {2, 3}, {1, 2, 3}]
    assert not reported.any()


def test_one_environments_furthest_state_restarts_the_stalled_others():
    curriculum = Curriculum(CurriculumConfig("own", true_starts=0.5, patience=1), ENV, None)

    def play():
        bank, frontier, actors = start(curriculum)
        unlocked = actors.batch.achievements_unlocked.at[5, :2].set(True)
        actors = actors.replace(batch=actors.batch.replace(achievements_unlocked=unlocked))
        actors = actors.replace(whole=jnp.arange(SIZE) >= 56)
        key = jax.random.key(1)
        _, _, after = curriculum.restart(bank, frontier, actors, rollout(False), PARAMS, key)
        same_map = (after.batch.tiles.label == actors.batch.tiles.label[5]).all(axis=1)
        return after.whole, after.batch.achievements_unlocked.sum(axis=1), same_map

    reported, reached, same_map = on_one_device(play)
    assert reported[56:].all()  # however long they stall, or the metrics would leave out failures
    assert 14 < reported[:56].sum() < 42
    np.testing.assert_array_equal(reached, np.where(reported, 0, 2))
    np.testing.assert_array_equal(same_map, ~reported)


@pytest.mark.parametrize(
    ("update", "share", "active"), [(0, 1, 1), (1, 0.5, 1), (7, 0, 1), (8, 0, 0)]
)
def test_the_teacher_hands_over_and_then_leaves(update, share, active):
    config = AgentConfig(num_envs=2, rollout_steps=2, imitation_steps=32)
    lesson = Lesson.at(config, None, jnp.int32(update))
    assert (lesson.teacher_share, lesson.active) == (share, active)


def test_a_short_solution_fills_every_stage():
    env, params = factoriax.make("go_to_machine", radius=1)
    curriculum = Curriculum(CurriculumConfig("scripted"), env, scripted_player(env.level))

    def play():
        batch = jax.vmap(env.start, (0, None))(jax.random.split(jax.random.key(0), 16), params)
        return curriculum.init(batch, params)[0].states.timestep

    for times in np.asarray(quick_jit(play)()):
        counts = np.bincount(times)
        assert (np.diff(times) >= 0).all()
        assert 1 <= counts.min() >= counts.max() - 1
        assert 2 <= len(counts) < 16


@pytest.mark.slow
@pytest.mark.guard
def test_a_curriculum_logs_the_episodes_that_evaluation_would(tmp_path):
    idle = "level=go_to_machine reward=sparse agent.lr=0 agent.curriculum.source=own"
    quick = (
        "total_steps=4e5 agent.hidden=[8] agent.epochs=1 eval.episodes=4096 eval.every_steps=1e9"
    )
    results = train(f"{idle} {quick} replay.enabled=false wandb.mode=disabled run_dir={tmp_path}")
    rows = [row for row in results.metrics[5:] if "episode/count" in row]
    counts = [row["episode/count"] for row in rows]
    logged = np.average([row["episode/length"] for row in rows], weights=counts)
    assert logged == pytest.approx(results.summary["eval"]["length"], rel=0.08)
