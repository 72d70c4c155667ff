"""The kernel's entry points, as JAX functions of one episode. `entries.h` is their other side."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.constants import NUM_ACTIONS, NUM_ITEMS, SCIENCE_PACKS
from factoriax.game.engine.kernel.calls import call, call_on
from factoriax.game.engine.kernel.signatures import MAX_BUFFERS, PLANES, Statics
from factoriax.game.engine.kernel.tables import SETTINGS, book_table
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import RecipeBook
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles

_TOTALS = ("machine_counts", "items_mined", "dug_by_miners", "science_consumed")
_OUTPUT = {"science_consumed_step": (len(SCIENCE_PACKS),), "produced": (NUM_ITEMS,)}
# The kernel's name for the selected player's row of each of these fields.
_OF_THE_PLAYER = {
    "player_inventory": "held",
    "player_positions": "position",
    "player_directions": "facing",
}


def planes_of(tiles: Tiles) -> dict[str, Array]:
    """Return the map's planes, under the kernel's names."""
    return dict(zip(PLANES, jax.tree.leaves(tiles), strict=True))


def _rules_of(params: EnvParams) -> dict[str, Any]:
    settings = [jnp.asarray(getattr(params, name), jnp.int32) for name in SETTINGS.names or ()]
    book = book_table(params.recipes, tuple(params.open_actions.tolist()))
    return {"book": book, "settings": jnp.stack(settings)}


def _call_on_state(
    name: str, state: EnvState, others: Mapping[str, Any], offer_done: bool = False
) -> dict[str, Array]:
    arrays = planes_of(state.tiles) | {name: getattr(state, name) for name in _TOTALS}
    arrays |= {ours: state.of_player(getattr(state, f)) for f, ours in _OF_THE_PLAYER.items()}
    statics = Statics(state.tiles.height, state.tiles.width, offer_done)
    return call(name, statics, {**arrays, **others}, mask=(NUM_ACTIONS,), **_OUTPUT)


def _updated(state: EnvState, results: dict[str, Array]) -> EnvState:
    planes = [results.pop(name) for name in PLANES]
    tiles = jax.tree.unflatten(jax.tree.structure(state.tiles), planes)
    for field, ours in _OF_THE_PLAYER.items():
        if ours in results:
            results[field] = state.with_player(getattr(state, field), results.pop(ours))
    if "produced" in results:
        state = state.with_produced(results.pop("produced"))
    return state.replace(tiles=tiles, **results)


def act(state: EnvState, action: Array, params: EnvParams) -> EnvState:
    return _updated(state, _call_on_state("act", state, _rules_of(params) | {"action": action}))


def run_machines(state: EnvState, params: EnvParams) -> EnvState:
    return _updated(state, _call_on_state("run_machines", state, _rules_of(params)))


def tick(state: EnvState, action: Array, params: EnvParams) -> EnvState:
    """Return `run_machines` of `act`, from one call."""
    return _updated(state, _call_on_state("tick", state, _rules_of(params) | {"action": action}))


def action_mask(state: EnvState, params: EnvParams, offer_done: bool) -> Array:
    return _call_on_state("action_mask", state, _rules_of(params), offer_done)["mask"]


def approach(state: EnvState, targets: Array) -> Array:
    return _call_on_state("approach", state, {"targets": targets.astype(bool)})["action"]


def delivered(
    due: Array,
    ground: Array,
    pieces: Array,
    item: Array,
    sink: Array,
    params: EnvParams,
    ticks: tuple[int, int],
) -> Array:
    """Return how many of the item a blueprint brings to the sink in the window after the warm-up.

    One that is not `due` gives 0, and takes no time.
    """
    statics = Statics(len(ground), len(ground), warm_up=ticks[0], window=ticks[1])
    arrays = {"due": due, "ground": ground, "pieces": pieces, "item": item, "sink": sink}
    return call("delivered", statics, arrays | _rules_of(params))["count"]


def links(pieces: Array, side: int) -> list[Array]:
    """Return the ways in which each tile gives, and those in which its feeders lie."""
    shapes = dict.fromkeys(("gives", "feeders"), pieces.shape)
    return list(call("links", Statics(side, side), {"pieces": pieces}, **shapes).values())


def flow(
    planes: Sequence[Array], item: Array, book: RecipeBook, side: int, rounds: int, steps: int
) -> list[Array]:
    """Return `carries` and `lacks`, each `[2, tiles]`, from the ore, the kinds and the feeders."""
    arrays: dict[str, Any] = dict(zip(("ore", "kinds", "feeders"), planes, strict=True))
    arrays |= {"item": item, "book": book_table(book)}
    shapes = dict.fromkeys(("carries", "lacks"), (2, side * side))
    found = call("flow", Statics(side, side, rounds=rounds, steps=steps), arrays, **shapes)
    return [sets.astype(planes[0].dtype) for sets in found.values()]


def nearness(near: Array, costs: Array, side: int, sweeps: int) -> Array:
    statics = Statics(side, side, steps=sweeps)
    return call("nearness", statics, {"near": near, "costs": costs})["near"]


def take_rows(arrays: Sequence[Array], index: Array, banks: Sequence[Array]) -> list[Array]:
    """Return each array, or that row of its bank unless the index is negative."""
    most, results = (MAX_BUFFERS - 1) // 2, list[Array]()
    for first in range(0, len(arrays), most):
        own, read = arrays[first : first + most], [index, *banks[first : first + most]]
        results += call_on("take_rows", Statics(), own, read)
    return results
