"""A factory task as a drawing: one action sets one tile, and nothing runs until the score."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.constants import BlockType
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.env.base import Obs, Outcome
from factoriax.game.env.capabilities import Capabilities
from factoriax.game.env.factory import FactoryEnv
from factoriax.game.factories.links import Flow
from factoriax.game.factories.pieces import KINDS, PIECES, SINK, facing_of, kind_of, stop_action
from factoriax.game.factories.tasks import FactoryTask, resized

_PIECES, _KINDS = np.array(PIECES, np.uint8), np.array(KINDS, np.uint8)


class BlueprintState(NamedTuple):
    """A blueprint that is being drawn.

    Attributes:
        task: The map, the item to make and the kit that the episode began with.
        pieces: `[side, side]`, the piece on each tile, or 0.
        kit: How many machines of each kind are left to place.
        timestep: The number of actions so far.
        flow: What each tile would carry and lack if the factory ran.
        credit: The shaping reward that the stages which are linked up have earned so far.
        stopped: Whether the episode has ended, by the agent's action or at the time limit.
    """

    task: FactoryTask
    pieces: Array
    kit: Array
    timestep: Array
    flow: Flow
    credit: Array
    stopped: Array


class BlueprintEnv(FactoryEnv[BlueprintState]):
    """What an action replaces goes back into the kit. One that the mask forbids does nothing."""

    def __init__(self, level: str, **options: Any) -> None:
        super().__init__(level, **options)
        self.canvas = self.factory_level.canvas
        self.num_actions = stop_action(self.canvas) + 1

    def start_on(self, task: FactoryTask) -> BlueprintState:
        found = self._survey(task, task.start)
        return BlueprintState(task, task.start, task.kit, jnp.int32(0), *found, jnp.bool_(False))

    def advance(
        self, key: Array, state: BlueprintState, action: ArrayLike, params: EnvParams
    ) -> tuple[BlueprintState, Outcome]:
        action = jnp.asarray(action).astype(jnp.int32)
        pieces, kit = self.edited(state, action)
        time = state.timestep + 1
        ends = (action == stop_action(self.canvas)) | (time >= params.max_timesteps) | state.stopped
        flow, credit = self._survey(state.task, pieces, ends)
        after = BlueprintState(state.task, pieces, kit, time, flow, credit, ends)
        return after, self._outcome(state, after, pieces, params)

    @property
    def capabilities(self) -> Capabilities:
        return self._factory_capabilities().inherited_by(self, BlueprintEnv)

    def world(self, state: BlueprintState) -> EnvState:
        """The map with the blueprint's machines standing, and the rest of the kit in hand."""
        return state.task.world(state.pieces).replace(timestep=state.timestep)

    def edited(self, state: BlueprintState, action: Array) -> tuple[Array, Array]:
        """The pieces and the kit after an action."""
        side = len(state.pieces)
        choice, tile = jnp.divmod(action, self.canvas**2)
        y, x = jnp.divmod(tile, self.canvas)
        new, old = jnp.asarray(_PIECES)[choice], state.pieces[y, x]
        allowed = (action >= 0) & (choice < len(PIECES)) & (x < side) & (y < side) & ~state.stopped
        allowed &= _allows(state.task.ground[y, x], old, new, _in_stock(state.kit, new))
        new = jnp.where(allowed, new, old)
        here = (np.arange(side)[:, None] == y) & (np.arange(side) == x) & allowed
        kit = state.kit + (kind_of(old) == _KINDS) - (kind_of(new) == _KINDS)
        return jnp.where(here, new, state.pieces), kit

    def observe(self, state: BlueprintState, params: EnvParams) -> Obs:
        pieces = resized(state.pieces, self.canvas)
        carries, lacks = (jnp.stack(lanes).reshape(2, *state.pieces.shape) for lanes in state.flow)
        return {
            "block": state.task.resized(self.canvas).ground,
            "machine": kind_of(pieces),
            "direction": facing_of(pieces),
            "carries": resized(carries, self.canvas),
            "lacks": resized(lacks, self.canvas),
            "kit": state.kit,
            "item": state.task.item,
            "par": state.task.par,
            "capped": jnp.bool_(self.factory_level.capped),
            "steps_left": params.max_timesteps - state.timestep,
        }

    def action_mask(self, state: BlueprintState, params: EnvParams | None = None) -> Array:
        ground, pieces = state.task.resized(self.canvas).ground, resized(state.pieces, self.canvas)
        new = _PIECES[:, None]
        allowed = _allows(ground.ravel(), pieces.ravel(), new, _in_stock(state.kit, new))
        return jnp.append(allowed.ravel(), True)


def _in_stock(kit: Array, new: Any) -> Array:
    return ~((kind_of(new)[..., None] == _KINDS) & (kit <= 0)).any(axis=-1)


def _allows(ground: Array, old: Array, new: Any, in_stock: Array) -> Array:
    dry = (ground != int(BlockType.WATER)) & (ground != int(BlockType.OUT_OF_BOUNDS))
    allowed: Array = dry & (old != SINK) & (new != old)
    return allowed & (in_stock | (kind_of(new) == kind_of(old)))
