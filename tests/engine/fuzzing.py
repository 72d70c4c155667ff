"""Builds the fuzzers. For libFuzzer: `CC=clang python -m tests.engine.fuzzing 600 [annealer]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from factoriax.engine.kernel.compiler import SOURCES, compile_c
from factoriax.scripted import annealer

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


def run_fuzzer(program, inputs):
    """The numbers that it reports, once it has survived so many."""
    done = subprocess.run([program, str(inputs)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:4000]
    return list(map(int, done.stdout.split()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        flags = *ADDRESSES, "-DLIBFUZZER", "-fsanitize=fuzzer"
        program = fuzzer(folder, *flags, of=[*sys.argv, "kernel"][2])
        sys.exit(subprocess.run([program, f"-max_total_time={sys.argv[1]}"]).returncode)
