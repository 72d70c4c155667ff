"""`factoriax task`: write tasks of the test set, for a solver outside Python."""

import argparse
from pathlib import Path

from factoriax.common.output_files import Kind, write_outputs
from factoriax.errors import InputError
from factoriax.game.factories.entries.marking import numbered_task, statement
from factoriax.game.factories.level_file import as_level_file
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.factories.sets import FROZEN_TASKS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("level", metavar="LEVEL", help=", ".join(FACTORY_LEVELS))
    parser.add_argument("number", type=int, nargs="?", metavar="N", help="from 0; default: all")
    parser.add_argument("--yaml", action="store_true", help="as a level file, not in words")
    parser.add_argument("--out", type=Path, metavar="PATH", help="a file; for all, a folder")


def run(args: argparse.Namespace) -> None:
    def text(number: int) -> str:
        if args.yaml or (args.out and args.out.suffix.lower() in (".yaml", ".yml")):
            return as_level_file(numbered_task(args.level, number), f"{args.level}_{number}")
        return statement(args.level, number)

    if args.number is not None:
        paths = {args.number: args.out}
    elif args.out is not None:
        paths = {n: args.out / f"{n}.{'yaml' if args.yaml else 'txt'}" for n in range(FROZEN_TASKS)}
    else:
        raise InputError("Give a task's number, or --out FOLDER for all of them.")
    if args.out is None:
        print(text(args.number), end="")
    else:
        files = {path: _output(text(number).encode()) for number, path in paths.items()}
        write_outputs(files, new_folders=args.number is None)


def _output(task: bytes) -> tuple[Kind, bytes]:
    """A task's file that differs in any way may hold an answer."""
    return Kind("this task, unchanged", lambda path: path.read_bytes() == task), task
