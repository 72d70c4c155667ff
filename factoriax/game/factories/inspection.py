"""A hands-off run, watched closely enough to say what went wrong."""

from typing import NamedTuple

import jax
import numpy as np

from factoriax.errors import InputError
from factoriax.game.engine.constants import ItemType
from factoriax.game.engine.names import words
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.factories.faults import Fault, faults_in
from factoriax.game.factories.plant import Plant, reached
from factoriax.game.factories.scoring import TICKS, hands_off, is_working
from factoriax.game.factories.steady import run_until_steady
from factoriax.game.factories.tasks import RULES

_MOST_FAULTS = 20  # that are put into words


class Inspection(NamedTuple):
    item: ItemType
    rate: float
    ticks: tuple[int, int]  # of the warm-up and of the window
    end: EnvState
    faults: list[Fault]
    settled: bool | None = None  # whether the line came to repeat itself, if that was waited for

    def in_words(self) -> str:
        (warm_up, window), more = self.ticks, len(self.faults) - _MOST_FAULTS
        rate = f"{self.rate:.4g} x {words(self.item)} a tick, in {window} ticks after {warm_up}."
        rate += " Some slot was still filling." * (self.settled is False)
        faults = map(str, self.faults[:_MOST_FAULTS])
        return "\n".join([rate, *faults, *[f"There are {more:,} more faults."] * (more > 0)])


def inspect_task(state: EnvState, item: ItemType) -> Inspection:
    """A task's world, run for as long as the benchmark's score runs it."""
    ticks, everywhere = TICKS[state.tiles.width], np.ones(len(state.tiles.label), bool)
    run = jax.jit(hands_off, static_argnames=("ticks", "tally"))
    rate, end, working = jax.device_get(run(state, RULES, item, everywhere, ticks, is_working))
    plant = Plant(state.tiles, RULES.recipes)
    faults = faults_in(plant, state.tiles, end, working / ticks[1], item, rate > 0)
    ended = jax.device_get(state).replace(tiles=end)
    return Inspection(item, round(float(rate) * ticks[1]) / ticks[1], ticks, ended, faults)


def inspect_map(state: EnvState, params: EnvParams, item: ItemType) -> Inspection:
    """The steady rate. The lines that can deliver the item run by themselves, then all others."""
    plant = Plant(state.tiles, params.recipes)
    sinks = plant.sinks(item)
    # Items are counted as they reach a sink, so no arm may take them out first.
    live = reached(plant.digs, lambda tile: [] if tile in sinks else plant.feeds[tile])
    line = plant.joined_to(sinks) & live.keys()
    found = run_until_steady(state, params, item, line or live, sinks)
    if line and not (found.is_steady or found.delivered):
        raise InputError(
            f"The line is too slow to measure: after {sum(found.ticks):,} ticks, the most for its "
            "size, it has not settled and delivers nothing."
        )
    end, working = found.end, found.working
    if line and (others := live.keys() - line):
        rest = run_until_steady(state, params, item, others, set())
        end, working = jax.tree.map(np.maximum, (end, working), (rest.end, rest.working))
    faults = faults_in(plant, state.tiles, end, working, item, found.delivered > 0)
    rate = found.delivered / found.ticks[1]
    return Inspection(
        item, rate, found.ticks, state.replace(tiles=end), faults, found.is_steady or not line
    )
