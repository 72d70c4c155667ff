"""The C kernel: equal to its JAX twin, safe on any input, and there without being asked for."""

import os
import shutil
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import factoriax
from factoriax.engine import EnvParams, from_arrays, tick
from factoriax.engine.books import BOOKS
from factoriax.engine.kernel.building import SOURCES, compile_c, has_kernel
from factoriax.engine.kernel.header import Entry
from factoriax.engine.paths import approach
from factoriax.engine.player import action_mask
from factoriax.env.blueprint import BlueprintEnv
from factoriax.factories import PIECES, frozen_tasks
from factoriax.factories.scoring import rate_of
from factoriax.features.loose_ends import ports_of
from tests.engine import worlds
from tests.engine.fuzzing import fuzzer
from tests.lowering import as_on_a_gpu, for_cuda

slow = (pytest.mark.slow, pytest.mark.guard)
needs_kernel = pytest.mark.skipif(
    not shutil.which("cc") or os.environ.get("FACTORIAX_KERNEL") == "off", reason="no kernel"
)


def assert_twins_agree(function, *arguments):
    """What is lowered for CUDA is the twin."""
    assert has_kernel()
    found = jax.device_get(jax.jit(function)(*arguments))
    expected = as_on_a_gpu(function)(*arguments)
    for (path, ours), twins in zip(
        jax.tree.leaves_with_path(found), jax.tree.leaves(expected), strict=True
    ):
        assert ours.dtype == twins.dtype
        np.testing.assert_allclose(ours, twins, atol=1e-6, err_msg=jax.tree_util.keystr(path))
    return found


def crowded(rng, count, book=worlds.BOOK):
    arrays = worlds.stack([worlds.crowded(rng, list(book)) for _ in range(count)])
    return jax.vmap(from_arrays)(arrays | {"produced": np.zeros((count, 34), np.int32)})


@needs_kernel
@pytest.mark.parametrize(
    ("book", "team", "rules"),
    [
        ("own", True, 2),
        pytest.param("own", False, 1, marks=slow),
        *(pytest.param(name, n % 2 == 0, 2, marks=slow) for n, name in enumerate(BOOKS)),
    ],
)
def test_random_play_in_busy_factories_is_the_same_state_for_state(book, team, rules):
    rng, count = np.random.default_rng(len(book)), 256
    params = worlds.settings() if book == "own" else EnvParams.create(book)
    own = {
        "keep_surplus": np.arange(count) % 2 == 0,
        "max_machines": rng.choice([12, 30], count).astype(np.int32),
        "miner_mining_rate": rng.integers(0, 5, count, np.int32),
        "player_mining_yield": rng.integers(0, 9, count, np.int32),
    }

    def play(state, own, noise):
        settings = params.replace(rules_version=rules, **own)

        def step(state, noise):
            mask = action_mask(state, settings)
            actions = jnp.where(noise[:, 0] < 0.2, noise[:, 1] * 90 - 1, (mask * noise).argmax(-1))
            state = tick(state, actions.astype(int) if team else actions.astype(int)[0], settings)
            return state, (state, mask)

        return jax.lax.scan(step, state, noise)[1]

    noise = rng.random((count, 40, 2, 87), np.float32)
    states, _ = assert_twins_agree(jax.vmap(play), crowded(rng, count, params.recipes), own, noise)
    assert len(np.unique(states.last_action)) > 50
    assert states.science_consumed.any() and states.memory.produced[..., 7:].any()


@needs_kernel
def test_paths_are_the_same():
    rng, shape = np.random.default_rng(0), (512, 7, 37)
    arrays = {
        "block": np.where(rng.random(shape) < rng.random((512, 1, 1)) * 0.4, 3, 2),
        "machine": rng.choice([0, 0, 0, 2, 2, 3], shape),
        "player_position": rng.integers([37, 7], size=(512, 1, 2)),
        "player_direction": rng.integers(1, 5, (512, 1)),
    }
    states, targets = jax.vmap(from_arrays)(arrays), rng.random((512, 7 * 37)) < 0.02
    assert len(np.unique(assert_twins_agree(jax.vmap(approach), states, targets))) == 10


@needs_kernel
@pytest.mark.slow
@pytest.mark.parametrize(
    ("level", "rows"),
    [
        *((f"factory_{name}", np.s_[:]) for name in ("smelt", "deep", "rate")),
        ("factory_rocket", np.s_[:80:5]),
    ],
)
def test_scores_links_and_distances_are_the_same(level, rows):
    rng, tasks, env = np.random.default_rng(0), frozen_tasks(level).at(rows), BlueprintEnv(level)
    damaged = rng.random(tasks.solution.shape) < rng.choice(
        [0, 0.01, 0.05, 0.7], (len(tasks.item), 1, 1)
    )
    damaged &= tasks.start == 0
    pieces = np.where(damaged, rng.choice(PIECES, damaged.shape), tasks.solution).astype(np.uint8)

    def survey(task):
        state = env.start_on(task)
        ports = ports_of(env.observe(state, env.default_params), outlook=True)
        return rate_of(task, int(tasks.side[0])), state.flow, state.credit, ports

    rates, flow, *_ = assert_twins_agree(jax.vmap(survey), tasks._replace(start=pieces))
    assert 0.2 < (rates > 0).mean() < 0.8 and flow.lacks[0].any()


@needs_kernel
def test_it_works_under_nested_maps_devices_and_gradients():
    states, params = crowded(np.random.default_rng(0), 4), worlds.settings()
    actions, mesh = np.array([9, 10, 17], np.int32), Mesh(jax.devices()[:1], ("envs",))
    each = jax.vmap(jax.vmap(tick, (None, 0, None)), (0, None, None))
    split, whole = PartitionSpec("envs"), PartitionSpec()
    spread = jax.shard_map(
        each, mesh=mesh, in_specs=(split, whole, whole), out_specs=split, check_vma=False
    )
    found = jax.jit(spread)(states, actions, params)
    alone = tick(jax.tree.map(lambda a: a[2], states), 10, params)
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a[2, 1], b), found, alone)

    def paid(discount):
        return discount * tick(alone, 0, params.replace(discount=discount)).timestep

    assert jax.grad(paid)(0.5) == 2


def test_an_accelerators_program_never_calls_it():
    env, params = factoriax.make("easy_rocket")
    arguments = jax.random.key(0), env.shapes()[1], np.int32(0), params
    assert "custom_call @factoriax" not in for_cuda(env.step_env, *arguments)
    on_cpu = jax.jit(env.step_env).trace(*arguments).lower(lowering_platforms=("cpu",))
    assert ("custom_call @factoriax" in on_cpu.as_text()) == has_kernel()


@needs_kernel
def test_a_state_of_the_wrong_shape_is_refused():
    state = from_arrays(worlds.empty())
    with pytest.raises(Exception, match="wrong shape"):
        jax.block_until_ready(
            tick(state.replace(items_mined=jnp.zeros(3, int)), 0, worlds.settings())
        )


@needs_kernel
@pytest.mark.slow
@pytest.mark.guard
def test_it_compiles_with_no_warning_and_survives_any_input(tmp_path):
    compile_c(SOURCES / "kernel.c", tmp_path / "kernel.so", ["-shared", "-fPIC", "-Werror"])
    done = subprocess.run([fuzzer(tmp_path, "-O1"), "20000"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    calls = list(map(int, done.stdout.split()))
    assert len(calls) == len(Entry) and min(calls) > 1000


DIGS = """
import factoriax.engine as e
from factoriax.engine.kernel.building import has_kernel
state = e.from_arrays({"block": [[4]], "ore": [[9]], "machine": [[1]]})
for params in e.EnvParams.create(), e.EnvParams.create("rocket"):
    state = e.tick(state, 0, params)
print(has_kernel(), state.dug_by_miners)
"""


@needs_kernel
@pytest.mark.slow
@pytest.mark.guard
def test_it_is_built_once_by_many_and_its_absence_is_said_once(tmp_path):
    def start(**variables):
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", DIGS], env=env, text=True, **pipes)

    printed, said = start(CC="no-such-compiler").communicate()
    assert printed == "False 3\n" and said.count("Install gcc or clang") == 1
    assert start(FACTORIAX_KERNEL="off").communicate() == ("False 3\n", "")
    assert [one.communicate() for one in (start(), start(), start())] == [("True 3\n", "")] * 3
    assert start(CC="no-such-compiler").communicate() == ("True 3\n", "")
    for library in tmp_path.rglob("*.so"):
        library.write_bytes(library.read_bytes()[:5000])
    assert start().communicate() == ("True 3\n", "")
