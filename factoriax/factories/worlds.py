"""One task as an ordinary level, to play or to record."""

import functools

from jax import Array

from factoriax.engine.constants import Machine, action_family
from factoriax.engine.queries import sum_over
from factoriax.engine.state import EnvState
from factoriax.factories.tasks import RULES, FactoryTask
from factoriax.levels import Level

# The kit is all that a player has: nothing can be made by hand.
ON_FOOT = RULES.replace(blocked_actions=frozenset(action_family("CRAFT_")))
GOAL_COUNT = 10


def level_of(task: FactoryTask, name: str) -> Level:
    """Its score is what the sink holds, which a player could also bring: no benchmark figure."""
    item = int(task.item)
    return Level(
        name=name,
        generate=functools.partial(_world, tuple(task.framed(int(task.side)))),
        params=ON_FOOT,
        goal=functools.partial(_enough, item),
        score=functools.partial(_delivered, item),
        reward="sparse",
    )


def _world(fields: tuple, key: Array) -> EnvState:
    return FactoryTask(*fields).world()


def _delivered(item: int, state: EnvState) -> Array:
    return sum_over(state, Machine.PALLET, lambda t: t.buffer.where(t.buffer.item == item).count)


def _enough(item: int, state: EnvState) -> Array:
    return _delivered(item, state) >= GOAL_COUNT
