"""Learning routines by experiment. Nothing here reads a recipe."""

import collections
import itertools
import math
import random
from collections.abc import Sequence

import numpy as np

from factoriax.game.engine.constants import (
    CRAFTERS,
    FED_MACHINES,
    MACHINE_ITEM_OFFSET,
    NUM_ITEMS,
    STACK_LIMIT,
    Action,
    ItemType,
    Machine,
    action_family,
)
from factoriax.game.engine.players.skills import TO_MACHINE, TO_ORE, TO_ROOM, WAIT
from factoriax.trainer.search.archive import Archive
from factoriax.trainer.search.counts import PLACED
from factoriax.trainer.search.plans import Node, Stage, follow, stock, take
from factoriax.trainer.search.routines import UNTIL_DONE, Routine, Routines
from factoriax.trainer.search.simulator import Job, Step

Experiment = tuple[int, ...]  # a kind of machine, then the one or two items to hand it

_SETTLED = 99  # in place of an experiment's number of attempts
_PROOF = 6  # runs of a routine that show it can be repeated


def _handing(experiment: Experiment, amounts: Sequence[int]) -> Stage:
    """Walk to the machine, hand the items over, wait, and take what it has made."""
    machine, *items = experiment
    given = tuple(zip(items, amounts, strict=True))
    deposits = ((Action.DEPOSIT_COAL + item - ItemType.COAL, n) for item, n in given)
    walk = TO_MACHINE[Machine(machine)], UNTIL_DONE
    steps = walk, *deposits, (WAIT, UNTIL_DONE), (int(Action.WITHDRAW), 1)
    return Stage((*given, (PLACED + machine, 1)), steps)


class Discovery:
    """What it learns on one layout serves on all of them."""

    def __init__(self, time_limit: int) -> None:
        self.routines = Routines()
        self.attempts: collections.Counter[Experiment] = collections.Counter()
        self._time_limit = time_limit
        self._considered: set[tuple[int, Routine]] = set()
        self._too_long: set[Experiment] = set()  # by the routines known so far

    def consider(self, archive: Archive, steps: tuple[Step, ...], change: np.ndarray) -> Job[None]:
        """Steps that gained something become its routine if they work from a reset, and best."""
        for thing in np.flatnonzero(change > 0).tolist():
            routine = Routine.seen(steps, change, thing)
            trying = self.routines.adding(thing, routine)
            if trying is None or (thing, routine) in self._considered:
                continue
            held = archive.root.counts
            if not all(need in trying.known or held[need] for need in routine.needs):
                continue
            self._considered.add((thing, routine))
            once = trying.work(((thing, int(held[thing]) + 1),), held)
            runs = _PROOF if _PROOF * once < self._time_limit // 4 else 1
            stage = Stage(((thing, int(held[thing]) + runs * routine.gain),))
            rival = self.routines.known.get(thing)
            new = yield from follow(archive.root, stage, trying)
            old = yield from follow(archive.root, stage, self.routines)
            new_rank, old_rank = (
                (min(node.counts[thing], stage.wants[0][1]), -node.ticks) for node in (new, old)
            )
            if self.routines.known.get(thing) != rival:  # another job found one meanwhile
                self._considered.remove((thing, routine))
            elif new_rank > old_rank and (better := self.routines.adding(thing, routine)):
                self.routines = better
                self._too_long.clear()
                archive.offer(new)
                if MACHINE_ITEM_OFFSET < thing < NUM_ITEMS:
                    yield from self._try_placing(archive, thing)

    def _try_placing(self, archive: Archive, item: int) -> Job[None]:
        """A new machine, on every kind of ground."""
        holding = yield from stock(archive.root, ((item, 1),), self.routines)
        for walk in (TO_ROOM, *TO_ORE.values()):
            steps = (walk, UNTIL_DONE), (Action.PLACE_MINER + item - ItemType.MINER, 1)
            archive.offer(placed := (yield from take(holding, steps)))
            yield from self.consider(archive, steps, placed.counts - holding.counts)

    def _try_crafting(self, archive: Archive, holding: Node) -> Job[None]:
        """Chance seldom brings a recipe's items together, but the experiments do."""
        for craft in action_family("CRAFT_"):
            if holding.mask[craft]:
                crafted = yield from take(holding, steps := ((int(craft), 1),))
                yield from self.consider(archive, steps, crafted.counts - holding.counts)

    def next_experiment(self, root: Node, rng: random.Random) -> Experiment | None:
        """Most likely a seldom tried one, with items that are dear and have no known use."""
        things = sorted({*self.routines.known, *np.flatnonzero(root.counts).tolist()})
        used = {need for routine in self.routines.known.values() for need in routine.needs}
        interest = {
            item: math.sqrt(1 + self.routines.work(((item, 1),), root.counts))
            * (1 if item in used else 4)
            for item in things
            if item < NUM_ITEMS
        }
        possible = [
            (int(machine), *given)
            for machine in (*FED_MACHINES, Machine.PALLET)
            if PLACED + machine in things
            for size in range(1, 2 + (machine in CRAFTERS))
            for given in itertools.combinations(interest, size)
            if self.attempts[machine, *given] < _SETTLED and (machine, *given) not in self._too_long
        ]
        weights = [interest[e[1]] * interest[e[-1]] / 8 ** self.attempts[e] for e in possible]
        return rng.choices(possible, weights)[0] if possible else None

    def experiment(self, archive: Archive, experiment: Experiment) -> Job[None]:
        """Each attempt hands over four times as much. One that works is cut down to the least."""
        amount, root = 2 * 4 ** self.attempts[experiment], archive.root
        amounts = [min(amount, int(STACK_LIMIT[item])) for item in experiment[1:]]
        stage = _handing(experiment, amounts)
        if self.routines.work(stage.wants, root.counts) > self._time_limit:
            self._too_long.add(experiment)
            return
        self.attempts[experiment] += 1
        if amount >= STACK_LIMIT[list(experiment[1:])].max():
            self.attempts[experiment] = _SETTLED
        stocked = yield from stock(root, stage.wants, self.routines)
        yield from self._try_crafting(archive, stocked)
        archive.offer(end := (yield from take(stocked, stage.steps)))
        if not (end.counts > stocked.counts).any():
            return
        self.attempts[experiment] = _SETTLED
        for index in range(len(amounts)):
            too_few = 0
            while amounts[index] - too_few > 1:
                fewer = list(amounts)
                fewer[index] = (too_few + amounts[index]) // 2
                tried = yield from take(stocked, _handing(experiment, fewer).steps)
                if (tried.counts > stocked.counts).any():
                    amounts, end = fewer, tried
                else:
                    too_few = fewer[index]
        stage = _handing(experiment, amounts)
        yield from self.consider(archive, stage.steps, end.counts - stocked.counts)
        archive.offer((yield from follow(root, stage, self.routines)))
