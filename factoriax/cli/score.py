"""`factoriax score`: the hands-off throughput of a map, or of blueprints for the test set."""

import argparse
from pathlib import Path
from typing import Any

import jax
import numpy as np

from factoriax.checks import member, whole_number
from factoriax.engine import EnvParams, ItemType, Machine
from factoriax.engine.names import in_full, words
from factoriax.errors import InputError
from factoriax.factories import FACTORY_LEVELS, TEST_SET, frozen_tasks, score_blueprints
from factoriax.factories.answers import answers_in, read_answer
from factoriax.factories.inspection import Inspection, inspect_map, inspect_task
from factoriax.factories.pieces import SINK
from factoriax.factories.scoring import score_of, succeeds
from factoriax.factories.sets import FROZEN_TASKS
from factoriax.factories.tasks import RULES, FactoryTask, framed
from factoriax.levels.files import load_level
from factoriax.output_files import check_output, drafted
from factoriax.render.faults import FAULTS_PICTURE, draw_faults
from factoriax.storage.folder import to_json

_Report = tuple[dict[str, Any], list[str]]  # as JSON, and in words
_MOST_LINES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a level file, a blueprint, or a folder of those")
    parser.add_argument("--item", help="the rate of this item into the level file's pallets")
    parser.add_argument("--level", help="mark blueprints for this factory level's test set")
    parser.add_argument("--task", type=int, metavar="N", help="the task that the file answers")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--picture", type=Path, metavar="FILE", help="draw the faults, as a .png")


def run(args: argparse.Namespace) -> None:
    if (args.item is None) == (args.level is None):
        raise InputError("Give --item ITEM for any level file, or --level LEVEL for the test set.")
    many = args.level is not None and args.path.is_dir()
    if (args.task is not None) != (args.level is not None and not many):
        raise InputError("One blueprint needs --level and --task N. Nothing else takes --task.")
    if args.picture is not None:
        if many:
            raise InputError("--picture shows one blueprint, not a folder.")
        if args.picture.suffix.lower() != ".png":
            raise InputError(f"--picture takes a .png, not {args.picture}.")
        check_output(args.picture, FAULTS_PICTURE)
    figures, lines = (_of_folder if many else _of_task if args.level else _of_map)(args)
    print(to_json(figures, indent=2).rstrip() if args.json else "\n".join(lines))


def _of_map(args: argparse.Namespace) -> _Report:
    item = member(ItemType, in_full(args.item), "item")
    if item == ItemType.EMPTY:
        raise InputError("--item takes an item, and empty is none.")
    level = load_level(args.path)
    state = jax.device_get(jax.jit(level.generate)(jax.random.key(0)))
    found = inspect_map(state, level.params, item)
    figures, lines = _inspected(args, found, level.params, item)
    if not state.machine_counts[Machine.PALLET]:
        lines[0] += " The map has no pallet."
    if not found.settled:
        lines[0] += " Some slot was still filling."
    return figures | {"settled": found.settled}, lines


def _of_task(args: argparse.Namespace) -> _Report:
    task = frozen_tasks(args.level).at(whole_number(args.task, "--task", 0, FROZEN_TASKS - 1))
    blueprint, side = read_answer(args.path, task), int(task.side)
    state = jax.jit(FactoryTask.world)(task.framed(side), framed(blueprint, side))
    found = inspect_task(state, ItemType(task.item))
    score = float(score_of(np.float32(found.rate), task.par, FACTORY_LEVELS[args.level].capped))
    found = found._replace(faults=[]) if succeeds(score) else found
    figures, lines = _inspected(args, found, RULES, ItemType(task.item))
    marks = {"score": score, "success": succeeds(score), "par": float(task.par)}
    verdict = f"Score {score:.3g}, against a par of {task.par:.3g}: "
    verdict += "success." if succeeds(score) else "no success."
    return {"tasks": TEST_SET, **marks, **figures}, [verdict, *lines]


def _inspected(
    args: argparse.Namespace, found: Inspection, params: EnvParams, item: ItemType
) -> _Report:
    (warm_up, window), faults = found.ticks, found.faults
    figures = {"item": item.name.lower(), "rate": found.rate, "warm_up": warm_up, "window": window}
    lines = [f"{found.rate:.4g} x {words(item)} a tick, in {window} ticks after {warm_up}."]
    lines += map(str, faults[:_MOST_LINES])
    if len(faults) > _MOST_LINES:
        lines.append(f"--json lists {len(faults) - _MOST_LINES:,} more.")
    if args.picture is not None:
        with drafted(args.picture, FAULTS_PICTURE) as draft:
            draw_faults(found, params, words(item)).save(draft)
    elif faults:
        lines.append("--picture FILE.png shows where.")
    return figures | {"faults": [fault._asdict() for fault in faults]}, lines


def _of_folder(args: argparse.Namespace) -> _Report:
    """A task with no answer, or with one that is refused, scores 0."""
    tasks, refused = frozen_tasks(args.level), []
    paths, strays = answers_in(args.path, args.level, FROZEN_TASKS)
    blueprints = np.where(tasks.start == SINK, tasks.start, 0)
    for number, path in paths.items():
        try:
            blueprints[number] = read_answer(path, tasks.at(number))
        except InputError as error:
            refused.append(str(error))
    scores = score_blueprints(args.level, tasks, blueprints)
    means = {"score": float(scores.mean()), "success_rate": float(succeeds(scores).mean())}
    figures = {"tasks": TEST_SET, **means, "answered": len(paths), "refused": refused}
    summary = (
        f"Success {means['success_rate']:.1%} and score {means['score']:.3g} on the "
        f"{FROZEN_TASKS} tasks of {args.level}, with {len(paths)} answers, {len(refused)} refused."
    )
    skipped = [path.name for path in strays]
    if skipped:
        more = f" and {len(skipped) - _MOST_LINES:,} more" * (len(skipped) > _MOST_LINES)
        summary += f"\nSkipped, as no answers: {', '.join(skipped[:_MOST_LINES])}{more}."
    return figures | {"skipped": skipped, "scores": scores.tolist()}, [*refused, summary]
