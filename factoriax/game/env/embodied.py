"""A factory task on foot: the usual game, scored hands-off when the player says `REPAIR`."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.constants import Action, ItemType
from factoriax.game.engine.observations import IntegerView
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rules import action_mask, tick
from factoriax.game.engine.state import EnvState
from factoriax.game.env.base import Obs, Outcome
from factoriax.game.env.capabilities import Capabilities
from factoriax.game.env.factory import FactoryEnv
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.factories.pieces import upright
from factoriax.game.factories.sets import frozen_tasks
from factoriax.game.factories.tasks import FactoryTask, pieces_of
from factoriax.game.factories.worlds import ON_FOOT, level_of

_STEPS_PER_PIECE = 6  # of the time limit, for each step of a blueprint's


class EmbodiedState(NamedTuple):
    """A factory that a player is building.

    Attributes:
        task: The map, the item to make and the kit that the episode began with.
        world: The game's state.
        credit: The shaping reward that the stages which are linked up have earned so far.
        stopped: Whether the episode has ended, by the player's action or at the time limit.
    """

    task: FactoryTask
    world: EnvState
    credit: Array
    stopped: Array


class EmbodiedEnv(FactoryEnv[EmbodiedState]):
    """The observation has a `view` of the world, as on any level, and a one-hot of the `item`."""

    num_actions = len(Action)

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

    @property
    def capabilities(self) -> Capabilities:
        record = self._factory_capabilities().replace(
            walks=True,
            offers_done=True,
            view=self._viewer.capabilities.view,  # of the `view` in its observation
            with_world=lambda state, world: state._replace(world=world),
        )
        return record.with_shortcuts(integer_view=self._integer_view).inherited_by(
            self, EmbodiedEnv
        )

    def world(self, state: EmbodiedState) -> EnvState:
        return state.world

    def observe(self, state: EmbodiedState, params: EnvParams) -> Obs:
        return {"view": self._viewer.observe(state.world, params), "item": self._item(state)}

    def _integer_view(self, state: EmbodiedState, params: EnvParams) -> IntegerView | None:
        seen = self._viewer.capabilities.shortcuts.integer_view(state.world, params)
        return seen and seen.replace(extras=self._item(state))

    def _item(self, state: EmbodiedState) -> Array:
        last = ItemType.ROCKET if self.factory_level.parts else ItemType.SENSOR
        return jnp.float32(state.task.item == np.arange(ItemType.COAL, last + 1))

    def action_mask(self, state: EmbodiedState, params: EnvParams | None = None) -> Array:
        return action_mask(state.world, self._or_default(params), offer_done=True)
