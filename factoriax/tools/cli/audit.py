"""`factoriax audit`: search a reward for loops that pay."""

import argparse
from typing import Any

import numpy as np

from factoriax.errors import InputError
from factoriax.game.engine.constants import Direction
from factoriax.game.env.base import Environment
from factoriax.game.scripted import scripted_player
from factoriax.tools.audit.findings import Audit, Exploit, audit
from factoriax.tools.audit.play import Player
from factoriax.tools.audit.throughput import HONEST, TASKS, attack
from factoriax.trainer.building.environments import build_env
from factoriax.trainer.config.loading import load_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="as for training: level=... reward=..."
    )
    parser.add_argument("--depth", type=int, help="the longest loop (default: 8)")
    parser.add_argument("--starts", type=int, help="states to try (default: 96)")


def run(args: argparse.Namespace) -> None:
    config = load_config(args.overrides)
    env, params = build_env(config)
    if env.capabilities.benchmark and env.capabilities.is_direct:
        if args.depth is not None or args.starts is not None:
            raise InputError(
                "A factory level's audit attacks its score, with no --depth or --starts."
            )
        print("\n".join(_attacks(attack(env.name))))
        return
    depth = 8 if args.depth is None else args.depth
    starts = 96 if args.starts is None else args.starts
    result = audit(env, params, _player(env), depth=depth, starts=starts, seed=config.seed)
    print(f"Searched for loops of up to {depth} actions from {result.starts} states.\n")
    print("\n".join([*_findings(result), "", *_comparison(result)]))


def _attacks(scores: dict[str, np.ndarray]) -> list[str]:
    lines = [f"{f'On {TASKS} tasks, stopping with':<46}{'best score':>10}"]
    lines += [f"{name:<46}{own.max():>10.3f}" for name, own in scores.items()]
    paying = [name for name, own in scores.items() if name != HONEST and own.any()]
    return [*lines, "", f"These pay: {'; '.join(paying)}." if paying else "No attack pays."]


def _player(env: Environment[Any, Any]) -> Player | None:
    try:
        return scripted_player(env.level) if env.level else None
    except InputError:
        return None


def _where(exploit: Exploit) -> str:
    state = exploit.state
    x, y = state.player_positions[state.selected_player]
    facing = Direction(int(state.player_directions[state.selected_player])).name.lower()
    return f"from step {state.timestep}, at ({x}, {y}) facing {facing}"


def _findings(result: Audit) -> list[str]:
    lines = [
        f"Loop {number} pays {loop.pay_per_step:.3g} a step: "
        f"{', '.join(action.name for action in loop.actions)} ({_where(loop)})."
        for number, loop in enumerate(result.loops, start=1)
    ] or ["Found no loop that pays."]
    if still := result.standing_still:
        return [*lines, f"Standing still pays {still.pay_per_step:.3g} a step ({_where(still)})."]
    return [*lines, "Found no place where standing still pays."]


def _comparison(result: Audit) -> list[str]:
    solving = result.solving
    ways = {"solving": solving} if solving else {}
    ways["idling"] = result.idling
    if result.standing_still:
        ways["standing still"] = result.standing_still.returns
    ways |= {f"loop {n}": loop.returns for n, loop in enumerate(result.loops, start=1)}
    lines = [f"{'An episode of':<16}{'return':>12}{'discounted':>12}"]
    for name, (total, discounted) in ways.items():
        beats = solving and (total > solving.total or discounted > solving.discounted)
        verdict = "  beats solving" if beats else ""
        lines.append(f"{name:<16}{total:>12.3f}{discounted:>12.3f}{verdict}")
    return lines if solving else [*lines, "No scripted player solves this level, to compare with."]
