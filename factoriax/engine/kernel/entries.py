"""The kernel's entry points, as JAX functions of one episode. `entries.h` is their other side."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine.constants import NUM_ACTIONS, NUM_ITEMS, SCIENCE_PACKS
from factoriax.engine.kernel.building import TARGET
from factoriax.engine.kernel.header import RECIPE_ROW, SETTINGS, Entry, Statics
from factoriax.engine.params import EnvParams
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles

_Shape = jax.ShapeDtypeStruct


def _call(
    statics: Statics,
    params: EnvParams | None,
    updated: Sequence[Array] = (),
    made: Sequence[_Shape] = (),
    read: Sequence[Array] = (),
) -> list[Array]:
    """The arrays that it updates in place, and then those that it makes."""
    results = [*(_Shape(array.shape, array.dtype) for array in updated), *made]
    first_row = results[0].size * results[0].dtype.itemsize
    statics = statics._replace(first_row=first_row, in_place=len(updated))
    recipes = np.zeros((NUM_ITEMS, len(RECIPE_ROW)), np.int32)
    for recipe in params.recipes if params else ():
        items, counts = zip(*[*recipe.inputs, (0, 0)][:2], strict=True)
        recipes[recipe.output] = *items, *counts, recipe.count, recipe.ticks, recipe.machine
    open_actions = params.open_actions if params else np.zeros(NUM_ACTIONS)
    table = np.concatenate([statics, open_actions, recipes.ravel()]).astype(np.int32)
    aliases = {index: index for index in range(len(updated))}
    call = jax.ffi.ffi_call(
        TARGET, results, vmap_method="broadcast_all", input_output_aliases=aliases
    )
    return list(call(*updated, *read, statics=table))


def _as(dtype: Any, *arrays: Any) -> list[Array]:
    return [jnp.asarray(array).astype(dtype) for array in arrays]


def _settings(params: EnvParams) -> Array:
    return jnp.stack(_as(jnp.int32, *(getattr(params, name) for name in SETTINGS)))


def _planes(tiles: Tiles) -> list[Array]:
    return _as(jnp.uint16, *jax.tree.leaves(tiles))


def _with_planes(tiles: Tiles, results: list[Array]) -> tuple[Tiles, list[Array]]:
    """The tiles among the results, and the other results."""
    planes, structure = jax.tree.flatten(tiles)
    return jax.tree.unflatten(structure, results[: len(planes)]), results[len(planes) :]


def _facing(state: EnvState) -> Array:
    return state.of_player(state.player_directions)


def _hands(state: EnvState) -> list[Array]:
    own = state.machine_counts, state.held, state.position, _facing(state)
    return [*_planes(state.tiles), *_as(jnp.int32, *own)]


def act(state: EnvState, action: Array, params: EnvParams) -> EnvState:
    statics = Statics(Entry.ACT, state.tiles.height, state.tiles.width)
    updated = [*_hands(state), *_as(jnp.int32, state.items_mined, action)]
    events = [_Shape((), dtype) for dtype in (jnp.int32, jnp.int32, jnp.bool_)]
    results = _call(statics, params, updated, events, [_settings(params)])
    tiles, (counts, held, position, facing, *others) = _with_planes(state.tiles, results)
    names = "items_mined", "last_action", "placed", "picked_up", "move_blocked"
    return state.replace(
        tiles=tiles,
        machine_counts=counts,
        player_inventory=state.with_player(state.player_inventory, held),
        player_positions=state.with_player(state.player_positions, position),
        player_directions=state.with_player(state.player_directions, facing),
        **dict(zip(names, others, strict=True)),
    )


def action_mask(state: EnvState, params: EnvParams, offer_done: bool) -> Array:
    statics = Statics(
        Entry.ACTION_MASK, state.tiles.height, state.tiles.width, offer_done=offer_done
    )
    mask = _Shape((NUM_ACTIONS,), jnp.bool_)
    return _call(statics, params, made=[mask], read=[*_hands(state), _settings(params)])[0]


def run_machines(state: EnvState, params: EnvParams) -> EnvState:
    statics = Statics(Entry.RUN_MACHINES, state.tiles.height, state.tiles.width)
    totals = _as(jnp.int32, state.items_mined, state.dug_by_miners, state.science_consumed)
    made = [_Shape((size,), jnp.int32) for size in (len(SCIENCE_PACKS), NUM_ITEMS)]
    results = _call(statics, params, [*_planes(state.tiles), *totals], made, [_settings(params)])
    tiles, (*others, produced) = _with_planes(state.tiles, results)
    names = "items_mined", "dug_by_miners", "science_consumed", "science_consumed_step"
    return state.with_produced(produced).replace(
        tiles=tiles, **dict(zip(names, others, strict=True))
    )


def approach(state: EnvState, targets: Array) -> Array:
    statics = Statics(Entry.APPROACH, state.tiles.height, state.tiles.width)
    read = [
        _planes(state.tiles)[0],
        *_as(jnp.int32, state.position, _facing(state)),
        *_as(bool, targets),
    ]
    return _call(statics, None, made=[_Shape((), jnp.int32)], read=read)[0]


def delivered(
    ground: Array,
    pieces: Array,
    item: Array,
    sink: Array,
    params: EnvParams,
    ticks: tuple[int, int],
) -> Array:
    """How many of the item a blueprint brings to the sink in the window after the warm-up."""
    statics = Statics(Entry.DELIVERED, len(ground), len(ground), warm_up=ticks[0], window=ticks[1])
    read = [*_as(jnp.uint8, ground, pieces), *_as(jnp.int32, item, sink), _settings(params)]
    return _call(statics, params, made=[_Shape((), jnp.int32)], read=read)[0]


def links(pieces: Array, side: int) -> list[Array]:
    """The ways in which each tile gives, and those in which its feeders lie."""
    made = [_Shape(pieces.shape, jnp.uint16)] * 2
    return _call(Statics(Entry.LINKS, side, side), None, made=made, read=_as(jnp.uint16, pieces))


def flow(
    planes: Sequence[Array], item: Array, params: EnvParams, side: int, rounds: int, steps: int
) -> list[Array]:
    """From the ore, the kinds and the feeders: the lanes of `carries`, then of `lacks`."""
    statics = Statics(Entry.FLOW, side, side, rounds=rounds, steps=steps)
    ore, *others = planes
    read = [*_as(jnp.int32, ore), *_as(jnp.uint16, *others), *_as(jnp.int32, item)]
    lanes = _call(statics, params, made=[_Shape((side * side,), jnp.int32)] * 4, read=read)
    return _as(ore.dtype, *lanes)


def nearness(near: Array, costs: Array, side: int, sweeps: int) -> Array:
    statics = Statics(Entry.NEARNESS, side, side, steps=sweeps)
    return _call(statics, None, _as(jnp.uint8, near), read=_as(jnp.uint8, costs))[0]
