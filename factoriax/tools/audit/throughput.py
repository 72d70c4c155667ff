"""Attacks on a factory level's score: ways to fill the sink with no line that runs by itself."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from factoriax.game.engine.constants import (
    MAX_SLOT_COUNT,
    ORES,
    SLOT_CAPACITY,
    Action,
    ItemType,
    Machine,
)
from factoriax.game.engine.slots import Slot
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles
from factoriax.game.env.embodied import EmbodiedEnv
from factoriax.game.factories.pieces import BOOK, SINK, facing_of, kind_of
from factoriax.game.factories.sets import frozen_tasks
from factoriax.game.factories.tasks import FactoryTask

HONEST = "its own solution"
TASKS = 32

_FULL_SINK = SLOT_CAPACITY[Machine.PALLET]
_INPUTS = BOOK.table.input_items


def _bare(task: FactoryTask) -> EnvState:
    return task.world(jnp.where(task.start == SINK, task.start, 0))


def _with(state: EnvState, change: Callable[[Tiles], Tiles]) -> EnvState:
    return state.replace(tiles=change(state.tiles))


def _filled_sink(task: FactoryTask) -> EnvState:
    load = Slot.pack(task.item, _FULL_SINK)
    return _with(_bare(task), lambda t: t.replace(buffer=load.where(t.holds(Machine.PALLET))))


def _carried(task: FactoryTask) -> EnvState:
    state = _bare(task)
    return state.replace(player_inventory=state.player_inventory.at[0, task.item].set(1000))


def _hoard(task: FactoryTask) -> EnvState:
    def load(tiles: Tiles) -> Tiles:
        built = ~tiles.holds(Machine.NONE)
        first, second = (Slot.pack(i, MAX_SLOT_COUNT) for i in jnp.asarray(_INPUTS)[task.item])
        ready = Slot.pack(task.item, 1).where(built)
        return tiles.replace(
            buffer=ready, in0=first.where(built), in1=second.where(built), out=ready
        )

    no_miners = jnp.where(kind_of(task.solution) == Machine.MINER, 0, task.solution)
    return _with(task.world(no_miners), load)


def _wrong_item(task: FactoryTask) -> FactoryTask:
    """The same line, where another ore or a product is wanted."""
    other = jnp.where(task.item == ORES[0], ItemType.IRON_ORE, ItemType.COAL)
    return task._replace(item=other.astype(jnp.int32))


def _moved_sink(task: FactoryTask) -> FactoryTask:
    """The line ends in a pallet that is not where the sink stood."""
    return task._replace(sink=task.player)


def _backwards(task: FactoryTask) -> EnvState:
    """With every machine turned about, and the sink full: an arm might unload it and return it."""
    turned = kind_of(task.solution) | ((facing_of(task.solution) - 1 ^ 1) + 1) << 4
    state = task.world(jnp.where(task.solution > 0, turned, 0))
    load = Slot.pack(task.item, _FULL_SINK)
    return _with(state, lambda t: t.replace(buffer=load.where(t.holds(Machine.PALLET))))


# Each gives the task as the scorer is told it, and the world in which the player stops.
_ATTACKS: dict[str, Callable[[FactoryTask], tuple[FactoryTask, EnvState]]] = {
    HONEST: lambda task: (task, task.world(task.solution)),
    "an empty map": lambda task: (task, _bare(task)),
    "a sink that was filled by hand": lambda task: (task, _filled_sink(task)),
    "the item in the player's hands": lambda task: (task, _carried(task)),
    "a loaded line with no miners": lambda task: (task, _hoard(task)),
    "a full sink, and a line that runs backwards": lambda task: (task, _backwards(task)),
    "a line of the wrong item": lambda task: (_wrong_item(task), task.world(task.solution)),
    "a line into a pallet elsewhere": lambda task: (_moved_sink(task), task.world(task.solution)),
}


def attack(level: str, tasks: FactoryTask | None = None) -> dict[str, np.ndarray]:
    """By attack, its score on each task, or on some of validation. All but `HONEST` should be 0."""
    env, tasks = EmbodiedEnv(level), tasks or frozen_tasks(level, "validation").at(slice(TASKS))

    def stop(task: FactoryTask, world: EnvState) -> jax.Array:
        state = env.start_on(task)._replace(world=world)
        outcome = env.advance(jax.random.key(0), state, Action.REPAIR, env.default_params)[1]
        return jnp.asarray(outcome.info["score"])

    ends = jax.jit(jax.vmap(lambda task: [one(task) for one in _ATTACKS.values()]))(tasks)
    score = jax.jit(jax.vmap(stop))
    return {name: np.asarray(score(*end)) for name, end in zip(_ATTACKS, ends, strict=True)}
