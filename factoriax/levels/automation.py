"""The sub-steps towards having machines make an item, and deliver it."""

import math
from collections import Counter

import jax.numpy as jnp
from jax import Array, lax

from factoriax.engine.constants import MACHINE_ITEM_OFFSET, ORES, ItemType, Machine
from factoriax.engine.params import EnvParams
from factoriax.engine.recipes import Recipe
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles
from factoriax.levels.memory import memory_of
from factoriax.levels.potentials import (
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
    tiles, miner = state.tiles, recipe_steps({}, {Machine.MINER: 1}, state, params)
    ore = tiles.ore_item == int(item)
    sited = jnp.any(ore & tiles.holds(Machine.MINER))
    targets = jnp.where(miner.done >= miner.total - 1, ore, miner.targets)
    return Progress(miner.done + sited + made, miner.total + 1 + count, targets)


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
    """Having the machines, a miner on each ore, each item made once, and the product's way to a
    pallet. The `share` of the rate that has been reached weighs as much as the last three.
    """
    tiles, chain = state.tiles, dict(products_first(params.recipes, [item]))
    ores = [part for part, recipe in chain.items() if recipe is None and part in ORES]
    kinds = [recipe.machine for recipe in chain.values() if recipe]
    machines = Counter([*kinds, *[Machine.MINER] * len(ores), Machine.PALLET])
    placed = recipe_steps({}, machines, state, params)

    sited, bare = jnp.int32(0), jnp.zeros_like(tiles.is_ore)
    for ore in ores:
        patch = tiles.ore_item == int(ore)
        has_miner = jnp.any(patch & tiles.holds(Machine.MINER))
        sited, bare = sited + has_miner, bare | patch & ~has_miner
    made = sum(memory_of(state).produced[part] > 0 for part in chain)
    carriers = (tiles.buffer.item == int(item)) | (tiles.out.item == int(item))
    gaps = jnp.where(carriers, _distances(tiles, tiles.holds(Machine.PALLET)), _far(tiles))
    line = len(ores) + len(chain) + 1
    done = placed.done + sited + made + (1 - gaps.min() / _far(tiles)) + line * share

    in_hand = state.player_inventory.sum(axis=0)[MACHINE_ITEM_OFFSET:] + state.machine_counts
    owned = jnp.stack([in_hand[kind] >= count for kind, count in machines.items()]).all()
    next_piece = jnp.where(bare.any(), bare, carriers & (gaps == gaps.min()))
    return Progress(done, placed.total + 2 * line, jnp.where(owned, next_piece, placed.targets))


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
