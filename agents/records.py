"""An exploration bonus for records: holding more of an item, or having more of a machine on the
map, than at any earlier step of the episode.

Every item and machine counts alike, so it knows nothing of the level's recipes or goal.
"""

import jax.numpy as jnp
from jax import Array

from factoriax.engine import EnvState


def stock(batch: EnvState) -> Array:
    """`[B, kinds]`, as logarithms, so that the nth of a kind is worth about 1/n."""
    counts = jnp.concatenate([batch.player_inventory.sum(axis=1), batch.machine_counts], axis=1)
    return jnp.log1p(counts.astype(jnp.float32))


def beat(records: Array, before: EnvState, after: EnvState, ended: Array) -> tuple[Array, Array]:
    """The records after a step, and by how much it raised them. What it starts with is free."""
    records = jnp.maximum(records, stock(before))
    raised = jnp.maximum(stock(after) - records, 0).sum(axis=1)
    return jnp.where(ended[:, None], 0, records), jnp.where(ended, 0, raised)
