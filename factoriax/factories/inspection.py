"""A hands-off run of any map, watched closely enough to say what went wrong."""

import functools
import math
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from factoriax.engine.constants import ItemType
from factoriax.engine.params import EnvParams
from factoriax.engine.recipes import Recipe, RecipeBook
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles
from factoriax.errors import InputError
from factoriax.factories.faults import Fault, faults_in
from factoriax.factories.scoring import hands_off

_SHORTEST_WINDOW, _LONGEST_CYCLE, _MOST_TRAVEL = 120, 1000, 2000  # in ticks
_MOST_WORK = 2**29  # tiles times ticks


class Inspection(NamedTuple):
    rate: float
    ticks: tuple[int, int]  # of the warm-up and of the window
    end: EnvState
    faults: list[Fault]


def _recipes_for(item: int, book: RecipeBook) -> list[Recipe]:
    wanted = {item}
    for _ in book:
        wanted |= {part for recipe in book if recipe.output in wanted for part, _ in recipe.inputs}
    return [recipe for recipe in book if recipe.output in wanted]


def ticks_for(state: EnvState, params: EnvParams, item: int) -> tuple[int, int]:
    """Time for an item to pass every machine twice, and then whole cycles of its recipes."""
    recipes = _recipes_for(item, params.recipes)
    cycles = [recipe.ticks + 1 for recipe in recipes]
    cycle = math.lcm(2, *cycles)
    if cycle > _LONGEST_CYCLE:
        cycle = 2 * max(cycles)
    batches = max((count for recipe in recipes for _, count in recipe.inputs), default=1)
    travel = min(2 * int(state.machine_counts.sum()), _MOST_TRAVEL)
    ticks = travel + 2 * batches * sum(cycles) + 10, cycle * math.ceil(_SHORTEST_WINDOW / cycle)
    if sum(ticks) * len(state.tiles.label) > _MOST_WORK:
        raise InputError(f"Its recipes need {sum(ticks):,} ticks: too many for a map of this size.")
    return ticks


def _running(tiles: Tiles) -> Array:
    return (tiles.countdown > 0).astype(np.int32)


def inspect_factory(
    state: EnvState, params: EnvParams, item: int, ticks: tuple[int, int]
) -> Inspection:
    """Every pallet is a sink."""
    run = functools.partial(hands_off, ticks=ticks, tally=_running)
    everywhere = np.ones(len(state.tiles.label), bool)
    rate, tiles, running = jax.device_get(jax.jit(run)(state, params, item, everywhere))
    end = jax.device_get(state).replace(tiles=tiles)
    faults = faults_in(state, end, params, ItemType(item), running / ticks[1], rate > 0)
    return Inspection(round(float(rate) * ticks[1]) / ticks[1], ticks, end, faults)
