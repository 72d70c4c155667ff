"""The score: what reaches the sink in a steady window, with no player and nothing stored."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.compiling import loop_options, refuse_stale_fork
from factoriax.game.engine.batching import only_where
from factoriax.game.engine.constants import MACHINES, Machine
from factoriax.game.engine.kernel import entries
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.platforms import kernel_or_twin
from factoriax.game.engine.rules import run_machines
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import SLOT_NAMES, Tiles
from factoriax.game.factories.legality import check_blueprints
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.factories.tasks import RULES, FactoryTask

# By the map's side: the ticks of the warm-up and of the window, which holds whole recipe cycles.
TICKS = {8: (32, 30), 10: (42, 30), 14: (64, 60), 20: (100, 70)}
TICKS |= {16: (80, 160), 22: (90, 180), 26: (140, 280), 28: (140, 280), 36: (210, 420)}
TICKS |= {48: (602, 1204)}

_SMALL_BLOCK, _BLOCK = 32, 128  # blueprints that one call runs, of a few and of many
_WITHOUT_LABS = RULES.replace(_machines=frozenset(MACHINES) - {Machine.SCIENCE_LAB})


def emptied(tiles: Tiles) -> Tiles:
    held = {name: getattr(tiles, name) for name in (*SLOT_NAMES, "countdown")}
    return tiles.replace(**jax.tree.map(jnp.zeros_like, held))


def drained_tick(
    state: EnvState, params: EnvParams, item: Any, sinks: Array
) -> tuple[Tiles, Array]:
    """The map after a tick, and how many of the item were then taken out of each sink."""
    tiles = run_machines(state, params).tiles
    arrived = tiles.buffer.where(sinks & (tiles.buffer.item == jnp.uint16(item)))
    return tiles.replace(buffer=tiles.buffer.minus(arrived)), arrived.count


def is_working(tiles: Tiles) -> Array:
    """Where a recipe runs, or its product waits."""
    return (tiles.out.item > 0).astype(jnp.int32)


def hands_off(
    state: EnvState,
    params: EnvParams,
    item: Any,
    sinks: Array,
    ticks: tuple[int, int],
    tally: Callable[[Tiles], Array] | None = None,
) -> tuple[Array, Tiles, Array]:
    """Empties every slot and runs the machines alone, through a warm-up and a window.

    Gives the items a tick that the pallets among `sinks` took in the window, the last tiles, and
    the window's sum of `tally`. The item is taken out as it arrives, and any other stays put.
    """
    (warm_up, window), sinks = ticks, sinks & state.tiles.holds(Machine.PALLET)

    def one_tick(time: Array, carry: tuple[Tiles, Any]) -> tuple[Tiles, Any]:
        tiles, arrived = drained_tick(state.replace(tiles=carry[0]), params, item, sinks)
        seen = arrived, tally(tiles) if tally else 0
        sums = jax.tree.map(lambda a, b: a + jnp.where(time >= warm_up, b, 0), carry[1], seen)
        return tiles, sums

    zeros = jnp.zeros(len(sinks), jnp.int32)
    first = emptied(state.tiles), (zeros, zeros if tally else jnp.int32(0))
    tiles, (delivered, tallied) = jax.lax.fori_loop(0, warm_up + window, one_tick, first)
    return delivered.sum().astype(jnp.float32) / window, tiles, tallied


def sink_of(task: FactoryTask) -> Array:
    side = task.ground.shape[-1]
    return jnp.asarray(np.arange(side * side) == task.sink[1] * side + task.sink[0])


@functools.partial(jax.jit, static_argnames="side")
def rate_of(task: FactoryTask, side: int, due: ArrayLike = True) -> Array:
    """Return the items a tick that a task's start delivers. Its map must have this side.

    In a batch, one that is not `due` gives 0, and is not run.
    """
    given = jnp.asarray(due), task.resized(side)
    count = kernel_or_twin(_by_kernel, _by_twin, *given, ticks=TICKS[side])
    return count.astype(jnp.float32) / TICKS[side][1]


def _by_kernel(due: Array, task: FactoryTask, ticks: tuple[int, int]) -> Array:
    return entries.delivered(due, task.ground, task.start, task.item, task.sink, RULES, ticks)


def _by_twin(due: Array, task: FactoryTask, ticks: tuple[int, int]) -> Array:
    def delivered(task: FactoryTask) -> Array:
        rate = hands_off(task.world(), _WITHOUT_LABS, task.item, sink_of(task), ticks)[0]
        return jnp.rint(rate * ticks[1])

    return only_where(due, delivered, task)


@functools.cache
def _compiled(side: int) -> Callable[[FactoryTask], Array]:
    options = loop_options(jax.local_devices()[0], steps=2**31)
    return jax.jit(jax.vmap(functools.partial(rate_of, side=side)), compiler_options=options)


def rates(tasks: FactoryTask, blueprints: np.ndarray) -> np.ndarray:
    """Of a batch of blueprints, in NumPy and on every core. It does not check the kit."""
    refuse_stale_fork()
    block = _BLOCK if len(blueprints) > 2 * _BLOCK else _SMALL_BLOCK

    def run(rows: np.ndarray) -> None:
        side, rows = int(tasks.side[rows[0]]), np.resize(rows, block)
        found[rows] = _compiled(side)(tasks.at(rows).resized(side))

    tasks, found = tasks._replace(start=blueprints), np.zeros(len(blueprints), np.float32)
    # Being threads, they also run outside any function that is being traced.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for side in np.unique(tasks.side):
            rows = np.flatnonzero(tasks.side == side)
            first, *others = np.split(rows, range(block, len(rows), block))
            pool.submit(run, first).result()  # alone, so that it is compiled once
            list(pool.map(run, others))
    return found


def score_blueprints(level: str, tasks: FactoryTask, blueprints: np.ndarray) -> np.ndarray:
    """Run each blueprint with no player, and return its score on its task.

    The score is the items a tick that reach the sink after a warm-up, over the task's par.

    Args:
        level: A name in `FACTORY_LEVELS`.
        tasks: A batch of `N` of its tasks.
        blueprints: `uint8[N, H, W]`, the pieces on each map, with the sink among them.

    Returns:
        `float32[N]` in NumPy, which ends at 1 on a level whose score is capped.

    Raises:
        InputError: If a blueprint has the wrong shape, moves the sink, builds on water or off the
            map, or takes more than the kit holds.
    """
    check_blueprints(tasks, blueprints := np.asarray(blueprints))
    found = rates(tasks, blueprints.astype(np.uint8))
    return np.asarray(FACTORY_LEVELS[level].score(found, tasks.par))
