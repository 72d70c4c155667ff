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
    """What a level tells a reader of its texts. All compare equal, so none costs a compile."""

    goal: str = dataclasses.field(default="", compare=False)
    offers_done: bool = dataclasses.field(default=False, compare=False)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EnvParams:
    """The settings of a game. Make them with `create`, or change a level's with `replace`.

    It is a pytree. The first seven fields are scalars that are traced, so changing one costs no
    compile, and `jax.vmap` can give each episode its own. The others are static.

    Attributes:
        max_timesteps: `int32[]`, the time limit in ticks, at which an episode is truncated.
        max_machines: `int32[]`. A player can place a machine only while fewer than this stand.
        keep_surplus: `bool[]`, whether a machine that starts a recipe keeps the inputs that the
            recipe does not need. Otherwise it destroys them.
        player_mining_yield: `int32[]`, the most ore that one `MINE` takes.
        miner_mining_rate: `int32[]`, the most ore that a miner digs in a tick. It stops once it
            holds 3, so a higher rate changes nothing.
        discount: `float32[]`, the agent's discount for one tick. The rules ignore it, but shaped
            rewards and skills must discount as the agent does.
        bootstrap_time_limit: `bool[]`, whether the agent bootstraps its value at the time limit,
            which a shaped reward must also know.
        recipes: What can be crafted, by hand or in a machine.
        blocked_actions: The actions that do nothing on this level, and that the mask never allows.
        show_clock: Whether an observation shows how much of the time limit is used.
        rules_version: The version of the rules. A stored run or recording keeps the one that it
            was made under.
    """

    max_timesteps: Array | np.int32
    max_machines: ArrayLike
    keep_surplus: ArrayLike
    player_mining_yield: ArrayLike
    miner_mining_rate: ArrayLike
    discount: ArrayLike
    bootstrap_time_limit: ArrayLike
    recipes: RecipeBook = dataclasses.field(metadata=_STATIC)
    blocked_actions: frozenset[Action] = dataclasses.field(metadata=_STATIC)
    show_clock: bool = dataclasses.field(metadata=_STATIC)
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
        """Return checked settings, with each number in the type that the engine traces.

        Args:
            recipes: The name of a built-in book, or your own recipes. The books are `base`,
                `easy_rocket`, `rocket`, `science_tiers` and `skills`.
            max_timesteps: The time limit in ticks, at least 1.
            max_machines: The most machines that may stand on the map.
            keep_surplus: Whether a machine keeps the inputs that its recipe does not need.
            player_mining_yield: The most ore that one `MINE` takes, up to 30,000.
            miner_mining_rate: The most ore that a miner digs in a tick, up to 30,000.
            discount: The agent's discount for one tick, for shaped rewards.
            bootstrap_time_limit: Whether the agent bootstraps its value at the time limit.
            blocked_actions: The actions that the level forbids, as members or by name.
            show_clock: Whether an observation shows the time.

        Returns:
            The settings.

        Raises:
            InputError: If a number is out of range, a name is unknown, or two recipes conflict.
        """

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
        """Return a copy with some fields changed. It checks nothing, so the values may be traced.

        Args:
            **changes: New values by field. The time limit may also go by gymnax's name,
                `max_steps_in_episode`.

        Returns:
            The changed copy.
        """
        if "max_steps_in_episode" in changes:
            limit = changes.pop("max_steps_in_episode")
            return dataclasses.replace(self, max_timesteps=limit, **changes)
        return dataclasses.replace(self, **changes)

    def starting_from(self, items: Iterable[ItemType]) -> "EnvParams":
        """Return settings whose tick leaves out the machines that these items can never become.

        Args:
            items: All that a world starts with, counting the ores and the machines on its map.

        Returns:
            Settings that are right only for such worlds, and that compile less of the JAX rules.
        """
        reachable = self.recipes.reachable(items)
        kinds = (kind for kind in MACHINES if kind + MACHINE_ITEM_OFFSET in reachable)
        return self.replace(_machines=frozenset(kinds))

    def can_hold(self, *kinds: Machine) -> bool:
        """Return whether any of these kinds of machine can come to stand on the map."""
        return not self._machines.isdisjoint(kinds)

    def crafts_by_hand(self, item: ItemType) -> bool:
        """Return whether an action crafts the item, and the level does not block that action."""
        action = Action.__members__.get(f"CRAFT_{item.name}")
        return action is not None and action not in self.blocked_actions

    @property
    def one_slot_per_item(self) -> ArrayLike:
        """Whether an item keeps to one input slot, without which a kept surplus would fill both."""
        return self.keep_surplus if self.rules_version > 1 else False

    @property
    def max_steps_in_episode(self) -> Array | np.int32:
        """The time limit, under gymnax's name."""
        return self.max_timesteps

    @property
    def open_actions(self) -> np.ndarray:
        """`bool[87]`: the actions that the level does not block."""
        return np.array([a == Action.NOOP or a not in self.blocked_actions for a in Action])
