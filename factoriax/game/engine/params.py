"""The settings of a game."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.checks import member, whole_number
from factoriax.game.engine.books import BOOKS
from factoriax.game.engine.constants import (
    MACHINE_ITEM_OFFSET,
    MACHINES,
    MAX_ORE,
    Action,
    ItemType,
    Machine,
)
from factoriax.game.engine.names import numbered
from factoriax.game.engine.recipes import Recipe, RecipeBook

RULES_VERSION = 2
_INT32_MAX = 2**31 - 1
_STATIC = {"static": True}


@dataclasses.dataclass(frozen=True)
class Briefing:
    """What a level tells a reader. All are equal, so that none costs a compile."""

    goal: str = dataclasses.field(default="", compare=False)
    offers_done: bool = dataclasses.field(default=False, compare=False)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EnvParams:
    """Numbers are traced, so changing one costs no compile. The last six fields are static."""

    max_timesteps: Array | np.int32
    max_machines: ArrayLike
    keep_surplus: ArrayLike
    player_mining_yield: ArrayLike
    miner_mining_rate: ArrayLike
    # Shaped rewards must know the agent's discount, and whether it looks past the time limit.
    discount: ArrayLike
    bootstrap_time_limit: ArrayLike
    recipes: RecipeBook = dataclasses.field(metadata=_STATIC)
    blocked_actions: frozenset[Action] = dataclasses.field(metadata=_STATIC)
    show_clock: bool = dataclasses.field(metadata=_STATIC)
    # Stored runs and recordings keep the version that they were made under.
    rules_version: int = dataclasses.field(metadata=_STATIC, default=RULES_VERSION)
    # The kinds that the tick compiles rules for. Only `Shortcuts.narrow_params` narrows them.
    _machines: frozenset[Machine] = dataclasses.field(metadata=_STATIC, default=frozenset(MACHINES))
    _briefing: Briefing = dataclasses.field(metadata=_STATIC, default=Briefing())

    @classmethod
    def create(
        cls,
        recipes: str | Iterable[Recipe] = "base",
        max_timesteps: int = 1000,
        max_machines: int = 30,
        keep_surplus: bool = False,
        *,
        player_mining_yield: int = 1,
        miner_mining_rate: int = 3,
        discount: float = 0.99,
        bootstrap_time_limit: bool = True,
        blocked_actions: Iterable[Action | str] = (),
        show_clock: bool = True,
    ) -> "EnvParams":
        def checked(name: str, value: int, lowest: int, highest: int) -> np.int32:
            return np.int32(whole_number(value, name, lowest, highest))

        blocked = numbered(list(blocked_actions))
        return cls(
            max_timesteps=checked("max_timesteps", max_timesteps, 1, _INT32_MAX),
            max_machines=checked("max_machines", max_machines, 0, _INT32_MAX),
            keep_surplus=np.bool_(keep_surplus),
            player_mining_yield=checked("player_mining_yield", player_mining_yield, 0, MAX_ORE),
            miner_mining_rate=checked("miner_mining_rate", miner_mining_rate, 0, MAX_ORE),
            discount=np.float32(discount),
            bootstrap_time_limit=np.bool_(bootstrap_time_limit),
            recipes=BOOKS[recipes] if isinstance(recipes, str) else RecipeBook(recipes),
            blocked_actions=frozenset(member(Action, a, "action") for a in blocked),
            show_clock=show_clock,
        )

    def replace(self, **changes: Any) -> "EnvParams":
        """Returns a copy with these fields changed. The time limit may go by gymnax's name."""
        if "max_steps_in_episode" in changes:
            limit = changes.pop("max_steps_in_episode")
            return dataclasses.replace(self, max_timesteps=limit, **changes)
        return dataclasses.replace(self, **changes)

    def starting_from(self, items: Iterable[ItemType]) -> "EnvParams":
        """For worlds that start with only these items, counting ores and machines on the map."""
        reachable = self.recipes.reachable(items)
        kinds = (kind for kind in MACHINES if kind + MACHINE_ITEM_OFFSET in reachable)
        return self.replace(_machines=frozenset(kinds))

    def can_hold(self, *kinds: Machine) -> bool:
        return not self._machines.isdisjoint(kinds)

    def crafts_by_hand(self, item: ItemType) -> bool:
        """Whether there is an action that crafts the item, and the level does not block it."""
        action = Action.__members__.get(f"CRAFT_{item.name}")
        return action is not None and action not in self.blocked_actions

    @property
    def one_slot_per_item(self) -> ArrayLike:
        """Whether an item keeps to one input slot. Else a kept surplus would come to fill both."""
        return self.keep_surplus if self.rules_version > 1 else False

    @property
    def max_steps_in_episode(self) -> Array | np.int32:
        """The time limit, under gymnax's name."""
        return self.max_timesteps

    @property
    def open_actions(self) -> np.ndarray:
        """`bool[87]`: the actions that the level does not block."""
        return np.array([a == Action.NOOP or a not in self.blocked_actions for a in Action])
