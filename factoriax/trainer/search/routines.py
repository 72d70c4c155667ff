"""What the search has found out about making things, and how to make a given amount of them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from factoriax.game.engine.players.skills import REPEATABLE, TO_MACHINE, WAIT, WALKS
from factoriax.trainer.search.counts import PLACED
from factoriax.trainer.search.simulator import Step

Amounts = tuple[tuple[int, int], ...]  # pairs of a thing and a count

UNTIL_DONE = 2**30  # the ticks that a walk or a wait may take
_STANDING = {walk: PLACED + int(kind) for kind, walk in TO_MACHINE.items()}


class Routine(NamedTuple):
    """Steps that were seen to give `gain` of one thing, and to use up `cost`."""

    steps: tuple[Step, ...]
    cost: Amounts
    gain: int

    @classmethod
    def seen(cls, steps: tuple[Step, ...], change: np.ndarray, thing: int) -> "Routine":
        cost = tuple((int(spent), -int(change[spent])) for spent in np.flatnonzero(change < 0))
        return cls(steps, cost, int(change[thing]))

    @property
    def machines(self) -> list[int]:
        """Those that must stand, since it walks to them."""
        return [_STANDING[move] for move, _ in self.steps if move in _STANDING]

    @property
    def needs(self) -> list[int]:
        return [*dict(self.cost), *self.machines]

    def repeated(self, times: int) -> list[Step]:
        *before, (last, ticks) = self.steps
        if last in REPEATABLE and all(move in WALKS for move, _ in before):
            return [*before, (last, ticks * times)]
        return list(self.steps) * times


class Routines:
    """At most one routine for each thing, and none that needs its own product. It never changes."""

    def __init__(self, known: Iterable[tuple[int, Routine]] = ()) -> None:
        self.known = dict(known)
        self._order = sorted(self.known, key=lambda thing: (len(self.sources(thing)), thing))

    def adding(self, thing: int, routine: Routine) -> "Routines | None":
        """None if the routine would need what it makes."""
        if any(thing == need or thing in self.sources(need) for need in routine.needs):
            return None
        return Routines((self.known | {thing: routine}).items())

    def sources(self, thing: int) -> set[int]:
        """All that goes into a thing, however indirectly."""
        needs = self.known[thing].needs if thing in self.known else []
        return set(needs).union(*map(self.sources, needs))

    def _times(self, wants: Amounts, counts: np.ndarray) -> list[tuple[Routine, int]]:
        """How often each routine runs, ingredients first, so that each is fetched in one trip."""
        wanted, found = dict(wants), []
        for thing in reversed(self._order):
            routine, lacking = self.known[thing], wanted.get(thing, 0) - int(counts[thing])
            if lacking > 0:
                found.append((routine, times := math.ceil(lacking / routine.gain)))
                for spent, count in routine.cost:
                    wanted[spent] = wanted.get(spent, 0) + times * count
                for machine in routine.machines:
                    wanted[machine] = max(wanted.get(machine, 0), 1)
        return found[::-1]

    def steps(self, wants: Amounts, counts: np.ndarray) -> list[Step]:
        return [step for routine, n in self._times(wants, counts) for step in routine.repeated(n)]

    def work(self, wants: Amounts, counts: np.ndarray) -> int:
        """The ticks that those steps take, without walking or waiting."""
        return sum(
            times * ticks
            for routine, times in self._times(wants, counts)
            for move, ticks in routine.steps
            if move not in WALKS and move != WAIT
        )
