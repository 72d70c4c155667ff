"""A factory task on foot: the usual game, scored hands-off when the player says `REPAIR`."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.constants import Action, ItemType
from factoriax.game.engine.observations import IntegerView
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.players import player
from factoriax.game.engine.rules import tick
from factoriax.game.engine.state import EnvState
from factoriax.game.env.base import Obs, Outcome, View
from factoriax.game.env.factory import FactoryEnv
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.factories.pieces import upright
from factoriax.game.factories.sets import frozen_tasks
from factoriax.game.factories.tasks import FactoryTask, pieces_of
from factoriax.game.factories.worlds import ON_FOOT, level_of

_STEPS_PER_PIECE = 6  # of the time limit, for each step of a blueprint's


class EmbodiedState(NamedTuple):
    task: FactoryTask
    world: EnvState
    credit: Array  # for stages, so far
    stopped: Array


class EmbodiedEnv(FactoryEnv[EmbodiedState]):
    """The observation has a `view` of the world, as on any level, and a one-hot of the `item`."""

    num_actions = len(Action)
    walks = offers_done = True

    def __init__(
        self, level: str, observation: Any = None, radius: int | None = None, **options: Any
    ) -> None:
        super().__init__(level, **options)
        own = self.factory_level
        steps = _STEPS_PER_PIECE * max(one.steps for one in own.damages or (own,))
        self.default_params = ON_FOOT.replace(max_timesteps=np.int32(steps))
        tasks = frozen_tasks(level)
        example = level_of(tasks.at(tasks.side.argmax() if own.parts else 0), level)
        self._viewer = FactoriaxEnv(example, obs=observation, obs_radius=radius)

    def start_on(self, task: FactoryTask) -> EmbodiedState:
        _, credit = self._survey(task, task.start)
        return EmbodiedState(task, task.world(), credit, jnp.bool_(False))

    def advance(
        self, key: Array, state: EmbodiedState, action: ArrayLike, params: EnvParams
    ) -> tuple[EmbodiedState, Outcome]:
        world = tick(state.world, action, params)
        pieces = upright(pieces_of(world))
        ends = (world.last_action == Action.REPAIR) | (world.timestep >= params.max_timesteps)
        _, credit = self._survey(state.task, pieces, ends := ends | state.stopped)
        after = EmbodiedState(state.task, world, credit, ends)
        return after, self._outcome(state, after, pieces, params)

    def steps_between_truncations(self, params: EnvParams) -> float:
        return math.inf  # the time limit ends a task as the agent's own action does

    def world(self, state: EmbodiedState) -> EnvState:
        return state.world

    def with_world(self, state: EmbodiedState, world: EnvState) -> EmbodiedState:
        return state._replace(world=world)

    def observe(self, state: EmbodiedState, params: EnvParams) -> Obs:
        return {"view": self._viewer.observe(state.world, params), "item": self._item(state)}

    def integer_view(self, state: EmbodiedState, params: EnvParams) -> IntegerView | None:
        seen = self._viewer.integer_view(state.world, params)
        return seen and seen.replace(extras=self._item(state))

    def _item(self, state: EmbodiedState) -> Array:
        last = ItemType.ROCKET if self.factory_level.parts else ItemType.SENSOR
        return jnp.float32(state.task.item == np.arange(ItemType.COAL, last + 1))

    def view(self, params: EnvParams) -> View | None:
        return self._viewer.view(params)  # of the `view` in its observation

    def action_mask(self, state: EmbodiedState, params: EnvParams | None = None) -> Array:
        return player.action_mask(state.world, self._or_default(params), offer_done=True)
