"""How fast a factory fills pallets with no help from a player.

Items do not say where they came from, so no rule about the map alone can tell a hoard or a
hand-fed belt from a working line. The machines therefore also run in a copy of the map, the
*trial*, that players cannot reach. It starts again, empty, whenever a machine is placed, turned
or picked up, so all that is in it was dug by miners since. Items count as far as they arrive both
there and on the map.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.errors import InputError
from factoriax.game.engine.constants import ItemType, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rules import run_machines
from factoriax.game.engine.state import EnvState, Trial
from factoriax.game.engine.tiles import Tiles, label_of


def new_trial(tiles: Tiles, items: Sequence[ItemType], ticks: int) -> Trial:
    return Trial(
        tiles=_emptied(tiles, tiles),
        items=jnp.array(items, jnp.int32),
        most=jnp.zeros(len(items), jnp.int32),
        arrivals=jnp.zeros((len(items), 2, ticks), jnp.int32),
    )


def measure_rates(before: EnvState, after: EnvState, params: EnvParams) -> EnvState:
    """`after`, with its trial one tick on. Call it once a tick, however many players acted."""
    if after.memory is None or (trial := after.memory.trial) is None:
        return after
    rebuilt = jnp.any(before.tiles.label >> 4 != after.tiles.label >> 4)
    fresh = trial.replace(
        tiles=_emptied(before.tiles, after.tiles),
        most=jnp.zeros_like(trial.most),
        arrivals=jnp.zeros_like(trial.arrivals),
    )
    trial = jax.tree.map(lambda new, old: jnp.where(rebuilt, new, old), fresh, trial)
    tiles = run_machines(after.replace(tiles=trial.tiles, memory=None), params).tiles
    # Only a new high counts, so that items which arms take round and round count once.
    most = jnp.maximum(trial.most, _in_pallets(tiles, trial.items))
    given = jnp.maximum(before.player_inventory - after.player_inventory, 0).sum(axis=0)
    gained = _in_pallets(after.tiles, trial.items) - _in_pallets(before.tiles, trial.items)
    latest = jnp.stack([most - trial.most, jnp.maximum(gained - given[trial.items], 0)], axis=1)
    arrivals = jnp.concatenate([latest[..., None], trial.arrivals[..., :-1]], -1, dtype=jnp.int32)
    trial = trial.replace(tiles=tiles, most=most, arrivals=arrivals)
    return after.replace(memory=after.memory.replace(trial=trial))


def arrived(state: EnvState, item: ItemType, ticks: int) -> Array:
    """How many of the item reached pallets unaided in the last so many ticks."""
    if state.memory is None or (trial := state.memory.trial) is None:
        raise InputError("This state measures no rates. Start from the level's reset.")
    counts = trial.arrivals[..., :ticks].sum(axis=-1, dtype=jnp.int32).min(axis=-1)
    return jnp.where(trial.items == item, counts, 0).max()


def _emptied(ground: Tiles, built: Tiles) -> Tiles:
    """The machines of one map, with nothing in them, on the ground of another."""
    empty: Tiles = jax.tree.map(jnp.zeros_like, ground)
    label = label_of(ground.block, built.machine, built.direction)
    return empty.replace(label=label, ore=ground.ore)


def _in_pallets(tiles: Tiles, items: Array) -> Array:
    return tiles.buffer.where(tiles.holds(Machine.PALLET)).total(items)
