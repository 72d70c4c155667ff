"""One task as an ordinary level, to play or to record."""

import functools

from jax import Array

from factoriax.game.engine.constants import action_family
from factoriax.game.engine.state import EnvState
from factoriax.game.factories.tasks import RULES, FactoryTask
from factoriax.game.levels import Level
from factoriax.game.levels.targets import stored_in_pallets

# The kit is all that a player has: nothing can be made by hand.
ON_FOOT = RULES.replace(blocked_actions=frozenset(action_family("CRAFT_")))
GOAL_COUNT = 10


def level_of(task: FactoryTask, name: str) -> Level:
    """Its score is what the sink holds, which a player could also bring: no benchmark figure."""
    item = int(task.item)
    return Level(
        name=name,
        generate=functools.partial(_world, tuple(task.resized(int(task.side)))),
        params=ON_FOOT,
        goal=functools.partial(_enough, item),
        score=functools.partial(stored_in_pallets, item=item),
        reward="sparse",
    )


def _world(fields: tuple, key: Array) -> EnvState:
    return FactoryTask(*fields).world()


def _enough(item: int, state: EnvState) -> Array:
    return stored_in_pallets(state, item) >= GOAL_COUNT
