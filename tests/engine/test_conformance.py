import json

import jax
import numpy as np
import pytest

import factoriax
from factoriax.engine import EnvParams, Recipe, RecipeBook, from_arrays, tick, to_arrays
from factoriax.engine.achievements import achievement_fn
from factoriax.game.engine import rewards
from factoriax.game.engine.books import BOOKS
from factoriax.game.levels.scenarios import SCENARIOS
from tests import traces
from tests.lowering import as_on_a_card, with_no_kernel

FACTORIES = sorted(path.stem for path in traces.FOLDER.glob("factories_*.npz"))
each_path = pytest.mark.parametrize(
    "compiled",
    [
        pytest.param(jax.jit, id="native"),
        pytest.param(with_no_kernel, id="twin", marks=[pytest.mark.slow, pytest.mark.guard]),
        pytest.param(as_on_a_card, id="card", marks=[pytest.mark.slow, pytest.mark.guard]),
    ],
)


def named(trace, prefix):
    return {k.removeprefix(prefix): v for k, v in trace.items() if k.startswith(prefix)}


def test_all_traces_are_there():
    assert len(FACTORIES) == 5


def test_recipe_books_match():
    books = json.loads((traces.FOLDER / "recipes.json").read_text(encoding="utf-8"))
    assert {name: RecipeBook(Recipe(**r) for r in book) for name, book in books.items()} == BOOKS


@each_path
@pytest.mark.parametrize("name", FACTORIES)
def test_factory_replays(name, compiled):
    trace = traces.load(name)
    params = EnvParams.create(
        str(trace["recipe_book"]), int(trace["max_timesteps"]), int(trace["max_machines"])
    )
    paid, held = named(trace, "reward/"), named(trace, "conditions/")

    def step(state, action):
        new = tick(state, action, params)
        return new, (
            to_arrays(new),
            {k: getattr(rewards, k)(state, new, params) for k in paid},
            {k: achievement_fn(SCENARIOS[k].achievements)(new) for k in held},
        )

    def replay(start, actions):
        last, steps = jax.lax.scan(step, from_arrays(start), actions)
        views = {
            k: factoriax.OBSERVATIONS[k](
                last, params, last.selected_player, **({"radius": 3} if "local" in k else {})
            )
            for k in named(trace, "observation/")
        }
        return *steps, views

    arrays, values, conditions, views = compiled(jax.vmap(replay))(
        traces.states(trace, 0), trace["actions"]
    )
    traces.assert_same_arrays(arrays, traces.states(trace, slice(1, None)))
    traces.assert_same_arrays(conditions, held)
    assert len(paid) == 16
    for key, expected in paid.items():
        known = ~np.isnan(expected)
        traces.assert_close(np.asarray(values[key])[known], expected[known], key)
    for key, expected in named(trace, "observation/").items():
        traces.assert_close(views[key], expected, key)


@each_path
@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario_replays(name, compiled):
    trace = traces.load(name)
    env, params = factoriax.make(name)

    def step(state, action):
        obs, state, reward, terminated, _ = env.step_env(jax.random.key(0), state, action, params)
        return state, (to_arrays(state), obs, reward, terminated)

    replay = jax.vmap(lambda start, actions: jax.lax.scan(step, from_arrays(start), actions)[1])
    arrays, obs, reward, terminated = compiled(replay)(traces.states(trace, 0), trace["actions"])
    expected = traces.states(trace, slice(1, None))
    if name in ("Mining-v1", "ScienceTiers-v1"):
        del expected["achievements"]  # we add bits of our own
    traces.assert_same_arrays(arrays, expected)
    traces.assert_close(reward, trace["reward"])
    traces.assert_close(obs[:, -1], trace["observation"])
    np.testing.assert_array_equal(terminated, trace["terminated"])
