"""Measures this checkout beside the reference and other libraries."""

import argparse
import json
import os
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import matplotlib.style

from factoriax.checks import whole_number
from factoriax.errors import InputError
from factoriax.host.hardware import describe_hardware
from factoriax.output_files import Kind, check_output, drafted, write_outputs
from measuring.showing import lines, save_plot
from measuring.suite import PARTS, Suite

FORMAT_VERSION = 1
_RESULTS = Kind.starting(
    "a benchmark's results",
    rb'{\s*"format_version": \d+,\s*"hardware": {[^}]*},\s*"versions": {[^}]*},\s*"batch"',
)
# Matplotlib's, of 1300 by 460 pixels.
_PLOT = Kind.starting(
    "a benchmark's plot", rb"\x89PNG.{8}IHDR\0\0\x05\x14\0\0\x01\xcc.*Software\0Matplotlib"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reference", metavar="PYTHON", help="an interpreter with factoriax 0.1.0")
    parser.add_argument(
        "--only", nargs="+", choices=PARTS, default=PARTS, help="the file's others stay"
    )
    parser.add_argument("--batch", type=int, help="default: 256 on a CPU, else 4096")
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("bench.json"),
        metavar="FILE",
        help="the plot goes beside it",
    )


def _with_earlier_parts(results: dict[str, Any], path: Path) -> dict[str, Any]:
    try:
        earlier: dict[str, Any] = json.loads(path.read_bytes())
        if earlier | results == earlier:
            return earlier
    except (ValueError, TypeError):
        pass
    raise InputError(f"{path} holds something other than this machine's benchmark: use --out.")


def run(args: argparse.Namespace) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the workers need the memory
    if args.reference is not None and shutil.which(args.reference) is None:
        raise InputError(f"--reference must be a Python interpreter, and {args.reference} is none.")
    if args.out.suffix != ".json":
        raise InputError(f"--out must name a .json file, not {args.out}.")
    plot = args.out.with_suffix(".png")
    check_output(args.out, _RESULTS, new_folders=True)
    check_output(plot, _PLOT, new_folders=True)
    usual_batch = 256 if jax.default_backend() == "cpu" else 4096
    batch = whole_number(usual_batch if args.batch is None else args.batch, "--batch", 1, 2**20)
    suite = Suite(args.reference, batch, whole_number(args.repeats, "--repeats", 1, 100))
    results: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "hardware": describe_hardware(jax.device_count()),
        "versions": {name: metadata.version(name) for name in ("jaxlib", "flax", "optax", "numpy")},
        "batch": batch,
        "repeats": suite.repeats,
    }
    if set(args.only) != set(PARTS) and args.out.exists():
        results = _with_earlier_parts(results, args.out)
    for part in args.only:
        results[part] = getattr(suite, part)()
        so_far = f"{json.dumps(results, indent=1)}\n".encode()  # a stop loses one part
        write_outputs({args.out: (_RESULTS, so_far)}, new_folders=True)
        print(f"{part}:", *lines(part, results[part]), sep="\n  ", flush=True)
    with drafted(plot, _PLOT) as draft, matplotlib.style.context("default"):
        save_plot(results, draft)
    print(f"Saved {args.out} and {plot}")


if __name__ == "__main__":
    add_arguments(arguments := argparse.ArgumentParser(description=__doc__))
    run(arguments.parse_args())
