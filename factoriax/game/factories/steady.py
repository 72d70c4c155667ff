"""Machines run until they repeat themselves, on ore that never runs out."""

import functools
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import MAX_ORE, BlockType
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles
from factoriax.game.factories.plant import Tile
from factoriax.game.factories.scoring import drained_tick, emptied, is_working

MOST_TICKS, MOST_WORK = 2**20, 2**31  # the work is in tiles times ticks
_FIRST_SPAN, _LONGEST_CYCLE = 120, 10_000
_SIDE = 8  # small maps share a shape, and so a compile


class Watched(NamedTuple):
    """A window of a run. The planes are those of the whole map."""

    ticks: tuple[int, int]  # of the warm-up and of the window
    is_steady: bool  # whether the window ends as it began
    delivered: int
    end: Tiles
    working: np.ndarray  # the share of the window in which each tile ran or held a product


def run_until_steady(
    state: EnvState, params: EnvParams, item: int, machines: Collection[Tile], sinks: set[Tile]
) -> Watched:
    """Only these machines run. Each window is twice the last, until one holds a whole period."""
    whole = jax.device_get(emptied(state.tiles))
    index = _packed(machines, whole)
    on = index.ravel() >= 0
    tiles = jax.tree.map(lambda plane: plane[index.ravel()] * on, whole)
    label = np.where(on, tiles.label, np.uint16(BlockType.DIRT))
    ore = (tiles.ore > 0) * np.uint16(MAX_ORE)
    tiles = tiles.replace(label=label, ore=ore, height=index.shape[0], width=index.shape[1])
    is_sink = np.isin(index.ravel(), [sink.y * whole.width + sink.x for sink in sinks])

    # If it never settles, the last window holds whole cycles of the recipes, at least.
    cycles = [recipe.ticks + 1 for recipe in params.recipes.needed_for(item)]
    span = math.lcm(_FIRST_SPAN, *cycles)
    span = span if span <= _LONGEST_CYCLE else 2 * max(cycles)
    warm_up, limit = 0, min(MOST_TICKS, MOST_WORK // index.size)
    while True:
        small = state.replace(tiles=tiles, memory=None)
        window, is_steady, tiles, delivered, working = jax.device_get(
            _until_repeated(small, params, item, is_sink, min(span, limit))
        )
        if is_steady or warm_up + 3 * span > limit:
            break
        warm_up, span = warm_up + span, 2 * span

    def unpacked(plane: np.ndarray, part: np.ndarray) -> np.ndarray:
        plane = plane.copy()
        plane[index.ravel()[on]] = part[on]
        return plane

    end = jax.tree.map(unpacked, whole, tiles.replace(height=whole.height, width=whole.width))
    shares = unpacked(np.zeros(len(whole.label)), working / window)
    total = int(delivered.sum(dtype=np.int64))
    return Watched(
        (warm_up, int(window)), bool(is_steady), total, end.replace(ore=whole.ore), shares
    )


def _packed(machines: Collection[Tile], tiles: Tiles) -> np.ndarray:
    """Their indices on a map without most of the rows and columns that lack one, and else -1."""
    xs, ys = np.array([(tile.x, tile.y) for tile in machines], int).reshape(-1, 2).T
    rows, columns = (np.searchsorted(np.union1d(at, at + 1), at) for at in (ys, xs))
    shape = [(at.max(initial=0) // _SIDE + 1) * _SIDE for at in (rows, columns)]
    index = np.full(shape, -1)
    index[rows, columns] = ys * tiles.width + xs
    return index


@jax.jit
def _until_repeated(
    state: EnvState, params: EnvParams, item: Array, sinks: Array, most: Array
) -> tuple[Array, Array, Tiles, Array, Array]:
    def one_tick(carry: Any) -> Any:
        ticks, _, tiles, delivered, working = carry
        tiles, arrived = drained_tick(state.replace(tiles=tiles), params, item, sinks)
        tiles = tiles.replace(ore=state.tiles.ore)
        differences = jax.tree.leaves(jax.tree.map(jnp.bitwise_xor, tiles, state.tiles))
        repeated = ~functools.reduce(jnp.bitwise_or, differences).any()
        return ticks + 1, repeated, tiles, delivered + arrived, working + is_working(tiles)

    zeros = jnp.zeros(len(sinks), jnp.int32)
    first = jnp.int32(0), jnp.bool_(False), state.tiles, zeros, zeros
    return jax.lax.while_loop(lambda carry: (carry[0] < most) & ~carry[1], one_tick, first)
