"""A plan is an ordered list of rules, read afresh on every step: the first that is due acts."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.constants import Action
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.players.paths import approach
from factoriax.game.engine.state import EnvState


class Rule(NamedTuple):
    """While `due`, face the nearest of the `targets` and take the action; with none, just act."""

    due: ArrayLike
    action: ArrayLike
    targets: Array | None = None  # a flat plane of bools


Plan = Callable[[EnvState, EnvParams], Iterable[Rule]]


def only_if(condition: ArrayLike, *rules: Rule) -> list[Rule]:
    return [rule._replace(due=jnp.logical_and(condition, rule.due)) for rule in rules]


def follow(plan: Plan, state: EnvState, params: EnvParams) -> Array:
    """The next action under a plan, or NOOP once no rule is due."""
    action, on_the_spot = jnp.int32(Action.NOOP), jnp.bool_(True)
    targets = jnp.zeros(state.tiles.label.shape, bool)
    for rule in reversed(list(plan(state, params))):
        action = jnp.where(rule.due, jnp.asarray(rule.action, jnp.int32), action)
        on_the_spot = jnp.where(rule.due, rule.targets is None, on_the_spot)
        if rule.targets is not None:
            targets = jnp.where(rule.due, rule.targets, targets)
    index, on_map = state.tiles.locate(*state.ahead())
    ready = on_the_spot | on_map & targets[index]
    return jnp.where(ready, action, approach(state, targets & ~ready))
