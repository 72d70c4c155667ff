"""`factoriax list`: the levels, rewards and observations, each with one line."""

import argparse
import functools
import inspect
from collections.abc import Callable

from factoriax.game.engine.observations import OBSERVATIONS
from factoriax.game.engine.rewards import REWARDS
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.levels import LEVELS
from factoriax.game.levels.level import LEVEL_REWARDS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = ("levels", "rewards", "observations")
    parser.add_argument("kind", nargs="?", choices=kinds, help="show only these")


def run(args: argparse.Namespace) -> None:
    sections = {
        "levels": {name: level.summary for name, level in (LEVELS | FACTORY_LEVELS).items()},
        "rewards": LEVEL_REWARDS | {name: _summary(fn) for name, fn in REWARDS.items()},
        "observations": {name: _summary(fn) for name, fn in OBSERVATIONS.items()},
    }
    shown = [args.kind] if args.kind else list(sections)
    print("\n\n".join(_section(kind, sections[kind]) for kind in shown))


def _section(kind: str, summaries: dict[str, str]) -> str:
    width = max(map(len, summaries))
    lines = [f"  {name:{width}}  {summary}".rstrip() for name, summary in summaries.items()]
    return "\n".join([f"{kind.capitalize()} ({kind.removesuffix('s')}=NAME)", *lines])


def _summary(function: Callable[..., object]) -> str:
    """The first paragraph of the docstring, on one line."""
    if isinstance(function, functools.partial):
        function = function.func
    return " ".join((inspect.getdoc(function) or "").split("\n\n")[0].replace("`", "").split())
