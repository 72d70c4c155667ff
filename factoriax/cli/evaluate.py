"""`factoriax eval`."""

import argparse
import dataclasses
from pathlib import Path

import numpy as np

from factoriax import FactoriaxEnv
from factoriax.agents.streams import EVALUATION
from factoriax.engine.recipes import whole_number
from factoriax.errors import InputError
from factoriax.levels import find_level
from factoriax.render import check_video_path
from factoriax.runs.building import build_env
from factoriax.runs.display import evaluation_table
from factoriax.runs.evaluator import Evaluator, combined, member_of
from factoriax.runs.folder import to_json
from factoriax.runs.members import tuning_of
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
    agent, weights, indices = None, (), list(range(len(saved.members)))
    if config.agent.kind == "ppo":
        agent, weights = saved.policies(config, env, params, args.best)
        indices = np.flatnonzero(~saved.checkpoint.arrays["state-diverged"]).tolist()
        if args.level is not None and not saved.knows(env, params):
            say("Warning: this level has pieces that the policy cannot see or use.")
    if args.member is not None:
        indices = [saved.index(args.member)]

    evaluator, tuning = Evaluator(config, env, params, agent), tuning_of(config, saved.members)
    seeds = [saved.members[index].seed for index in indices]
    streams = seeds if args.seed is None else [args.seed] * len(seeds)
    evaluations = [
        evaluator(member_of(weights, index), member_of(tuning, index), seed, EVALUATION)
        for index, seed in zip(indices, streams, strict=True)
    ]
    each = [evaluator.figures(evaluation) for evaluation in evaluations]
    figures = combined(seeds, each, list_each=len(saved.members) > 1 and args.member is None)
    table = evaluation_table(figures, saved.members, config.objective)
    print(to_json(figures, indent=2).rstrip() if args.json else table)
    if args.video is not None:
        evaluator.save_replay(
            evaluations[np.argmax([f[config.objective] for f in each])], args.video
        )
        say(f"Saved {args.video}")
