"""The bonus `agent.bonus=records`."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from factoriax import Environment
from factoriax.engine import EnvState
from factoriax.training import Bonus, PyTree, require


def _stock(states: EnvState) -> Array:
    """Return `[B, kinds]` counts as logarithms, so that the nth of a kind is worth about 1/n."""
    counts = jnp.concatenate([states.player_inventory.sum(axis=1), states.machine_counts], axis=1)
    return jnp.log1p(counts.astype(jnp.float32))


class Records(Bonus):
    """A bonus for having more of an item or a machine than at any earlier step of the episode.

    It pays the rise in `log(1 + count)`, of items that are held and of machines on the map. Every
    kind counts alike, so it knows nothing of the level's recipes or goal.
    """

    def check(self, env: Environment[Any, Any]) -> None:
        require("records", env)

    def reads(self, env: Environment[Any, Any], state: PyTree) -> EnvState:
        return env.world(state)

    def initial_carry(self, states: EnvState) -> Array:
        return jnp.zeros_like(_stock(states))

    def step(
        self, carry: Array, before: EnvState, after: EnvState, ended: Array
    ) -> tuple[Array, Array]:
        """Return the records, and by how much the step raised them. An episode's start is free."""
        records = jnp.maximum(carry, _stock(before))
        raised = jnp.maximum(_stock(after) - records, 0).sum(axis=1)
        return records, jnp.where(ended, 0, raised)
