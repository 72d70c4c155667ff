"""`factoriax score`: the hands-off throughput of a map, or of answers to the test set."""

import argparse
from pathlib import Path
from typing import Any

import jax

from factoriax.common.checks import member
from factoriax.common.output_files import check_output, drafted
from factoriax.errors import InputError
from factoriax.game.engine.constants import ItemType, Machine
from factoriax.game.engine.names import in_full, words
from factoriax.game.engine.params import EnvParams
from factoriax.game.factories.entries.leaderboard import leaderboard
from factoriax.game.factories.entries.marking import mark_blueprint, mark_level, numbered_task
from factoriax.game.factories.entries.submissions import SUFFIXES, Submission
from factoriax.game.factories.inspection import Inspection, inspect_map
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.factories.sets import FROZEN_TASKS
from factoriax.game.factories.tasks import RULES
from factoriax.game.factories.words.answers import answers_in, read_answer
from factoriax.game.levels.files import load_level
from factoriax.game.render.faults import FAULTS_PICTURE, draw_faults
from factoriax.trainer.storage.folder import to_json

_Report = tuple[dict[str, Any], list[str]]  # as JSON, and in words
_MOST_NAMES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, help="a level file, an answer, a submission, or a folder of either"
    )
    parser.add_argument("--item", help="the rate of this item into the level file's pallets")
    parser.add_argument("--level", help="mark answers to this factory level's test set")
    parser.add_argument("--task", type=int, metavar="N", help="the task that the file answers")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--picture", type=Path, metavar="FILE", help="draw the faults, as a .png")


def run(args: argparse.Namespace) -> None:
    if args.item is not None and args.level is not None:
        raise InputError("Give --item ITEM for any level file, or --level LEVEL for the test set.")
    many = args.item is None and (args.level is None or args.path.is_dir())
    if (args.task is not None) != (args.level is not None and not many):
        raise InputError("One blueprint needs --level and --task N. Nothing else takes --task.")
    if args.picture is not None:
        if many:
            raise InputError("--picture shows one blueprint, not a folder or a submission.")
        if args.picture.suffix.lower() != ".png":
            raise InputError(f"--picture takes a .png, not {args.picture}.")
        check_output(args.picture, FAULTS_PICTURE)
    if args.level is None:
        figures, lines = _of_submissions(args.path) if many else _of_map(args)
    else:
        figures, lines = _of_folder(args) if many else _of_task(args)
    print(to_json(figures, indent=2).rstrip() if args.json else "\n".join(lines))


def _of_map(args: argparse.Namespace) -> _Report:
    item = member(ItemType, in_full(args.item), "item")
    if item == ItemType.EMPTY:
        raise InputError("--item takes an item, and empty is none.")
    level = load_level(args.path)
    state = jax.device_get(jax.jit(level.generate)(jax.random.key(0)))
    found = inspect_map(state, level.params, item)
    figures, hint = _inspected(args, found, level.params)
    lacking = ["The map has no pallet."] * (not state.machine_counts[Machine.PALLET])
    return figures | {"settled": found.settled}, [found.in_words(), *lacking, *hint]


def _of_task(args: argparse.Namespace) -> _Report:
    task = numbered_task(args.level, args.task)
    score, success, feedback, found = mark_blueprint(args.level, task, read_answer(args.path, task))
    assert found is not None
    figures, hint = _inspected(args, found, RULES)
    marks = {"score": score, "success": success, "par": float(task.par)}
    return {"tasks": FACTORY_LEVELS[args.level].test_set, **marks, **figures}, [feedback, *hint]


def _inspected(args: argparse.Namespace, found: Inspection, params: EnvParams) -> _Report:
    (warm_up, window), item = found.ticks, found.item
    if args.picture is not None:
        with drafted(args.picture, FAULTS_PICTURE) as draft:
            draw_faults(found, params, words(item)).save(draft)
    figures = {"item": item.name.lower(), "rate": found.rate, "warm_up": warm_up, "window": window}
    hint = "--picture FILE.png shows where, and --json lists them all."
    faults = [fault._asdict() for fault in found.faults]
    return figures | {"faults": faults}, [hint] * (bool(faults) and args.picture is None)


def _of_folder(args: argparse.Namespace) -> _Report:
    paths, strays = answers_in(args.path, FACTORY_LEVELS[args.level].name, FROZEN_TASKS)
    found = mark_level(args.level, paths, lambda number, task: read_answer(paths[number], task))
    lines = [
        *found["refused"],
        f"Success {found['success_rate']:.1%} and score {found['score']:.3g} on the {FROZEN_TASKS} "
        f"tasks of {args.level}, with {len(paths)} answers, {len(found['refused'])} refused.",
        *(f"  {item}: score {score:.3g}" for item, score in found.get("by_item", {}).items()),
    ]
    return _skipping(strays, "answers", (found, lines))


def _of_submissions(path: Path) -> _Report:
    paths = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    if not (chosen := [one for one in paths if one.name.lower().endswith(SUFFIXES)]):
        raise InputError(
            f"{path} gives no submission, which is a {' or a '.join(SUFFIXES)}. "
            "Give --item ITEM for any level file, or --level LEVEL for answers to the test set."
        )
    submissions, entries, refused = list(map(Submission.load, chosen)), [], []
    for file, one in zip(chosen, submissions, strict=True):
        track = {key: value for key, value in vars(one).items() if key != "answers"}
        entries.append({"file": file.name, **track, "levels": (levels := one.marks())})
        refused += [f"{file}: {line}" for own in levels.values() for line in own["refused"]]
    report = {"submissions": entries}, [*refused, *[""] * bool(refused), leaderboard(entries)]
    return _skipping([one for one in paths if one not in chosen], "submissions", report)


def _skipping(strays: list[Path], kind: str, report: _Report) -> _Report:
    (figures, lines), names = report, [path.name for path in strays]
    more = f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
    note = f"Skipped, as no {kind}: {', '.join(names[:_MOST_NAMES])}{more}."
    return figures | {"skipped": names}, [*lines, *[note] * bool(names)]
