"""Measures this checkout beside the reference and other libraries, and prints Markdown tables.

    python benchmarks/against_peers.py [--reference PYTHON] [--only mining ...] [--out FILE]

Run it on an idle machine, where the project is installed with its `dev` extra. The file is saved
after each case, and a case that it holds already is passed over.
"""

import argparse
import os
import shutil
import sys
import time
from importlib import metadata
from pathlib import Path

import jax

from factoriax.common.checks import whole_number
from factoriax.common.output_files import Kind, check_output, drafted
from factoriax.errors import InputError
from factoriax.trainer.host.hardware import describe_hardware
from factoriax.trainer.host.process import short_errors
from measuring.peers import PARTS, Peers
from measuring.results import results_writer, resumed
from measuring.showing import save_plot, tables

# Matplotlib's, 420 or 460 pixels high.
_PLOT = Kind.starting(
    "a benchmark's plot", rb"\x89PNG.{8}IHDR.{4}\0\0\x01[\xa4\xcc].*Software\0Matplotlib"
)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--reference", metavar="PYTHON", help="has factoriax 0.1.0, Craftax and NAVIX")
    add("--only", nargs="*", choices=PARTS, default=PARTS, help="with none, it only shows the file")
    add("--again", action="store_true", help="measure these parts anew")
    add("--batch", type=int, help="of random play; default: 256 on a CPU, else 4096")
    add("--repeats", type=int, default=3, help="rounds of random play; default: 3")
    add("--score", type=float, default=10, help="to reach on Mining, of 30; default: 10")
    add("--limit", type=float, default=60, help="seconds of training to reach it in; default: 60")
    add("--window", type=float, default=4, help="seconds of training for a speed; default: 4")
    add("--out", type=Path, default=Path("bench.json"), help="the plot goes beside it")
    return parser.parse_args()


def main() -> None:
    args = _arguments()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the workers need the memory
    if args.reference is not None and shutil.which(args.reference) is None:
        raise InputError(f"--reference must be a Python interpreter, and {args.reference} is none.")
    save, plot = results_writer(args.out, "batch"), args.out.with_suffix(".png")
    check_output(plot, _PLOT, new_folders=True)
    usual_batch = 256 if jax.default_backend() == "cpu" else 4096
    batch = whole_number(usual_batch if args.batch is None else args.batch, "--batch", 1, 2**20)
    repeats = whole_number(args.repeats, "--repeats", 1, 100)
    header = {
        "format_version": 1,
        "hardware": describe_hardware(jax.device_count()),
        "versions": {name: metadata.version(name) for name in ("jaxlib", "flax", "optax", "numpy")},
        "batch": batch,
        "repeats": repeats,
    }
    results = resumed(header, args.out)
    peers = Peers(args.reference, batch, repeats, args.score, args.limit, args.window)
    for part in args.only:
        found = results[part] = {} if args.again else results.get(part, {})
        for name, measure in getattr(peers, part)().items():
            if name not in found:
                began = time.monotonic()
                found[name] = measure()
                save(results)
                print(f"{part}, {name}: took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(tables(results))
    if any(results.get(part) for part in ("steps", "others", "mining")):
        with drafted(plot, _PLOT) as draft:
            save_plot(results, draft)


if __name__ == "__main__":
    with short_errors():
        main()
