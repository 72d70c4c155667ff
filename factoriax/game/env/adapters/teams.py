"""What the adapters for several agents share."""

from operator import itemgetter
from typing import Any

import jax

from factoriax.game.env.adapters.learners import with_discount
from factoriax.game.env.making import make
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.levels import find_level
from factoriax.game.levels.level import Level


def make_team(
    level: Level | str, players: int | None, discount: float | None, **options: Any
) -> tuple[Any, Any]:
    """By default, as many players as the level is for, or else two."""
    if players is None:
        players = 2 if level in FACTORY_LEVELS else find_level(level).players or 2
    env, params = make(level, players=players, **options)
    return env, with_discount(params, discount)


def by_agent(agents: list[str], stacked: Any) -> dict[str, Any]:
    """Return each agent's row of arrays that have the players first."""
    return {name: jax.tree.map(itemgetter(row), stacked) for row, name in enumerate(agents)}
