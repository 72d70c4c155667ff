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
        """The item with this number, or this name in either case."""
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
    """The reward that applies `operator` to the stacked values of the others."""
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
    """Named `(weight, reward)` terms. The environment reports each in `info["reward_terms"]`."""

    terms: Mapping[str, tuple[ArrayLike, Reward]]

    def by_term(self, prev: EnvState, new: EnvState, params: EnvParams) -> dict[str, Array]:
        return {
            name: jnp.asarray(weight * reward(prev, new, params), jnp.float32)
            for name, (weight, reward) in self.terms.items()
        }

    def __call__(self, prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
        return sum(self.by_term(prev_state, new_state, params).values(), jnp.float32(0))


def from_transition(fn: Callable[[EnvState, Array, EnvState], ArrayLike]) -> Reward:
    """Adapts a `(prev_state, action, state)` function."""
    return functools.partial(_adapted, fn)


def _adapted(
    fn: Callable[..., ArrayLike], prev_state: EnvState, new_state: EnvState, params: EnvParams
) -> Array:
    return jnp.asarray(fn(prev_state, new_state.last_action, new_state), jnp.float32)


def free(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """Always 0."""
    return jnp.float32(0)


def time_cost(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, cost: float = 0.01
) -> Array:
    """`-cost` on every step."""
    return -jnp.float32(cost)


def wall_hit_cost(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, cost: float = 0.01
) -> Array:
    """`-cost` when a move was blocked."""
    return jnp.where(new_state.move_blocked, -jnp.float32(cost), 0)


def on_goal_reached(prev_state: EnvState, new_state: EnvState, params: EnvParams) -> Array:
    """1 on the step that first meets the level's goal."""
    return (new_state.goal_reached & ~prev_state.goal_reached).astype(jnp.float32)


def on_machine_pickup(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, machine: int = Machine.PALLET
) -> Array:
    """1 when a machine of this kind is picked up."""
    return (new_state.picked_up == machine).astype(jnp.float32)


def science_reward(
    prev_state: EnvState, new_state: EnvState, params: EnvParams, item: AnyPack = None
) -> Array:
    """1 for each science pack that labs consumed."""
    paid = slice(None) if item is None else PACK.items.index(PACK.find(item))
    return new_state.science_consumed_step[paid].sum().astype(jnp.float32)


DEFAULT_TASK = on_goal_reached


def potential_difference(potential: Potential, ends: Condition | None = None) -> Reward:
    """`params.discount * potential(new) - potential(previous)`.

    The potential counts as 0 once the episode is over: where `ends` holds, and at the time limit
    unless the agent looks past it (`params.bootstrap_time_limit`). The discounted sum over an
    episode is then the same whatever the agent does.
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
