import jax
import jax.numpy as jnp
import numpy as np
import pytest
from factoriax.agents import Encoder
from factoriax.agents.starts import Curriculum
from factoriax.agents.warm_start import WarmStart

import factoriax
from factoriax import train
from factoriax.common.compiling import quick_jit
from factoriax.trainer.loop.devices import AXIS
from factoriax.training import CurriculumConfig, Episodes, Transition, choose

SIZE = 64
ENV, PARAMS = factoriax.make("mining", radius=1)


def on_one_device(function, *arguments):
    mapped = jax.vmap(lambda _: function(*arguments), axis_name=AXIS)
    return jax.tree.map(lambda leaf: np.asarray(leaf)[0], quick_jit(mapped)(jnp.zeros(1)))


def start(curriculum):
    _, states = factoriax.VectorEnv(ENV, SIZE).reset(jax.random.key(0), PARAMS)
    return curriculum.init(ENV, PARAMS, states), Episodes(states, jnp.ones(SIZE, bool))


def restart(curriculum, state, running, ended, key):
    """After a rollout of one step, in which all the episodes were won or none ended."""
    flags = dict.fromkeys(("ended", "success"), jnp.full((1, SIZE), ended))
    step = dict.fromkeys(Transition._fields) | flags | {"env_reward": jnp.zeros((1, SIZE))}
    state, over, new = curriculum.restart(state, ENV, PARAMS, running, Transition(**step), key)
    return state, choose(over, new, running)


def test_scripted_starts_begin_near_the_goal_and_move_back_on_success():
    curriculum = Curriculum(CurriculumConfig("scripted", stages=4, true_starts=0))

    def play():
        def win(carry, key):
            state, running = restart(curriculum, *carry, True, key)
            return (state, running), (state.shared.back, state.per_env.began, running.reported)

        first = start(curriculum)
        _, seen = jax.lax.scan(win, first, jax.random.split(jax.random.key(1), 3))
        return first[0].per_env.states.items_mined.sum(axis=-1), *seen

    mined, back, began, reported = on_one_device(play)
    assert (np.diff(mined, axis=1) > 0).all()
    assert (mined[:, -1] == 29).all()
    assert back.tolist() == [0, 1, 2]
    assert [set(stages) for stages in began] == [{3}, {2, 3}, {1, 2, 3}]
    assert not reported.any()


def test_one_environments_furthest_state_restarts_the_stalled_others():
    curriculum = Curriculum(CurriculumConfig("own", true_starts=0.5, patience=1))

    def play():
        state, (states, _) = start(curriculum)
        unlocked = states.achievements_unlocked.at[5, :2].set(True)
        running = Episodes(states.replace(achievements_unlocked=unlocked), jnp.arange(SIZE) >= 56)
        _, after = restart(curriculum, state, running, False, jax.random.key(1))
        same_map = (after.states.tiles.label == states.tiles.label[5]).all(axis=1)
        return after.reported, after.states.achievements_unlocked.sum(axis=1), same_map

    reported, reached, same_map = on_one_device(play)
    assert reported[56:].all()  # however long they stall, or the metrics would leave out failures
    assert 14 < reported[:56].sum() < 42
    np.testing.assert_array_equal(reached, np.where(reported, 0, 2))
    np.testing.assert_array_equal(same_map, ~reported)


@pytest.mark.parametrize(("done", "share"), [(0, 1), (0.125, 0.5), (0.25, 0), (1, 0)])
def test_the_teacher_hands_over_in_the_first_quarter(done, share):
    own, label, uniform = jnp.zeros(100, int), jnp.ones(100, int), jnp.arange(100) / 100
    warm_start = WarmStart(Encoder(2, (0, 1)), jnp.float32(done), has_one_solution=False)
    assert warm_start.overrule(own, label, uniform).mean() == pytest.approx(share)
    assert warm_start._replace(has_one_solution=True).overrule(own, label, uniform).all()


def test_a_short_solution_fills_every_stage():
    env, params = factoriax.make("go_to_machine", radius=1)
    curriculum = Curriculum(CurriculumConfig("scripted"))

    def play():
        batch = jax.vmap(env.start, (0, None))(jax.random.split(jax.random.key(0), 16), params)
        return curriculum.init(env, params, batch).per_env.states.timestep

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
