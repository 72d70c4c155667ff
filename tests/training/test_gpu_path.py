"""What an accelerator runs: a program that never waits for the host, with the CPU's results."""

import functools

import jax
import numpy as np
import pytest

import factoriax
from factoriax import FactoriaxEnv, VectorEnv
from factoriax.game.engine.batching import anywhere, when
from factoriax.game.env.vector import reset_keys
from factoriax.trainer.building.algorithms import bound, build_algorithm
from factoriax.trainer.building.environments import build_tasks
from factoriax.trainer.building.members import hyperparameters_of
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.features.vocabulary import FULL_VOCABULARY
from factoriax.trainer.host.population import Population
from factoriax.trainer.loop.tasks import Task
from tests.agents.members import on
from tests.lowering import as_on_a_card, host_waits, with_no_kernel
from tests.toy import SMALL, Toy

slow = (pytest.mark.slow, pytest.mark.guard)


def waits_in_a_step(env):
    envs, key = VectorEnv(env, 4), jax.random.key(0)
    return host_waits(envs.step, key, jax.eval_shape(envs.reset, key)[1], np.zeros(4, np.int32))


def waits_in_an_update(command, kernel=True):
    config = load_config([*command.split(), *SMALL])
    tasks = build_tasks(config)
    algorithm = bound(build_algorithm(config), tasks, FULL_VOCABULARY)
    numbers = hyperparameters_of(config, algorithm)
    members = Population(algorithm, tasks, [0], numbers, jax.devices()[:1])
    return host_waits(members.update, *members.arguments, kernel=kernel)


@pytest.mark.parametrize(
    ("function", "waits"),
    [
        (lambda n: jax.lax.cond(n > 0, abs, lambda n: n + 1, n), 1),
        (lambda n: jax.lax.fori_loop(0, n, lambda _, a: a + 1, n), 1),
        (lambda n: jax.lax.while_loop(lambda a: a < 9, lambda a: a * 2, n), 1),
        (lambda n: jax.lax.fori_loop(0, 9, lambda _, a: a * 2, n), 0),
        (lambda n: when(anywhere(n > 0), abs, n), 0),
    ],
)
def test_the_count_finds_branches_and_open_loops(function, waits):
    assert host_waits(function, np.int32(1)) == waits


@pytest.mark.parametrize(
    "command",
    [
        "level=easy_rocket reward=shaped",
        "level=easy_rocket agent=ppo_long",
        *(
            pytest.param(command, marks=slow)
            for command in (
                "level=easy_rocket agent.curriculum.source=scripted agent.imitation_steps=9",
                "level=rocket agent.curriculum.source=own agent.bonus=records",
                "level=[mining,put_near] agent=pqn_gru agent.bonus=rnd",
                "level=mining agent.curriculum.source=search",
                "level=memory_corridor agent=ppo_transformer",
                "level=belt_line agent=ppo_cnn observation=pixels",
                "level=factory_haul level.tasks=4 agent.imitation_steps=9",
            )
        ),
        *(pytest.param(f"level={name}", marks=slow[0]) for name in factoriax.LEVELS),
    ],
)
def test_an_update_never_waits(command):
    assert waits_in_an_update(command) == 0


@pytest.mark.slow
@pytest.mark.guard
def test_only_skills_and_the_twins_paths_wait_to_learn_how_long_they_take():
    assert waits_in_an_update("level=mining skills=true") == 1
    assert waits_in_an_update("level=mining skills=true", kernel=False) == 2
    assert waits_in_an_update("level=easy_rocket reward=shaped", kernel=False) == 0


@pytest.mark.slow
@pytest.mark.guard
@pytest.mark.parametrize("name", factoriax.LEVELS)
def test_a_step_never_waits_under_a_levels_own_rewards(name):
    level = factoriax.LEVELS[name]
    rewards = [level.reward_fn(n) for n in ("dense", "sparse", "shaped", "achievements")]
    env = FactoriaxEnv(level, reward_fn=lambda *step: sum(reward(*step) for reward in rewards))
    assert waits_in_a_step(env) == 0


def test_a_step_never_waits_under_any_registered_reward():
    rewards = factoriax.REWARDS.values()
    env = FactoriaxEnv("rocket", reward_fn=lambda *step: sum(reward(*step) for reward in rewards))
    assert waits_in_a_step(env) == 0


@pytest.mark.slow
@pytest.mark.guard
@pytest.mark.parametrize("name", ["deposit_into_pallets", "assembler_production"])
@pytest.mark.parametrize("lowered", [as_on_a_card, with_no_kernel])
def test_random_play_goes_as_on_a_cpu_across_resets(name, lowered):
    env = FactoriaxEnv(name, reward_fn="shaped", obs="x_ray_global")
    envs, params = VectorEnv(env, 16), env.default_params.replace(max_timesteps=np.int32(60))

    def play(key):
        def step(states, key):
            legal = jax.numpy.where(envs.action_mask(states), 0, -np.inf)
            result = envs.step(key, states, jax.random.categorical(key, legal), params)
            return result[1], result

        return jax.lax.scan(step, envs.reset(key)[1], jax.random.split(key, 130))[1]

    on_cpu, on_gpu = (f(jax.random.key(0)) for f in (jax.jit(play), lowered(play)))
    assert on_cpu[4].sum() > 16 and on_cpu[1].picked_up.any()
    for ours, theirs in zip(*map(jax.tree.leaves, (on_cpu, on_gpu)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("lowered", [as_on_a_card, with_no_kernel])
def test_layouts_drawn_ahead_never_repeat_in_one_environment(lowered):
    envs = VectorEnv(FactoriaxEnv("mining"), 4)

    def restarts(key):
        states = envs.reset(key)[1]
        spares = envs.draw_spares(jax.random.key(1), 6, states, None)
        ended, keys_for = np.array([True, True, True, False]), functools.partial(reset_keys, key)

        def restart(used):
            return envs.restart(keys_for, ended, (None, states), None, (spares, used))[1]

        each = jax.vmap(restart)(np.arange(6))
        return states.tiles.label, each.tiles.label

    before, labels = map(np.asarray, lowered(restarts)(jax.random.key(0)))
    assert len(np.unique(labels[:, 0], axis=0)) == 6
    assert len(np.unique(labels[0, :3], axis=0)) == 3
    assert (labels[:, 3] == before[3]).all()


@pytest.mark.parametrize("share", [1, pytest.param(0.6, marks=slow)])
def test_members_train_together_each_by_its_own_rate(share):
    algorithm, config = on(Toy(), "members.grid.agent.lr=[0,0.01,0,0.02]")
    numbers, device = hyperparameters_of(config, algorithm), jax.devices()[:1]
    members = Population(algorithm, [Task(Toy(), None)], range(4), numbers, device, at_once=4)
    members = members.with_fewer_at_once(share)
    assert members.at_once == (4 if share == 1 else 2)
    members.staged_update(total_steps=0)()
    empty, members.program = members.empty_sums(), as_on_a_card(members.update)
    state, _ = members.advance(members.init(), empty, 50, 60)
    (episodes,) = members.advance(state, empty, 10, 60)[1].episodes
    np.testing.assert_allclose(episodes.sums["score"] / episodes.count, [2.5, 5] * 2, atol=0.3)
