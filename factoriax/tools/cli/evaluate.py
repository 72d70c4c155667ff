"""`factoriax eval`."""

import argparse
import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from factoriax.common.checks import whole_number
from factoriax.common.settings import parse
from factoriax.common.streams import EVALUATION
from factoriax.errors import InputError
from factoriax.game.env.requirements import require
from factoriax.game.factories.entries.submissions import Submission, check_place
from factoriax.game.factories.sets import FROZEN_TASKS
from factoriax.game.factories.words.text import write_blueprint
from factoriax.game.render.video import check_video_path
from factoriax.trainer.building.algorithms import bound, build_algorithm
from factoriax.trainer.building.environments import build_tasks
from factoriax.trainer.building.members import ranked
from factoriax.trainer.config.schema import MAX_SEED, Config, EvalConfig
from factoriax.trainer.host.process import say, without_x64
from factoriax.trainer.loop.tasks import Task
from factoriax.trainer.plugins import TARGET
from factoriax.trainer.runs.evaluator import Evaluations, Evaluator, combined
from factoriax.trainer.runs.planning import Plan
from factoriax.trainer.storage.folder import to_json
from factoriax.trainer.storage.saved_run import SavedRun
from factoriax.trainer.storage.transfer import on_level, policies, warn_of_unknown
from factoriax.trainer.tracking.display import activity, evaluation_table, nth


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run's folder")
    parser.add_argument("--episodes", type=int, metavar="N", help="default: as the run did")
    parser.add_argument("--seed", type=int, metavar="S", help="draws other layouts")
    parser.add_argument("--fresh", action="store_true", help="new factory tasks, not the test set")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    parser.add_argument("--best", action="store_true", help="the best policy, not the latest")
    parser.add_argument("--greedy", action="store_true", help="take the likeliest action")
    parser.add_argument("--member", type=int, metavar="SEED", help="one member only")
    parser.add_argument("--level", help="try the policy on another level, by name or file")
    parser.add_argument("--video", type=Path, metavar="FILE", help="save an episode: .gif or .mp4")
    parser.add_argument("--submission", type=Path, metavar="FILE", help="save its factory designs")
    parser.add_argument("--trust", action="store_true", help="let it call the plug-ins it names")


def _config(stored: Config, args: argparse.Namespace) -> Config:
    episodes = stored.eval.episodes if args.episodes is None else args.episodes
    wanted = {"episodes": episodes, "greedy": args.greedy or stored.eval.greedy}
    config = dataclasses.replace(stored, eval=parse(EvalConfig, wanted, "--"))
    return config if args.level is None else on_level(config, args.level)


@without_x64()
def run(args: argparse.Namespace) -> None:
    if args.seed is not None:
        whole_number(args.seed, "--seed", 0, MAX_SEED)
    if args.video is not None:
        check_video_path(args.video)
    if args.submission is not None:
        check_place(args.submission)
    saved = SavedRun(args.folder, args.trust)
    config = _config(saved.config, args)
    validation = {member.seed: -math.inf for member in saved.members}
    if config.learns:
        tasks, algorithm, weights = policies(saved, config, args.best)
        step, validation = saved.checkpoint.env_steps, saved.validation
        if args.level is not None:
            warn_of_unknown(saved, algorithm, tasks)
    else:
        tasks, weights, step = build_tasks(config), (), 0
        algorithm = bound(build_algorithm(config), tasks, None)
    benchmarks = filter(None, (task.env.capabilities.benchmark for task in tasks))
    test_set = " and ".join(sorted({benchmark.test_set for benchmark in benchmarks}))
    if args.submission and (not test_set or args.fresh or config.eval.episodes < FROZEN_TASKS):
        raise InputError(
            f"--submission needs a factory level's test set, with --episodes {FROZEN_TASKS}."
        )
    if args.submission and not config.learns and config.agent[TARGET].endswith(".Scripted"):
        raise InputError("agent=scripted copies the tasks' own solutions, which no track allows.")
    if args.fresh and not test_set:
        raise InputError("--fresh is for factory levels. On the others, --seed draws new layouts.")
    # Format 1 drew the actions of all its episodes at once, so its summary repeats only that way.
    repeats_format_1 = saved.folder.format_version() == 1 and args.episodes is None
    evaluator = Evaluator(
        Plan.of(config, algorithm, tasks), algorithm, not repeats_format_1, args.fresh
    )
    if args.video is not None:
        require("video", tasks[0].env)
    best_steps = saved.best_steps() if args.best and config.learns else {}
    if args.member is not None:
        validation = {saved.members[saved.index(args.member)].seed: -math.inf}

    seeds, evaluations = list(validation), {}
    for position, seed in enumerate(seeds):
        with activity(nth("Evaluating", position, len(seeds))):
            stream = seed if args.seed is None else args.seed
            evaluations[seed] = evaluator(weights, saved.index(seed), stream, EVALUATION)
    each = [evaluator.metrics(evaluation) for evaluation in evaluations.values()]
    metrics = combined(step, seeds, each, list_each=len(saved.members) > 1 and args.member is None)
    if test_set:
        metrics["tasks"] = "fresh" if args.fresh else test_set
    if best_steps:
        metrics["best_env_steps"] = [best_steps.get(seed) for seed in seeds]
    if args.json:
        print(to_json(metrics, indent=2).rstrip())
    else:
        if config.learns:
            print(
                f"The {'best' if args.best else 'latest'} policy in the checkpoint of step {step:,}"
            )
        if test_set:
            print(f"Tasks: {metrics['tasks']}")
        print(evaluation_table(metrics, saved.members, config.measure, validation))
    best = ranked(validation)[0]
    if args.submission is not None:
        _submission(args.folder, saved.config, tasks, evaluations[best]).save(args.submission)
        say(f"Saved {args.submission}. Check its track: a run cannot tell all the help it had.")
    if args.video is not None:
        evaluator.save_replay(evaluations[best], saved.members[saved.index(best)], args.video)
        say(f"Saved {args.video}")


def _submission(
    name: str, config: Config, tasks: Sequence[Task], evaluations: Evaluations
) -> Submission:
    """It claims the most help that a run can have had."""
    answers = {
        task.env.name: list(map(write_blueprint, own.designs[0][1][:FROZEN_TASKS]))
        for task, own in zip(tasks, evaluations, strict=True)
    }
    learned_from: Any = "solutions" if config.learns else "nothing"
    return Submission(
        name=Path(name).resolve().name,
        sees="features",
        learned_from=learned_from,
        evaluations=0,
        answers=answers,
    )
