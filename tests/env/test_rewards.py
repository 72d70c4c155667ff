"""The building-block rewards, on one scripted episode under `step_env`."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, BlockType, EnvParams, ItemType, Machine, from_arrays
from factoriax.engine.achievements import holds_item
from factoriax.game.engine import rewards
from tests.engine.worlds import empty, put

WORLD = put(put(empty(), 1, 0, machine=Machine.PALLET), 0, 1, block=BlockType.WATER)
LEVEL = factoriax.Level(
    name="one_pallet",
    generate=lambda key: from_arrays(WORLD),
    params=EnvParams.create(max_timesteps=3),
    goal=lambda state: holds_item(state, ItemType.PALLET),
)
ACTIONS = "UP DOWN FACE_UP RIGHT PICKUP PLACE_PALLET PICKUP RIGHT PICKUP"
BLOCKED = np.array([1, 1, 0, 1, 0, 0, 0, 0, 0])
PICKED = np.array([0, 0, 0, 0, 1, 0, 1, 0, 0])
FIRST_PICKED = np.array([0, 0, 0, 0, 1, 0, 0, 0, 0])
NUMBERS = np.array([Action[name] for name in ACTIONS.split()])
BOTH = rewards.on_machine_pickup, rewards.time_cost

CASES = {
    "free": (rewards.free, 0),
    "time": (rewards.time_cost, -0.01),
    "time_at_2": (functools.partial(rewards.time_cost, cost=2), -2),
    "wall": (rewards.wall_hit_cost, -0.01 * BLOCKED),
    "wall_at_2": (functools.partial(rewards.wall_hit_cost, cost=2), -2 * BLOCKED),
    "goal": (rewards.on_goal_reached, FIRST_PICKED),
    "default_task": (rewards.DEFAULT_TASK, FIRST_PICKED),
    "pickup": (rewards.on_machine_pickup, PICKED),
    "other_pickup": (functools.partial(rewards.on_machine_pickup, machine=Machine.ARM), 0),
    "sum": (rewards.compose(*BOTH), PICKED - 0.01),
    "product": (rewards.compose(*BOTH, operator=jnp.prod), PICKED * -0.01),
    "transition": (
        rewards.from_transition(lambda old, action, new: action * (new.timestep - old.timestep)),
        NUMBERS,
    ),
}


@pytest.fixture(scope="module")
def episode():
    env, params = factoriax.make(LEVEL, reward=rewards.on_machine_pickup)
    key = jax.random.key(0)

    def step(state, action):
        _, new, reward, terminated, _ = env.step_env(key, state, action, params)
        paid = {name: function(state, new, params) for name, (function, _) in CASES.items()}
        return new, paid | {"env": reward, "terminated": terminated, "timestep": new.timestep}

    run = quick_jit(lambda actions: jax.lax.scan(step, env.reset(key, params)[1], actions)[1])
    return jax.device_get(run(NUMBERS))


@pytest.mark.parametrize("name", CASES)
def test_values_lie_in_the_reward_space(episode, name):
    function, expected = CASES[name]
    space = factoriax.make(LEVEL, reward=function)[0].reward_space()
    assert episode[name].dtype == np.float32
    np.testing.assert_allclose(episode[name], expected, rtol=1e-6)
    assert space.low <= episode[name].min() and episode[name].max() <= space.high


def test_step_env_pays_the_chosen_reward_and_ignores_the_time_limit(episode):
    np.testing.assert_array_equal(episode["env"], PICKED)
    np.testing.assert_array_equal(episode["timestep"], np.arange(1, 10))
    assert not episode["terminated"].any()


@pytest.mark.parametrize(
    ("level", "reward", "bounds"),
    [
        ("rocket", "sparse", (0, 140)),
        ("easy_rocket", "sparse", (0, 25)),
        ("mining", "sparse", (0, math.inf)),
        ("mining", "on_goal_reached", (0, 1)),
        ("mining", "wall_hit_cost", (-0.01, 0)),
        ("mining", lambda prev, new, params: 0.0, (-math.inf, math.inf)),
    ],
)
def test_reward_space(level, reward, bounds):
    env, params = factoriax.make(level, reward=reward)
    space = env.reward_space(params)
    assert (space.low, space.high) == pytest.approx(bounds)
