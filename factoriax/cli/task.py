"""`factoriax task`: write tasks of the test set, for a solver outside Python."""

import argparse
from pathlib import Path

from factoriax.checks import whole_number
from factoriax.errors import InputError
from factoriax.factories import FACTORY_LEVELS, TEST_SET, frozen_tasks
from factoriax.factories.level_file import as_level_file
from factoriax.factories.sets import FROZEN_TASKS
from factoriax.factories.text import describe_task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("level", metavar="LEVEL", help=", ".join(FACTORY_LEVELS))
    parser.add_argument("number", type=int, nargs="?", metavar="N", help="from 0; default: all")
    parser.add_argument("--yaml", action="store_true", help="as a level file, not in words")
    parser.add_argument("--out", type=Path, metavar="PATH", help="a new file; for all, a folder")


def run(args: argparse.Namespace) -> None:
    tasks = frozen_tasks(args.level)

    def text(number: int) -> str:
        if args.yaml or (args.out and args.out.suffix.lower() in (".yaml", ".yml")):
            return as_level_file(tasks.at(number), f"{args.level}_{number}")
        return describe_task(args.level, tasks.at(number), f"{TEST_SET} {args.level} {number}")

    if args.number is not None:
        paths = {whole_number(args.number, "The task's number", 0, FROZEN_TASKS - 1): args.out}
    elif args.out is not None:
        paths = {n: args.out / f"{n}.{'yaml' if args.yaml else 'txt'}" for n in range(FROZEN_TASKS)}
        args.out.mkdir(parents=True, exist_ok=True)
    else:
        raise InputError("Give a task's number, or --out FOLDER for all of them.")
    if args.out is None:
        print(text(args.number), end="")
    elif taken := [path for path in paths.values() if path.exists()]:
        raise InputError(f"{taken[0]} exists, and may hold an answer. Nothing was written.")
    else:
        for number, path in paths.items():
            path.write_text(text(number), "utf-8")
