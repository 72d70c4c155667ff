"""The kernel on a card, with no card: its source, its launcher, and the check before first use."""

import ctypes.util
import functools
import importlib.util
import re
import shutil
import types

import jax
import numpy as np
import pytest

from factoriax.engine import from_arrays, tick
from factoriax.game.engine.kernel import building, checking, compiler, cuda
from factoriax.game.engine.kernel.compiler import SOURCES, BuildError, library_of
from factoriax.game.engine.kernel.signatures import ENTRIES, QUICK_BYTES, WARPS_PER_BLOCK
from factoriax.trainer.runs import preparation
from tests import card
from tests.engine import fuzzing, worlds
from tests.lowering import as_on_a_card

pytestmark = pytest.mark.skipif(
    not shutil.which("c++") or jax.default_backend() != "cpu", reason="mocks a card in C++"
)
needs_nvrtc = pytest.mark.skipif(not importlib.util.find_spec("cuda"), reason="needs NVRTC")


@pytest.mark.slow
@pytest.mark.guard
@needs_nvrtc
def test_nvrtc_compiles_it_for_the_oldest_and_the_newest_cards():
    from cuda.bindings import nvrtc

    known = nvrtc.nvrtcGetSupportedArchs()[1]
    for capability in (min(known), max(known)):
        code, log = cuda.compile_for(capability, "--ptxas-options=-v")
        assert code.startswith(card.CODE) and not re.search(r"\(\d+\): warning", log)
        assert set(re.findall(r"entry function 'factoriax_(\w+)'", log)) == set(ENTRIES)
        # A kernel that copied its call to each thread's own memory would need 1,600 bytes of it.
        assert max(map(int, re.findall(r"(\d+) bytes stack frame", log))) < 400
    assert b".entry factoriax_tick" in cuda.compile_for(max(known) + 10)[0]  # PTX, for a newer one
    with pytest.raises(BuildError, match="too new for sm_35"):
        cuda.compile_for(35)


@pytest.mark.slow
@pytest.mark.guard
@pytest.mark.parametrize(
    "sanitizers", [fuzzing.ADDRESSES, fuzzing.RACES], ids=["address", "thread"]
)
def test_32_threads_give_what_one_does_on_any_input(tmp_path, sanitizers):
    program = fuzzing.fuzzer_of_a_card(tmp_path, sanitizers)
    assert fuzzing.run_fuzzer(program, 0, fuzzing.busy_calls()) == [4] * len(ENTRIES)
    assert min(fuzzing.run_fuzzer(program, 150)) > 8


@pytest.mark.slow
@pytest.mark.guard
def test_the_thread_sanitizer_sees_a_missing_sync(tmp_path, monkeypatch):
    copy = shutil.copytree(SOURCES, tmp_path / "kernel")
    before, _, after = (copy / "passes.h").read_text("utf-8").partition("    sync_lanes();\n")
    (copy / "passes.h").write_text(before + after, "utf-8")
    monkeypatch.setattr(compiler, "SOURCES", copy)
    monkeypatch.setattr(fuzzing, "SOURCES", copy)
    program = fuzzing.fuzzer_of_a_card(tmp_path, fuzzing.RACES)
    with pytest.raises(AssertionError, match="data race"):
        fuzzing.run_fuzzer(program, 0, fuzzing.busy_calls())


def miners(episodes, height, width):
    planes = np.ones((episodes, height, width), np.int32)
    return jax.vmap(from_arrays)({"block": 4 * planes, "ore": 9 * planes, "machine": planes})


def ticked(states):
    return as_on_a_card(jax.vmap(lambda state: tick(state, 0, worlds.settings())))(states)


@pytest.mark.parametrize(
    ("episodes", "side", "blocks"), [(1, 2, 1), (9, 2, 3), (5, 40, 2), (29, 256, 6)]
)
def test_a_launch_covers_every_episode_of_any_map(episodes, side, blocks):
    """The largest maps have fewer warps than episodes, so that their working memory fits."""
    dug = ticked(miners(episodes, side, side)).dug_by_miners
    assert dug.tolist() == [3 * side * side] * episodes
    assert card.number("last_grid").value == blocks
    assert (card.number("last_shared_bytes").value == WARPS_PER_BLOCK * QUICK_BYTES) == (side > 2)


@pytest.fixture
def mock_set():
    """Sets one of the mock's numbers until the test ends."""
    changed = []

    def set_to(name, value):
        changed.append(card.number(name))
        changed[-1].value = value

    yield set_to
    for number in changed:
        number.value = 0


def test_a_launch_that_fails_names_the_drivers_error(mock_set):
    mock_set("failing", 1)
    with pytest.raises(Exception, match="launch failed with CUDA_ERROR_LAUNCH_FAILED"):
        jax.block_until_ready(ticked(miners(1, 2, 2)))


def test_the_checks_factories_are_busy():
    library = library_of(SOURCES / "kernel.c")
    cases = list(checking.cases())
    assert {case.name for case in cases} == set(ENTRIES)
    for case in cases:
        results = checking.by_the_cpu(case, library)
        before = [*case.updated, *[0] * len(case.made)]
        still = [(new[:, -1] == old).all() for new, old in zip(results, before, strict=True)]
        assert np.mean(still) < 0.5, case.name


def test_the_check_compiles_with_its_options_and_passes_on_a_cpu():
    assert building.has_kernel()
    assert checking.differing_entries(jax.devices()[0], library_of(SOURCES / "kernel.c")) == []


def test_a_process_can_do_without_it_when_another_must(monkeypatch):
    monkeypatch.setattr(building, "_forgone", set())
    monkeypatch.setattr(building, "_on_the_cards", lambda: True)
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    for another_lacks_it in (0, 1):
        monkeypatch.setattr(preparation, "max_over_processes", lambda _, n=another_lacks_it: [n])
        preparation._agree_on_the_kernel("gpu")
        assert building.has_kernel("cuda") != another_lacks_it and building.has_kernel("cpu")


@pytest.fixture
def first_use(monkeypatch, tmp_path):
    """Gives a function that asks for the kernel as a new process would, with these cards."""
    monkeypatch.setattr(cuda, "DRIVER", card.path_of(card.driver()))
    monkeypatch.setattr(cuda, "code_for", lambda capability: card.CODE)
    building.has_kernel()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    check, compiled = checking.differing_entries, functools.cache(lambda: [])

    def once(program):
        compiled().append(as_on_a_card(program))
        return compiled()[0]

    cpu = jax.devices()[0]
    monkeypatch.setattr(checking, "differing_entries", lambda _, library: check(cpu, library, once))

    def ask(*capabilities):
        same = {"device_kind": "mock", "client": cpu.client}
        cards = [types.SimpleNamespace(compute_capability=c, **same) for c in capabilities]
        monkeypatch.setattr(cuda, "cards", lambda: cards)
        fresh = functools.cache(building._on_the_cards.__wrapped__)
        monkeypatch.setattr(building, "_on_the_cards", fresh)
        return [building.has_kernel(name) for name in ("cuda", "gpu")]

    yield ask
    monkeypatch.setattr(cuda, "DRIVER", card.path_of(card.driver()))
    cuda.load(card.CODE)


@pytest.mark.slow
@pytest.mark.guard
def test_a_build_is_used_only_once_it_has_passed_its_check(first_use, mock_set, capsys):
    for name in ("decode", "take_rows"):
        mock_set("corrupting", 1 + list(ENTRIES).index(name))
        assert first_use("9.0") == [False, False]
        assert capsys.readouterr().err.count(f"failed its check against the CPU's, in {name})") == 1
    mock_set("corrupting", 0)
    mock_set("failing", 1)
    assert first_use("9.0") == [False, False]
    assert capsys.readouterr().err.count("CUDA_ERROR_LAUNCH_FAILED.). If the card now fails") == 1
    mock_set("failing", 0)
    assert first_use("9.0", "9.0") == [True, True]
    checked = card.number("launches").value
    assert first_use("9.0") == [True, True] and card.number("launches").value == checked
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("cards", "changes", "said"),
    [
        ((), {}, None),
        (("9.0", "7.5"), {}, "several generations"),
        (("9.0",), {"DRIVER": "libno-such-driver.so"}, "libno-such-driver.so"),
        (("9.0",), {"DRIVER": ctypes.util.find_library("m")}, "older than CUDA 12"),
        (("9.0",), {"code_for": lambda _: b"damaged"}, "CUDA_ERROR_INVALID_IMAGE"),
    ],
)
def test_where_it_cannot_be_had_the_reason_is_said_once(
    first_use, monkeypatch, capsys, cards, changes, said
):
    for name, value in changes.items():
        monkeypatch.setattr(cuda, name, value)
    assert first_use(*cards) == [False, False]
    lines = capsys.readouterr().err.splitlines()
    assert [said in line and "the rules run in JAX" in line for line in lines] == [True] * bool(
        said
    )
