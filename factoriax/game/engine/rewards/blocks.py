"""What rewards are built from: their types, sums, shaping, and the small ones that NAVIX has."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.errors import UnknownNameError
from factoriax.game.engine.achievements import Condition
from factoriax.game.engine.constants import ORES, SCIENCE_PACKS, ItemType, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState

Reward = Callable[[EnvState, EnvState, EnvParams], Array]
"""A pure function `(prev_state, new_state, params) -> float32[]` of one step of one episode."""
Potential = Callable[[EnvState, EnvParams], Array]


class ItemChoice(NamedTuple):
    """The items that an argument may name. A config is checked against it before any compile."""

    noun: str
    items: Sequence[ItemType]

    def find(self, value: object) -> ItemType:
        """Return the item with this number, or with this name in either case."""
        for item in self.items:
            if str(value).upper() in (item.name, str(item.value)):
                return item
        name = value.name.lower() if isinstance(value, ItemType) else value
        raise UnknownNameError.among(self.noun, name, [item.name.lower() for item in self.items])


ITEM = ItemChoice("item", tuple(ItemType)[1:])
ORE = ItemChoice("ore", ORES)
PACK = ItemChoice("science pack", SCIENCE_PACKS)

# The `item` argument of a reward that counts items. None stands for all that it usually counts.
AnyItem = Annotated[ItemType | str | None, ITEM]
AnyOre = Annotated[ItemType | str | None, ORE]
AnyPack = Annotated[ItemType | str | None, PACK]


def compose(*rewards: Reward, operator: Callable[[Array], Array] = jnp.sum) -> Reward:
    """Combine several rewards into one.

    Args:
        *rewards: The rewards to combine.
        operator: Reduces their stacked values, `float32[N]`, to a scalar.

    Returns:
        The combined reward. Unlike a `WeightedSum`, it does not report its parts.
    """
    return functools.partial(_composed, rewards, operator)


def _composed(
    rewards: tuple[Reward, ...],
    operator: Callable[[Array], Array],
    prev_state: EnvState,
    new_state: EnvState,
    params: EnvParams,
) -> Array:
    values = [reward(prev_state, new_state, params) for reward in rewards]
    return jnp.asarray(operator(jnp.array(values, jnp.float32)), jnp.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class WeightedSum:
    """A reward that is a sum of named terms, each of which is also reported by itself.

    An environment that pays it puts each weighted term in `info["reward_terms"]`, and training logs
    them. Call it as any reward, with `(prev_state, new_state, params)`.

    Attributes:
        terms: For each name, a scalar weight and a reward.
    """

    terms: Mapping[str, tuple[ArrayLike, Reward]]

    def by_term(self, prev: EnvState, new: EnvState, params: EnvParams) -> dict[str, Array]:
        """Return what each term pays for a step.

        Args:
            prev: The state before the step.
            new: The state after it.
            params: The level's settings.

        Returns:
            By name, the term's weight times its reward, as `float32[]`.
        """
        return {
            name: jnp.asarray(weight * reward(prev, new, params), jnp.float32)
            for name, (weight, reward) in self.terms.items()
        }

    def __call__(self, prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
        return sum(self.by_term(prev_state, new_state, params).values(), jnp.float32(0))


def from_transition(fn: Callable[[EnvState, Array, EnvState], ArrayLike]) -> Reward:
    """Make a reward from a function with NAVIX's signature.

    Args:
        fn: Maps `(prev_state, action, new_state)` to a scalar. The action is `int32[]`.

    Returns:
        The reward that pays what `fn` returns.
    """
    return functools.partial(_adapted, fn)


def _adapted(
    fn: Callable[..., ArrayLike], prev_state: EnvState, new_state: EnvState, params: EnvParams
) -> Array:
    return jnp.asarray(fn(prev_state, new_state.last_action, new_state), jnp.float32)


def free(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """Pay nothing.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.

    Returns:
        `float32[]`: always 0.
    """
    return jnp.float32(0)


def time_cost(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, cost: float = 0.01
) -> Array:
    """Charge `cost` on every step.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        cost: What a step costs.

    Returns:
        `float32[]`: `-cost`.
    """
    return -jnp.float32(cost)


def wall_hit_cost(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, cost: float = 0.01
) -> Array:
    """Charge `cost` when a move was blocked.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        cost: What a blocked move costs.

    Returns:
        `float32[]`: `-cost` if the player tried to walk and could only turn, and otherwise 0.
    """
    return jnp.where(new_state.move_blocked, -jnp.float32(cost), 0)


def on_goal_reached(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """Pay 1 on the step that first meets the level's goal.

    It is also `DEFAULT_TASK`, to which `shaped` adds its shaping.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.

    Returns:
        `float32[]`: 1 at most once in an episode, and otherwise 0.
    """
    return (new_state.goal_reached & ~prev_state.goal_reached).astype(jnp.float32)


def on_machine_pickup(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, machine: int = Machine.PALLET
) -> Array:
    """Pay 1 when a machine of this kind is picked up.

    It pays for placing and picking up in a loop.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        machine: The kind, as a `Machine`.

    Returns:
        `float32[]`: 1 or 0.
    """
    return (new_state.picked_up == machine).astype(jnp.float32)


def science_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyPack = None
) -> Array:
    """Pay 1 for each science pack that labs consumed.

    Args:
        prev_state: The state before the step.
        new_state: The state after it.
        params: The level's settings, which this reward does not read.
        item: The one tier of pack to count, as an `ItemType` or its name. None counts them all.

    Returns:
        `float32[]`: the packs consumed in this step.
    """
    paid = slice(None) if item is None else PACK.items.index(PACK.find(item))
    return new_state.science_consumed_step[paid].sum().astype(jnp.float32)


DEFAULT_TASK = on_goal_reached
"""The reward for a level's task unless the level names another: 1 for first meeting its goal."""


def potential_difference(potential: Potential, ends: Condition | None = None) -> Reward:
    """Make the shaping term `params.discount * potential(new) - potential(previous)`.

    The potential counts as 0 once the episode is over: where `ends` holds, and at the time limit
    unless the agent looks past it (`params.bootstrap_time_limit`). The discounted sum over an
    episode is then the same whatever the agent does, so the best policy does not change.

    Args:
        potential: Maps `(state, params)` to a measure of progress, `float32[]`.
        ends: Maps a state to whether it terminates the episode. None if only time ends one.

    Returns:
        The reward. Add it to the task's own, as with a `WeightedSum`.
    """
    return functools.partial(_shaping, potential, ends)


def _shaping(
    potential: Potential,
    ends: Condition | None,
    prev_state: EnvState,
    new_state: EnvState,
    params: EnvParams,
) -> Array:
    out_of_time = new_state.timestep >= params.max_timesteps
    over = out_of_time & jnp.logical_not(params.bootstrap_time_limit)
    if ends is not None:
        over |= ends(new_state)
    of = jax.jit(lambda state: potential(state, params))  # traced once for both states
    after = jnp.where(over, 0, params.discount * of(new_state))
    return (after - of(prev_state)).astype(jnp.float32)
