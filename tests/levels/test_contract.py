"""What every level promises. Compiling a step is slow, so most levels play only under `-m slow`."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import to_arrays
from factoriax.engine.observations import observation_size
from factoriax.game.engine.observations import BUILT_IN
from factoriax.game.levels.missions import MISSIONS
from factoriax.game.levels.skills import SKILLS
from factoriax.game.levels.teams import TEAMS
from tests.layouts import drawn

NAMES = list(factoriax.LEVELS)
QUICK = "fetch_machine"
PLAYED = [pytest.param(n, marks=() if n == QUICK else pytest.mark.slow) for n in NAMES]
EPISODES = 256


def types(tree):
    return jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype, leaf.weak_type), tree)


def test_the_levels_are_all_there():
    assert all(level.name == name for name, level in factoriax.LEVELS.items())
    assert {level.name for level in (*SKILLS, *MISSIONS, *TEAMS)} < set(NAMES)
    assert (len(SKILLS), len(MISSIONS), len(NAMES)) == (11, 5, 25)


@pytest.mark.parametrize("name", NAMES)
def test_shapes_and_types_match_the_spaces(name):
    env, params = factoriax.make(name, "shaped")
    level, key = env.level, jax.random.key(0)
    obs, state = jax.eval_shape(env.reset, key, params)
    stepped, after, *scalars, _ = jax.eval_shape(env.step, key, state, jnp.int32(0), params)
    # A state that changed its types would make the next step trace again.
    assert types((stepped, after)) == types((obs, state))
    assert [(s.shape, s.dtype) for s in scalars] == [((), np.float32), ((), bool), ((), bool)]
    space = env.observation_space(params)
    assert (obs.shape, obs.dtype) == (space.shape, space.dtype)

    for reward in ("dense", "sparse"):
        value = jax.eval_shape(level.reward_fn(reward), state, state, params)
        assert (value.shape, value.dtype) == ((), np.float32)
    for function, (profile, view) in BUILT_IN.items():
        seen = jax.eval_shape(factoriax.FactoriaxEnv(level, obs=function).observe, state, params)
        size = observation_size(
            profile=profile,
            view=view,
            radius=level.radius,
            map_height=state.tiles.height,
            map_width=state.tiles.width,
        )
        assert (seen.shape, seen.dtype) == ((size + 10 * (level.mission_length or 0),), np.float32)
    assert level.summary and level.potential
    assert level.achievements and all(achievement.hint for achievement in level.achievements)


@pytest.mark.parametrize("name", NAMES)
def test_a_key_repeats_its_layout_and_other_keys_differ(name):
    arrays = drawn(factoriax.LEVELS[name])
    layouts = [
        b"".join(part.tobytes() for part in row) for row in zip(*arrays.values(), strict=True)
    ]
    assert layouts[0] == layouts[-1]
    # Rocket's map is fixed, and the corridor has two cues and two ways round.
    expected = {"rocket": range(1, 2), "memory_corridor": range(4, 5)}.get(name, range(50, 65))
    assert len(set(layouts)) in expected


@functools.cache
def random_play(name):
    """Uniformly random episodes with the shaped reward, run twice, and how often that traced."""
    env, params = factoriax.make(name, "shaped")
    steps, traces = min(int(params.max_timesteps), 500), []

    def episode(key, params):
        traces.append(key)

        def step(state, key):
            action = env.action_space(params).sample(key)
            obs, after, _, terminated, truncated, info = env.step(key, state, action, params)
            return after, {
                "in_space": env.observation_space(params).contains(obs),
                "potential": env.level.potential(state, params),
                "shaping": info["reward_terms"]["shaping"],
                "success": info["success"],
                "terminated": terminated,
                "done": terminated | truncated,
            }

        last, record = jax.lax.scan(step, env.reset(key, params)[1], jax.random.split(key, steps))
        return to_arrays(last), record

    run = (quick_jit if name == QUICK else jax.jit)(jax.vmap(episode, (0, None)))
    keys = jax.random.split(jax.random.key(0), EPISODES)
    params = params.replace(bootstrap_time_limit=np.False_)  # so that each episode's sum is whole
    first = jax.device_get(run(keys, params.replace(max_timesteps=np.int32(steps))))
    again = jax.device_get(
        run(keys, params.replace(max_timesteps=np.int32(steps), discount=np.float32(1)))
    )
    done = first[1]["done"]
    return first, again, len(traces), np.cumsum(done, axis=1) - done == 0


@pytest.mark.parametrize("name", PLAYED)
def test_a_key_repeats_its_episode_and_nothing_retraces(name):
    (last, record), (last_again, record_again), traces, _ = random_play(name)
    assert traces == 1
    assert record["in_space"].all()
    np.testing.assert_equal(last, last_again)
    np.testing.assert_equal(record["potential"], record_again["potential"])


@pytest.mark.parametrize("name", PLAYED)
def test_shaping_sums_to_minus_the_first_potential(name):
    (_, record), (_, undiscounted), _, in_first = random_play(name)
    if name == QUICK:
        terminated = (record["terminated"] & in_first).any(axis=1)
        assert 0 < terminated.sum() < EPISODES, "some must end, and some run out of time"
    potential = record["potential"]
    assert potential.min() >= 0 and 0 < potential.max() <= 0.5
    weights = 0.99 ** np.arange(in_first.shape[1]) * in_first
    for sums in (record["shaping"] * weights, undiscounted["shaping"] * in_first):
        np.testing.assert_allclose(sums.sum(axis=1), -potential[:, 0], atol=1e-5)


@pytest.mark.parametrize("name", [p for p in PLAYED if factoriax.LEVELS[p.values[0]] in SKILLS])
def test_random_actions_rarely_succeed_at_a_skill(name):
    (_, record), _, _, in_first = random_play(name)
    assert in_first.all(), "skill levels run to the time limit"
    assert record["success"][:, -1].mean() < 0.1


def test_the_view_of_a_small_level_just_covers_its_map():
    for level in (*SKILLS, *MISSIONS[:-1]):
        height, width = drawn(level)["block"].shape[1:]
        assert level.radius == max(height, width) - 1
        assert level.params.keep_surplus
