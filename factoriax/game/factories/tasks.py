"""A task, and the world in which it is played."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from factoriax.game.engine.constants import (
    MACHINE_ITEM_OFFSET,
    MAX_ORE,
    NUM_ITEMS,
    BlockType,
    Direction,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.snapshots import from_arrays
from factoriax.game.engine.state import EnvState
from factoriax.game.factories.pieces import KINDS, SINK, counts, facing_of, kind_of

# The reference's rules, under which each task's par was found.
RULES = EnvParams.create("base", max_machines=48 * 48, keep_surplus=False)

_PLANES = ("ground", "start", "solution", "order")
_KIT_ITEMS = np.array(KINDS) + MACHINE_ITEM_OFFSET


class FactoryTask(NamedTuple):
    """One task of the factory benchmark, or a batch of them with an axis in front of each shape.

    The fields are NumPy arrays, or JAX's inside an environment. Planes are square and indexed
    `[y, x]`. A map that is smaller than its planes lies at their top left.

    Attributes:
        ground: `uint8[H, W]`, the `BlockType` of each tile, which is `OUT_OF_BOUNDS` off the map.
        start: `uint8[H, W]`, the pieces that stand at first: the sink, and on `factory_repair` the
            broken factory.
        kit: `int32[7]`, how many machines of each of `KINDS` are in hand.
        item: The `ItemType` to deliver.
        par: The items a tick that score 1. That is the rate of `solution`, or on an open level
            an upper bound.
        side: The side of the map itself.
        sink: `[2]`, the `(x, y)` of the pallet that the item must reach.
        player: `[2]`, the `(x, y)` at which a player who builds on foot begins.
        solution: `uint8[H, W]`, the pieces of a factory that works. On an open level it is one
            line, or the bare sink. No solver may read that of a test task.
        order: `[H, W]`, when each of those pieces was laid, counted from the sink. No solver may
            read this either.
    """

    ground: Any
    start: Any
    kit: Any
    item: Any
    par: Any
    side: Any
    sink: Any
    player: Any
    solution: Any
    order: Any

    def at(self, index: Any) -> "FactoryTask":
        """Return some tasks of a batch.

        Args:
            index: A number for one task; or a slice, an array of numbers or a mask for a batch.

        Returns:
            The task or the tasks.
        """
        return FactoryTask(*(field[index] for field in self))

    def resized(self, side: int) -> "FactoryTask":
        """Return the task with planes of this side, cut or padded with tiles off the map."""
        outside = {"ground": BlockType.OUT_OF_BOUNDS}
        planes = {
            name: resized(getattr(self, name), side, outside.get(name, 0)) for name in _PLANES
        }
        return self._replace(**planes)

    def bare(self) -> np.ndarray:
        """Return the blueprint that has only the sink, `uint8[H, W]`, of each task."""
        return np.where(self.start == SINK, self.start, 0)

    def with_start(self, start: Any) -> "FactoryTask":
        """Return the task with these pieces standing, and the rest of the same machines in hand."""
        return self._replace(start=start, kit=self.kit + counts(self.start) - counts(start))

    def world(self, pieces: Any = None) -> EnvState:
        """Return one task as a state of the game, with 30,000 ore in each tile that has any.

        Args:
            pieces: `uint8[H, W]`, a blueprint to stand on the map, or None for the task's `start`.

        Returns:
            The state, whose one player holds the rest of the kit.
        """
        task = self if pieces is None else self.with_start(pieces)
        arrays = {
            "block": task.ground,
            "ore": jnp.where(task.ground >= BlockType.IRON, MAX_ORE, 0),
            "machine": kind_of(task.start),
            "direction": facing_of(task.start),
            "player_position": task.player[None],
            "player_direction": np.array([Direction.DOWN]),
            "inventory": jnp.zeros((1, NUM_ITEMS), jnp.int32).at[0, _KIT_ITEMS].set(task.kit),
        }
        return from_arrays(arrays)


def resized(planes: Any, side: int, outside: int = 0) -> Any:
    """Return `[..., side, side]` from square planes, cut or padded at the right and the bottom."""
    if side <= (given := planes.shape[-1]):
        return planes[..., :side, :side]
    shape = *planes.shape[:-2], side, side
    if isinstance(planes, np.ndarray):
        wide = np.full(shape, outside, planes.dtype)
        wide[..., :given, :given] = planes
        return wide
    # XLA would fuse a pad into its readers, which then lose their vector instructions.
    blank = jnp.full(shape, int(outside), planes.dtype)
    return jax.lax.dynamic_update_slice(blank, planes, (0,) * planes.ndim)


def pieces_of(state: EnvState) -> Any:
    """The blueprint of what stands in a world."""
    return state.tiles.grid(state.tiles.label >> 4).astype(np.uint8)


def joined(batches: Sequence[FactoryTask]) -> FactoryTask:
    tasks: FactoryTask = jax.tree.map(lambda *fields: np.concatenate(fields), *batches)
    return tasks


def stacked(tasks: Sequence[FactoryTask]) -> FactoryTask:
    return FactoryTask(*map(np.array, zip(*tasks, strict=True)))
