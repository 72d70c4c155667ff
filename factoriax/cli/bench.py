"""`factoriax bench`."""

import argparse
import json
import os
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from factoriax.bench.showing import lines, save_plot
from factoriax.bench.suite import PARTS, Suite
from factoriax.checks import whole_number
from factoriax.errors import InputError
from factoriax.runs.hardware import describe_hardware

FORMAT_VERSION = 1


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
    args.out.parent.mkdir(parents=True, exist_ok=True)
    if set(args.only) != set(PARTS) and args.out.exists():
        results = _with_earlier_parts(results, args.out)
    for part in args.only:
        results[part] = getattr(suite, part)()
        print(f"{part}:", *lines(part, results[part]), sep="\n  ", flush=True)
        args.out.write_text(json.dumps(results, indent=1) + "\n", "utf-8")  # a stop loses one part
    save_plot(results, args.out.with_suffix(".png"))
    print(f"Saved {args.out} and {args.out.with_suffix('.png')}")
