"""The sub-steps towards having machines make an item, and deliver it."""

import math
from collections import Counter
from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from factoriax.game.engine.constants import (
    CRAFTERS,
    MACHINE_ITEM_OFFSET,
    ORES,
    STEP,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import Recipe
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles
from factoriax.game.levels.memory import memory_of
from factoriax.game.levels.potentials import (
    Progress,
    products_first,
    recipe_steps,
    total_work,
    work_left,
)


def production_steps(
    item: ItemType, made: Array, count: int, state: EnvState, params: EnvParams
) -> Progress:
    """Getting the machine, putting it down, feeding it, and each item or run that it finishes."""
    if (recipe := params.recipes.get(item)) is not None:
        return _crafting_steps(recipe, made, count, state, params)
    ore = state.tiles.ore_item == int(item)
    sited = jnp.sum(ore & state.tiles.holds(Machine.MINER))
    miner = recipe_steps({}, {Machine.MINER: 1}, _counting(state, {Machine.MINER: sited}), params)
    targets = jnp.where(miner.done >= miner.total - 1, ore, miner.targets)
    return Progress(miner.done + made, miner.total + count, targets)


def _crafting_steps(
    recipe: Recipe, made: Array, count: int, state: EnvState, params: EnvParams
) -> Progress:
    tiles, crafter = state.tiles, ItemType(recipe.machine + MACHINE_ITEM_OFFSET)
    crafters = tiles.holds(recipe.machine)
    unplaced = (state.machine_counts[recipe.machine] == 0).astype(jnp.int32)
    running = jnp.sum((tiles.countdown > 0) & (tiles.out.item == int(recipe.output)))
    all_runs, runs = math.ceil(count / recipe.count), jnp.ceil((count - made) / recipe.count)
    unstarted = jnp.maximum(runs - running, 0)
    usable = crafters & (tiles.in0.item != tiles.in1.item)
    most, wanted = {crafter: 1}, {crafter: unplaced}
    for part, each in recipe.inputs:
        fed = tiles.in0.where(usable).total(int(part)) + tiles.in1.where(usable).total(int(part))
        most[part] = most.get(part, 0) + all_runs * each
        wanted[part] = wanted.get(part, 0) + jnp.maximum(unstarted * each - fed, 0)
    # What the crafters hold is counted above, and must not pass for stock that could be fetched.
    others = tiles.replace(in0=tiles.in0.where(~usable), in1=tiles.in1.where(~usable))
    left, targets = work_left(state.replace(tiles=others), params, wanted)
    total = total_work(params, most) + sum(most.values()) + all_runs
    done = total - left - sum(wanted.values()) - runs
    return Progress(done, total, jnp.where(left > 0, targets, crafters))


def rate_steps(item: ItemType, share: Array, state: EnvState, params: EnvParams) -> Progress:
    """Placing the machines, joining them up, each item made once, and the product's way to a
    pallet. The `share` of the rate that has been reached weighs as much as the last three.
    """
    tiles, chain = state.tiles, dict(products_first(params.recipes, [item]))
    ores = [part for part, recipe in chain.items() if recipe is None and part in ORES]
    crafters = [recipe.machine for recipe in chain.values() if recipe]
    arms = [Machine.ARM] * len(crafters)  # nothing else empties a crafter
    machines = Counter([*crafters, *arms, *[Machine.MINER] * len(ores), Machine.PALLET])

    ahead, behind = _neighbours(tiles)
    miners, arms_at = tiles.holds(Machine.MINER), tiles.holds(Machine.ARM)
    patches = [tiles.ore_item == int(ore) for ore in ores]
    sited = [jnp.any(patch & miners) for patch in patches]
    fetching = arms_at & jnp.isin(behind, jnp.array(CRAFTERS))
    useful = {
        Machine.MINER: sum(sited),
        Machine.ARM: jnp.sum(arms_at & (_distances(tiles, tiles.holds(*CRAFTERS)) == 1)),
    }
    placed = recipe_steps({}, machines, _counting(state, useful), params)
    joined = sum(jnp.any(patch & miners & (ahead > 0)) for patch in patches)
    joined += jnp.minimum(jnp.sum(fetching & (ahead > 0)), len(arms))

    made = sum(memory_of(state).produced[part] > 0 for part in chain)
    carriers = (tiles.buffer.item == int(item)) | (tiles.out.item == int(item))
    to_pallet = _distances(tiles, tiles.holds(Machine.PALLET))
    gap = jnp.where(carriers, to_pallet, _far(tiles)).min()
    line = len(ores) + len(arms) + len(chain) + 1
    done = placed.done + joined + made + (1 - gap / _far(tiles)) + line * share

    # With the machines at hand: bare ore, else what points nowhere, else where the product waits.
    owned = state.player_inventory.sum(axis=0)[MACHINE_ITEM_OFFSET:] + state.machine_counts
    equipped = jnp.stack([owned[kind] >= count for kind, count in machines.items()]).all()
    bare = sum(patch & ~has_miner for patch, has_miner in zip(patches, sited, strict=True)) > 0
    loose = (miners | arms_at) & (ahead == 0)
    onward = (_distances(tiles, carriers) == 1) & (to_pallet < gap)
    piece = jnp.where(jnp.any(bare), bare, jnp.where(loose.any(), loose, onward))
    return Progress(done, placed.total + 2 * line, jnp.where(equipped, piece, placed.targets))


def _counting(state: EnvState, useful: Mapping[Machine, ArrayLike]) -> EnvState:
    """With only this many of these kinds counted as placed, so that wasting one gains nothing."""
    counts = state.machine_counts
    for kind, count in useful.items():
        counts = jnp.where(np.arange(len(Machine)) == kind, count, counts)
    return state.replace(machine_counts=counts)


def _neighbours(tiles: Tiles) -> tuple[Array, Array]:
    """The kinds of the machines ahead of each tile's machine, and behind it."""
    around = jnp.pad(tiles.grid(tiles.machine), 1)

    def beyond(dx: int, dy: int) -> Array:
        return around[1 + dy :, 1 + dx :][: tiles.height, : tiles.width].ravel()

    ahead = behind = jnp.zeros(len(tiles.label), jnp.int32)
    for way in Direction:
        ahead = jnp.where(tiles.faces(way), beyond(*STEP[way]), ahead)
        behind = jnp.where(tiles.faces(way), beyond(*-STEP[way]), behind)
    return ahead, behind


def _far(tiles: Tiles) -> int:
    return tiles.height + tiles.width


def _distances(tiles: Tiles, targets: Array) -> Array:
    """From each tile to the nearest target, by rows and columns."""
    steps = jnp.where(tiles.grid(targets) > 0, 0, _far(tiles)).astype(jnp.int32)
    for axis in (0, 1):
        place = lax.broadcasted_iota(jnp.int32, steps.shape, axis)
        behind = lax.cummin(steps - place, axis) + place
        steps = jnp.minimum(behind, lax.cummin(steps + place, axis, reverse=True) - place)
    return steps.ravel()
