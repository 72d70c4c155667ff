"""An exploration bonus for records: holding more of an item, or having more of a machine on the
map, than at any earlier step of the episode.

Every item and machine counts alike, so it knows nothing of the level's recipes or goal.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from factoriax import Environment
from factoriax.engine import EnvState
from factoriax.training import Bonus, require


def _stock(states: EnvState) -> Array:
    """`[B, kinds]`, as logarithms, so that the nth of a kind is worth about 1/n."""
    counts = jnp.concatenate([states.player_inventory.sum(axis=1), states.machine_counts], axis=1)
    return jnp.log1p(counts.astype(jnp.float32))


class Records(Bonus):
    def check(self, env: Environment[Any, Any]) -> None:
        require("records", env)

    def reads(self, env: Environment[Any, Any], state: Any) -> EnvState:
        return env.world(state)

    def initial_carry(self, states: EnvState) -> Array:
        return jnp.zeros_like(_stock(states))

    def step(
        self, carry: Array, before: EnvState, after: EnvState, ended: Array
    ) -> tuple[Array, Array]:
        """Pays by how much a step raised the records. What an episode starts with is free."""
        records = jnp.maximum(carry, _stock(before))
        raised = jnp.maximum(_stock(after) - records, 0).sum(axis=1)
        return records, jnp.where(ended, 0, raised)
