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
from factoriax.engine import Action, BlockType, EnvParams, from_arrays, tick
from factoriax.factories import PIECES, frozen_tasks
from factoriax.game.engine.books import BOOKS
from factoriax.game.engine.kernel.building import has_kernel
from factoriax.game.engine.kernel.compiler import SOURCES, compile_c
from factoriax.game.engine.kernel.signatures import ENTRIES
from factoriax.game.engine.players.paths import approach
from factoriax.game.engine.rows import copy_flagged, take_rows
from factoriax.game.engine.rules import action_mask
from factoriax.game.env.base import shapes_of
from factoriax.game.env.blueprint import BlueprintEnv
from factoriax.game.factories.ports import ports_of
from factoriax.game.factories.scoring import rate_of
from tests.engine import worlds
from tests.engine.fuzzing import ADDRESSES, fuzzer, run_fuzzer
from tests.lowering import as_on_a_card, for_cuda, with_no_kernel

slow = (pytest.mark.slow, pytest.mark.guard)
needs_kernel = pytest.mark.skipif(
    not shutil.which("cc") or os.environ.get("FACTORIAX_KERNEL") == "off", reason="no kernel"
)


def assert_twins_agree(function, *arguments, on_a_card=np.s_[:24]):
    """The kernel gives what its twin does, and on 32 lanes too for some of the batch."""
    assert has_kernel()
    found = jax.device_get(jax.jit(function)(*arguments))
    some, given = jax.tree.map(lambda leaf: leaf[on_a_card], (found, arguments))
    others = (found, with_no_kernel(function)(*arguments)), (some, as_on_a_card(function)(*given))
    for own, expected in others:
        for (path, ours), theirs in zip(
            jax.tree.leaves_with_path(own), jax.tree.leaves(expected), strict=True
        ):
            assert ours.dtype == theirs.dtype
            np.testing.assert_allclose(
                np.complex128(ours),
                np.complex128(theirs),
                atol=1e-6,
                err_msg=jax.tree_util.keystr(path),
            )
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
def test_a_path_is_found_through_a_maze_of_any_length():
    block = np.full((33, 32), BlockType.DIRT)
    block[1::4, :-1] = block[3::4, 1:] = BlockType.WATER
    states = jax.vmap(from_arrays)({"block": block[None]})
    targets = np.arange(block.size)[None] == block.size - 1
    assert assert_twins_agree(jax.vmap(approach), states, targets) == [Action.RIGHT]


@needs_kernel
def test_only_the_flagged_episodes_take_rows_whatever_their_arrays_hold():
    def arrays(first, count):
        numbers = np.arange(first, first + 6 * count).reshape(count, 3, 2)
        kinds = bool, np.uint8, np.int16, jnp.bfloat16, np.float32, np.complex64
        plain = [(numbers[:, 0, 0] % 5).astype(bool), *(numbers.astype(kind) for kind in kinds)]
        return [*plain * 6, np.zeros((count, 0)), np.uint32(numbers[:, 0])]

    def take(rows, bank, batch):
        keyed = [[*rest, jax.random.wrap_key_data(key)] for *rest, key in (bank, batch)]
        *rest, key = copy_flagged(rows == 0, keyed[1], take_rows(rows, *keyed))
        return [*rest, jax.random.key_data(key)]

    rows, bank, batch = np.array([-1, 6, 0, 6, 2]), arrays(100, 7), arrays(0, 5)
    members = jax.tree.map(lambda leaf: np.stack([leaf, leaf[::-1]]), (rows, bank, batch))
    found = assert_twins_agree(jax.vmap(take), *members)
    for taken, new, old in zip(found, bank, batch, strict=True):
        np.testing.assert_array_equal(taken[0], [old[0], new[6], old[2], new[6], new[2]])


@needs_kernel
@pytest.mark.slow
@pytest.mark.parametrize(
    ("level", "rows"),
    [
        pytest.param("factory_smelt", np.s_[:], marks=pytest.mark.guard),
        *((f"factory_{name}", np.s_[:]) for name in ("deep", "rate")),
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

    damaged_tasks = tasks._replace(start=pieces)
    rates, flow, *_ = assert_twins_agree(jax.vmap(survey), damaged_tasks, on_a_card=np.s_[:8])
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


def test_a_program_calls_it_only_where_it_is():
    env, params = factoriax.make("easy_rocket")
    arguments = jax.random.key(0), shapes_of(env)[1], np.int32(0), params
    assert "custom_call @factoriax_launch" in for_cuda(env.step_env, *arguments)
    assert "custom_call @factoriax" not in for_cuda(env.step_env, *arguments, kernel=False)
    on_tpu = jax.jit(env.step_env).trace(*arguments).lower(lowering_platforms=("tpu",))
    assert "custom_call @factoriax" not in on_tpu.as_text()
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
    for name in ("kernel.c", "launcher.c"):
        compile_c(SOURCES / name, tmp_path / "any.so", ["-shared", "-fPIC", "-Werror"])
    calls = run_fuzzer(fuzzer(tmp_path, *ADDRESSES, "-O1"), 20_000)
    assert len(calls) == len(ENTRIES) and min(calls) > 1000


@needs_kernel
@pytest.mark.slow
@pytest.mark.guard
def test_the_annealer_survives_any_netlist(tmp_path):
    sound, laid = run_fuzzer(fuzzer(tmp_path, *ADDRESSES, "-O1", of="annealer"), 4000)
    assert sound > 1000 and laid > 100


DIGS = """
import factoriax.engine as e
from factoriax.game.engine.kernel.building import has_kernel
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
    for library in tmp_path.rglob("*.so"):
        library.write_bytes(library.read_bytes()[:5000])
    assert start().communicate() == ("True 3\n", "")
