"""`factoriax eval`."""

import argparse
import dataclasses
import math
from pathlib import Path

from factoriax import FactoriaxEnv
from factoriax.agents.streams import EVALUATION
from factoriax.engine.recipes import whole_number
from factoriax.errors import InputError
from factoriax.levels import find_level
from factoriax.render import check_video_path
from factoriax.runs.building import build_env
from factoriax.runs.display import activity, evaluation_table, nth
from factoriax.runs.evaluator import Evaluator, combined, member_of
from factoriax.runs.folder import to_json
from factoriax.runs.members import ranked, tuning_of
from factoriax.runs.process import say
from factoriax.runs.saved import SavedRun
from factoriax.runs.schema import MAX_SEED, Config, EvalConfig, LevelConfig
from factoriax.settings import parse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a run's folder")
    parser.add_argument("--episodes", type=int, metavar="N", help="default: as the run did")
    parser.add_argument("--seed", type=int, metavar="S", help="draws other layouts")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--best", action="store_true", help="the best policy, not the latest")
    parser.add_argument("--greedy", action="store_true", help="take the likeliest action")
    parser.add_argument("--member", type=int, metavar="SEED", help="one member only")
    parser.add_argument("--level", help="try the policy on another level, by name or file")
    parser.add_argument("--video", type=Path, metavar="FILE", help="save an episode: .gif or .mp4")


def _config(stored: Config, args: argparse.Namespace) -> Config:
    episodes = stored.eval.episodes if args.episodes is None else args.episodes
    wanted = {"episodes": episodes, "greedy": args.greedy or stored.eval.greedy}
    config = dataclasses.replace(stored, eval=parse(EvalConfig, wanted, "--"))
    if args.level is None:
        return config
    name = find_level(args.level).name
    level = LevelConfig("file", path=args.level) if Path(args.level).suffix else LevelConfig(name)
    reward = dataclasses.replace(stored.reward, achievement_weights={})  # the ids were its level's
    return dataclasses.replace(config, level=level, reward=reward)


def run(args: argparse.Namespace) -> None:
    if args.seed is not None:
        whole_number(args.seed, "--seed", 0, MAX_SEED)
    if args.video is not None:
        check_video_path(args.video)
    saved = SavedRun(args.folder)
    config = _config(saved.config, args)
    env, params = build_env(config)
    if args.video is not None and not isinstance(env, FactoriaxEnv):
        raise InputError(f"There are no videos of level={config.level.name}.")
    agent, weights, step = None, (), 0
    validation = {member.seed: -math.inf for member in saved.members}
    if config.agent.kind == "ppo":
        agent, weights = saved.policies(config, env, params, args.best)
        step, validation = saved.checkpoint.env_steps, saved.validation
        if args.level is not None and not saved.knows(env, params):
            say("Warning: this level has pieces that the policy cannot see or use.")
    best_steps = saved.best_steps() if args.best and agent is not None else {}
    if args.member is not None:
        validation = {saved.members[saved.index(args.member)].seed: -math.inf}

    evaluator, tuning = Evaluator(config, env, params, agent), tuning_of(config, saved.members)
    seeds, evaluations = list(validation), {}
    for position, seed in enumerate(seeds):
        own_weights, own_tuning = member_of((weights, tuning), saved.index(seed))
        with activity(nth("Evaluating", position, len(seeds))):
            stream = seed if args.seed is None else args.seed
            evaluations[seed] = evaluator(own_weights, own_tuning, stream, EVALUATION)
    each = [evaluator.figures(evaluation) for evaluation in evaluations.values()]
    figures = combined(step, seeds, each, list_each=len(saved.members) > 1 and args.member is None)
    if best_steps:
        figures["best_env_steps"] = [best_steps.get(seed) for seed in seeds]
    if args.json:
        print(to_json(figures, indent=2).rstrip())
    else:
        if agent is not None:
            print(
                f"The {'best' if args.best else 'latest'} policy in the checkpoint of step {step:,}"
            )
        print(evaluation_table(figures, saved.members, config.objective, validation))
    if args.video is not None:
        best = ranked(validation)[0]
        evaluator.save_replay(evaluations[best], saved.members[saved.index(best)], args.video)
        say(f"Saved {args.video}")
