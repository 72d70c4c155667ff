"""Goals that ask for a count of something."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.achievements import count_machines, count_total_items
from factoriax.game.engine.constants import SCIENCE_PACKS, ItemType, Machine
from factoriax.game.engine.names import words
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.queries import sum_over
from factoriax.game.engine.rewards.blocks import Potential
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.automation import production_steps, rate_steps
from factoriax.game.levels.memory import marks_of, memory_of, with_mark
from factoriax.game.levels.potentials import Progress, recipe_steps, until_goal
from factoriax.game.levels.rates import arrived


class Target(abc.ABC):
    """A goal, with its score, its hint and its shaping."""

    @property
    @abc.abstractmethod
    def phrase(self) -> str:
        """What to do, as part of a sentence."""

    @abc.abstractmethod
    def quantity(self, state: EnvState) -> Array:
        """The score."""

    @abc.abstractmethod
    def met(self, state: EnvState) -> Array: ...

    @abc.abstractmethod
    def steps(self, state: EnvState, params: EnvParams) -> Progress: ...

    def track(self, state: EnvState, was_due: ArrayLike, is_due: ArrayLike) -> EnvState:
        """Sets its marks. A goal is *due* once all that must come before it has been met."""
        return state

    @property
    def hint(self) -> str:
        return f"{self.phrase[0].upper()}{self.phrase[1:]}."

    def potential(self) -> Potential:
        return until_goal(self._share)

    def _share(self, state: EnvState, params: EnvParams) -> Array:
        return self.steps(state, params).share(state)


def track_all(targets: Sequence[Target], state: EnvState) -> EnvState:
    for target in targets:
        state = target.track(state, True, True)
    return state


def _mined(state: EnvState, item: int) -> Array:
    return state.items_mined[item]


def stored_in_pallets(state: EnvState, item: int) -> Array:
    return sum_over(state, Machine.PALLET, lambda t: t.buffer.where(t.buffer.item == item).count)


def _consumed(state: EnvState, pack: int) -> Array:
    return state.science_consumed[SCIENCE_PACKS.index(pack)]


def _produced(state: EnvState, item: int) -> Array:
    return memory_of(state).produced[item]


# How each kind is counted, and said.
_KINDS: dict[str, tuple[Callable[[EnvState, int], Array], str]] = {
    "holds": (count_total_items, "hold {}"),
    "placed": (count_machines, "have {} on the map"),
    "mined": (_mined, "mine {}"),
    "stored": (stored_in_pallets, "have {} in pallets"),
    "consumed": (_consumed, "have labs consume {}"),
    "produced": (_produced, "have machines make {}"),
}
TALLIES = ("mined", "consumed", "produced")  # they count events, and never fall


@dataclasses.dataclass(frozen=True)
class Count(Target):
    kind: str
    thing: Any  # an item, or for `placed` a machine
    count: int
    mark: int | None = None  # holds what a tally had reached when it became due

    @property
    def phrase(self) -> str:
        return _KINDS[self.kind][1].format(f"{self.count} x {words(self.thing)}")

    def _total(self, state: EnvState) -> Array:
        return _KINDS[self.kind][0](state, int(self.thing))

    def quantity(self, state: EnvState) -> Array:
        total = self._total(state)
        return total if self.mark is None else total - marks_of(state)[self.mark]

    def met(self, state: EnvState) -> Array:
        return self.quantity(state) >= self.count

    def track(self, state: EnvState, was_due: ArrayLike, is_due: ArrayLike) -> EnvState:
        if self.mark is None:
            return state
        too_early = jnp.where(was_due, marks_of(state)[self.mark], self._total(state))
        return with_mark(state, self.mark, too_early)

    def steps(self, state: EnvState, params: EnvParams) -> Progress:
        if self.kind == "holds":
            return recipe_steps({self.thing: self.count}, {}, state, params)
        if self.kind == "placed":
            return recipe_steps({}, {self.thing: self.count}, state, params)
        done = jnp.minimum(self.quantity(state), self.count)
        if self.kind == "produced":
            return production_steps(self.thing, done, self.count, state, params)
        ore = state.tiles.ore_item == int(self.thing)
        return Progress(done, self.count, ore if self.kind == "mined" else jnp.zeros_like(ore))


@dataclasses.dataclass(frozen=True)
class Rate(Target):
    item: ItemType
    count: int
    ticks: int

    @property
    def phrase(self) -> str:
        load = f"{self.count} x {words(self.item)}"
        return f"have machines alone bring {load} to pallets within {self.ticks} ticks"

    def quantity(self, state: EnvState) -> Array:
        return arrived(state, self.item, self.ticks)

    def met(self, state: EnvState) -> Array:
        return self.quantity(state) >= self.count

    def steps(self, state: EnvState, params: EnvParams) -> Progress:
        share = jnp.minimum(self.quantity(state) / self.count, 1)
        return rate_steps(self.item, share, state, params)
