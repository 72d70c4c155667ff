import jax
import numpy as np
import pytest

import factoriax
from factoriax.engine import Action, BlockType, Direction, Machine
from factoriax.errors import InputError
from factoriax.factories import PIECES, Submission, frozen_tasks, piece
from factoriax.features import agreeing, ports_of
from factoriax.game.env.wrappers import scoring_late
from factoriax.game.factories.pieces import action_for, counts, stop_action
from factoriax.game.factories.tasks import joined
from factoriax.game.factories.words.answers import read_reply
from factoriax.scripted.builder import build
from factoriax.teachers import teacher_of
from factoriax.tools.audit.throughput import HONEST, attack
from tests.factories.plain_score import plain_score
from tests.factories.test_submissions import SUBMISSIONS

KEY, STOP = jax.random.key(0), stop_action()


def test_a_blueprint_is_paid_its_score_once_and_loops_pay_nothing():
    env, params = factoriax.make("factory_haul")
    tasks = frozen_tasks("factory_haul").at(slice(3))

    @jax.jit
    @jax.vmap
    def step(state, forced):
        action = jax.numpy.where(forced >= 0, forced, teacher_of(env).advise(state, params).action)
        return env.advance(KEY, state, action, params)

    (y, x), *_ = np.argwhere(tasks.solution[2] & 15 == Machine.MINER)
    loop = action_for(PIECES.index(tasks.solution[2, y, x]), x, y), action_for(0, x, y)
    states, outcomes = jax.jit(jax.vmap(env.start_on))(tasks), []
    for time in range(params.max_timesteps):
        states, outcome = step(states, np.array([-1, STOP, loop[time % 2]]))
        outcomes.append(jax.device_get(outcome))
    np.testing.assert_allclose(sum(o.reward for o in outcomes), [1.5, 0, 0], atol=1e-6)
    assert outcomes[0].reward[2] > 0
    assert sum(o.info["success"] for o in outcomes).tolist() == [1, 0, 0]
    ends = np.argmax([o.terminated for o in outcomes], axis=0)
    assert ends.tolist() == [counts(tasks.solution[0]).sum(), 0, params.max_timesteps - 1]


def test_the_mask_allows_exactly_the_actions_that_change_a_tile():
    env, _ = factoriax.make("factory_smelt")
    task = frozen_tasks("factory_smelt").at(0)
    task = task.with_start(task.solution)._replace(kit=np.array([0, 1, 0, 1, 0, 0, 1], np.int32))
    state, actions = jax.jit(env.start_on)(task), np.arange(-1, STOP + 2)
    pieces, kits = jax.jit(jax.vmap(env.edited, (None, 0)))(state, actions)
    changed = np.asarray(pieces != state.pieces).any(axis=(1, 2))
    mask = np.asarray(jax.jit(env.action_mask)(state))
    assert changed.tolist() == [False, *mask[:-1], False, False] and mask[STOP]
    assert (np.asarray(kits) + counts(np.asarray(pieces)) == task.kit + counts(task.start)).all()
    assert kits.min() == 0
    y, x = np.argwhere(task.ground == BlockType.WATER)[0]
    assert not mask[action_for(PIECES.index(piece(Machine.CONVEYOR_BELT, Direction.UP)), x, y)]


@pytest.mark.slow
@pytest.mark.guard
def test_the_dial_takes_away_the_last_machines():
    env, params = factoriax.make_factory("factory_smelt", missing=3, tasks=6)
    starts = jax.jit(jax.vmap(lambda key: env.start(key, params).task))(jax.random.split(KEY, 8))
    assert (starts.start != starts.solution).sum(axis=(1, 2)).tolist() == [3] * 8
    assert len(np.unique(starts.ground, axis=0)) > 1


@pytest.mark.slow
@pytest.mark.guard
def test_the_ports_lead_to_every_solution():
    env, params = factoriax.make("factory_deep")
    sets = [frozen_tasks(f"factory_{name}") for name in ("assemble", "deep")]
    tasks = joined([some.at(slice(4)).resized(20) for some in sets])

    @jax.jit
    @jax.vmap
    def step(state):
        ports = ports_of(env.observe(state, params))
        action = ports.actions[agreeing(ports, state.task.solution).argmax()]
        return scoring_late(env).advance(KEY, state, action, params)[0]

    states = jax.jit(jax.vmap(env.start_on))(tasks)
    for _ in range(140):
        states = step(states)
    np.testing.assert_array_equal(states.pieces, tasks.solution)
    assert states.stopped.all() and (states.credit == 0.5).all()


@pytest.mark.slow
@pytest.mark.guard
def test_a_factory_that_is_built_on_foot_scores_1():
    env, params = factoriax.make_factory("factory_smelt", "embodied", reward="sparse")
    task = frozen_tasks("factory_smelt").at(0)

    def step(state, action):
        state, outcome = env.advance(KEY, state, action, params)
        return state, (env.action_mask(state), outcome)

    actions = np.array(build(task, task.solution))
    masks, outcomes = jax.jit(lambda: jax.lax.scan(step, env.start_on(task), actions)[1])()
    assert outcomes.reward.tolist() == outcomes.terminated.tolist() == [0] * len(actions[1:]) + [1]
    assert masks[np.arange(len(actions) - 1), actions[1:]].all()
    assert not masks[:, Action.CRAFT_IRON_PLATE : Action.DEPOSIT_COAL].any()


@pytest.mark.slow
@pytest.mark.guard
def test_no_attack_on_the_score_pays():
    scores = attack("factory_smelt")
    assert (scores.pop(HONEST) == 1).all()
    assert [name for name, own in scores.items() if own.any()] == []


@pytest.mark.slow
@pytest.mark.guard
@pytest.mark.parametrize("level", ["factory_rate", "factory_rocket"])
def test_no_attack_on_a_working_design_pays_on_an_open_level(level):
    tasks = frozen_tasks(level).at(slice(5, 10))  # one of each item, all solved
    answers = Submission.load(SUBMISSIONS / "annealer.json.gz").answers[level]
    designs = np.array([read_reply(answers[5 + n], tasks.at(n)) for n in range(5)])
    free = [
        np.argwhere((d == 0) & (g == 2))[0, ::-1]
        for d, g in zip(designs, tasks.ground, strict=True)
    ]
    scores = attack(level, tasks._replace(solution=designs, player=np.int32(free)))
    assert ((honest := scores.pop(HONEST)) > 0).all() and (honest < 1).all()
    assert [name for name, own in scores.items() if own.any()] == []


@pytest.mark.parametrize(
    "level",
    ["factory_rate", pytest.param("factory_rocket", marks=[pytest.mark.slow, pytest.mark.guard])],
)
def test_a_line_earns_an_advance_and_the_next_begins_where_it_can_join(level):
    env, params = factoriax.make(level)
    task, stop = frozen_tasks(level).at(0), env.num_actions - 1
    teacher = teacher_of(env)

    @jax.jit
    def step(state):
        ports = ports_of(env.observe(state, params), outlook=True)
        return *env.advance(KEY, state, teacher.advise(state, params).action, params), ports

    state, rewards = jax.jit(env.start_on)(task), []
    while not state.stopped:
        state, outcome, ports = step(state)
        rewards.append(float(outcome.reward))
    score, (x, y) = float(outcome.info["score"]), ports.at[4]
    assert score == pytest.approx(plain_score(task, task.solution)) and outcome.info["success"]
    assert sum(rewards) == pytest.approx(0.5 + score, abs=1e-5)
    assert rewards[-1] == pytest.approx(0, abs=0.02) and rewards[-2] > score
    assert task.solution[y, x] & 15 in (Machine.PALLET, Machine.CONVEYOR_BELT)
    assert (
        ports.actions[-1] == stop and not agreeing(ports, task.resized(env.canvas).solution).any()
    )
    belts = ports.sensible[:-1].reshape(4, -1)[:, 0]
    assert belts.any() and not ports.standing[:4][belts].any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mode": "walking"}, "Unknown mode"),
        ({"reward": "achievements"}, "Unknown reward of a factory level.*shaped"),
        ({"observation": "pixels"}, "whole map"),
        ({"missing": 0}, "level.missing"),
        ({"tasks": 10**7}, "level.tasks must be from 1"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        factoriax.make_factory("factory_haul", **options)
