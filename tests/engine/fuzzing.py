"""Builds the fuzzers. For libFuzzer: `CC=clang python -m tests.engine.fuzzing 600 [annealer]`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from factoriax.game.engine.kernel import checking
from factoriax.game.engine.kernel.compiler import SOURCES, compile_c
from factoriax.game.engine.kernel.signatures import ENTRIES, MAX_BUFFERS
from factoriax.game.scripted import annealer

NATIVE = Path(__file__).with_name("native")
ADDRESSES = ("-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
RACES = ("-g", "-fsanitize=thread")
DRIVER = NATIVE / "driver.cc", ("-std=c++17", "-fno-exceptions", "-pthread")


def fuzzer(folder, *flags, of="kernel"):
    program, include = Path(folder, "fuzz"), f"-I{Path(annealer.__file__).parent}"
    source, others = {
        "kernel": ("fuzz.c", [str(SOURCES / "kernel.c")]),
        "annealer": ("fuzz_annealer.c", [include]),
    }[of]
    compile_c(NATIVE / source, program, [*others, *flags])
    return program


def fuzzer_of_a_card(folder, sanitizers):
    """The lanes are threads. Without optimising, the mock can tell which sync each one is at."""
    source, flags = DRIVER
    compile_c(
        source, driver := Path(folder, "driver.o"), [*flags, *sanitizers, "-DTHREADS", "-O0", "-c"]
    )
    parts = str(driver), str(SOURCES / "launcher.c")
    return fuzzer(folder, *parts, *sanitizers, "-DCARD", "-O1", "-rdynamic", "-pthread", "-ldl")


def busy_calls(episodes=5, workers=2):
    """Some episodes of each case of the check before first use, as `fuzz.c` reads them."""
    written = []
    for case in checking.cases():
        own = {"entry": list(ENTRIES).index(case.name), "in_place": len(case.updated)}
        statics = case.statics._replace(episodes=episodes, workers=workers, **own)
        arrays = [array[0, :episodes] for array in case.updated]
        arrays += [np.zeros((episodes, *shape), dtype) for shape, dtype in case.made]
        readers = [1] * len(arrays) + [1 if depth == 2 else episodes for depth in case.depths]
        counts = len(readers), len(arrays)
        some = 0, np.s_[:episodes]
        arrays += [a[some[:depth]] for a, depth in zip(case.read, case.depths, strict=True)]
        arrays.append(np.zeros(workers * ENTRIES[case.name].bytes_needed(statics), np.uint8))
        sizes = np.resize([array.nbytes for array in arrays], MAX_BUFFERS + 1)
        numbers = [*statics, *np.resize(readers, MAX_BUFFERS), *counts, *sizes]
        written += [np.array(numbers, np.int32), *arrays]
    return b"".join(array.tobytes() for array in written)


def run_fuzzer(program, inputs, calls=b""):
    """The numbers that it reports, once it has survived so many inputs, and then the calls."""
    options = os.environ | {"TSAN_OPTIONS": "halt_on_error=1"}
    done = subprocess.run([program, str(inputs)], input=calls, env=options, capture_output=True)
    assert done.returncode == 0, done.stderr[:4000].decode()
    return list(map(int, done.stdout.split()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        flags = *ADDRESSES, "-DLIBFUZZER", "-fsanitize=fuzzer"
        program = fuzzer(folder, *flags, of=[*sys.argv, "kernel"][2])
        sys.exit(subprocess.run([program, f"-max_total_time={sys.argv[1]}"]).returncode)
