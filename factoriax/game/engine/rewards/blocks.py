"""Small rewards to build others from, named after their counterparts in NAVIX."""

import dataclasses
import functools
from collections.abc import Callable, Mapping

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.constants import Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rewards.items import PACK, AnyPack
from factoriax.game.engine.state import EnvState

Reward = Callable[[EnvState, EnvState, EnvParams], Array]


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
