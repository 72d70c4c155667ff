"""Go-Explore on one layout: return to a saved state, and explore from it in a short burst."""

import collections
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from factoriax.engine import Action
from factoriax.engine.constants import MAX_SLOT_COUNT, NUM_ACTIONS, action_family
from factoriax.engine.skills import REPEATABLE, WALKS
from factoriax.search.archive import Archive
from factoriax.search.discovery import Discovery
from factoriax.search.edits import edited, some
from factoriax.search.plans import ANYWHERE, Node, Plan, follow, stock, take
from factoriax.search.routines import UNTIL_DONE
from factoriax.search.simulator import Job, Simulator, Step

_PLACEMENTS, _ROTATIONS = action_family("PLACE_"), action_family("ROTATE_")
_LONGEST_ROAM = 12  # steps
_COST_OF_A_REQUEST = 8  # in ticks
_EPISODES_OF_PATIENCE = 300
_EDITS_OF_PATIENCE = 400


class Explorer:
    def __init__(
        self, simulator: Simulator, discovery: Discovery, archive: Archive, rng: random.Random
    ) -> None:
        self.simulator, self.discovery, self.archive, self._rng = simulator, discovery, archive, rng
        self._time_limit = int(simulator.params.max_timesteps)
        self._tried: collections.Counter[tuple[int, int]] = collections.Counter()

    def explore(self, until: int, past_a_win: bool) -> Iterator[None]:
        """Up to that count of steps, or a win. Past a win, until the return has stopped rising."""
        simulator, archive = self.simulator, self.archive
        merit, began = archive.merit(archive.best), simulator.steps
        risen_at = began
        for _ in simulator.run(self._bursts()):
            yield
            if archive.merit(archive.best) > merit:
                merit, risen_at = archive.merit(archive.best), simulator.steps
            patience = max(_EPISODES_OF_PATIENCE * self._time_limit, (risen_at - began) // 4)
            content = not past_a_win or simulator.steps - risen_at > patience
            if simulator.steps >= until or (archive.best.success and content):
                return

    def shorten(self, until: int) -> Iterator[None]:
        """Edits the best plan, up to that count of steps or until edits have stopped helping."""

        def edits() -> Iterator[Job[None]]:
            best, failures = self.archive.best, 0
            while failures < _EDITS_OF_PATIENCE and self.simulator.steps < until and best.plan:
                yield self._edit(best)
                failures = failures + 1 if self.archive.best is best else 0
                best = self.archive.best

        return self.simulator.run(edits())

    def replay(self, plans: Iterable[Plan]) -> None:
        """Puts the states along these plans in the archive."""
        self.simulator.results(self._along(self.archive.root, plan) for plan in plans)

    def _bursts(self) -> Iterator[Job[None]]:
        """Each kind gets a fixed share of the steps, however long its bursts are."""
        shares: dict[Callable[[], Job[None]], float] = {
            self._roam: 1.0,
            self._stock_up: 1.0,
            self._experiment: 3.0,
            self._graft: 2.0,
            self._edit_best: 1.5,
            self._edit_quickest: 1.5,
        }
        spent, runs = (dict.fromkeys(shares, start) for start in (100.0, 1.0))

        def counted(kind: Callable[[], Job[None]]) -> Job[None]:
            job, played = kind(), None
            runs[kind] += 1
            spent[kind] += 100  # or one with nothing to do would be drawn for ever
            try:
                while True:
                    played = yield job.send(played)  # type: ignore[arg-type]
                    spent[kind] += _COST_OF_A_REQUEST + sum(played.ticks)
            except StopIteration:
                return

        while True:
            weights = [share * runs[kind] / spent[kind] for kind, share in shares.items()]
            yield counted(self._rng.choices(list(shares), weights)[0])

    def _roam(self) -> Job[None]:
        node = yield from stock(self.archive.choose(self._rng), (), self.discovery.routines)
        yield from self._wander(node)

    def _wander(self, node: Node) -> Job[None]:
        """Random legal moves. After building, it may stop and let the machines work."""
        rng, last = self._rng, 0
        for index in range(rng.randint(2, _LONGEST_ROAM)):
            move, ticks = self._draw(node, last, first=index == 0)
            before, node = node, (yield from take(node, [(move, ticks)]))
            self.archive.offer(node)
            gained = ticks == 1 and (node.counts > before.counts).any()
            if gained and (last in WALKS or move in ANYWHERE):
                steps = ((move, 1),) if move in ANYWHERE else ((last, UNTIL_DONE), (move, 1))
                yield from self.discovery.consider(self.archive, steps, node.counts - before.counts)
            if node.ended:
                return
            last = move
            if (built := move in _ROTATIONS) and rng.random() < 0.5:
                break
        if node.state["machine_counts"].any() and rng.random() < (1 if built else 0.25):
            idle = max(some(rng, self._time_limit - node.ticks), rng.randint(1, 64))
            self.archive.offer((yield from take(node, [(Action.NOOP, idle)])))

    def _draw(self, node: Node, last: int, first: bool) -> Step:
        """The moves that were least tried after the last one are the likeliest."""
        rng, legal = self._rng, np.flatnonzero(node.mask).tolist()
        if last in _PLACEMENTS and rng.random() < 0.5:
            legal = [move for move in legal if move in _ROTATIONS] or legal
        elif last not in WALKS:
            walking = rng.random() < (0.6 if first else 0.25)
            legal = [move for move in legal if (move in WALKS) == walking] or legal
        (move,) = rng.choices(legal, [1 / math.sqrt(1 + self._tried[last, m]) for m in legal])
        self._tried[last, move] += 1
        if move >= NUM_ACTIONS:
            return move, UNTIL_DONE
        return move, some(rng, 64) if move in REPEATABLE and rng.random() < 0.5 else 1

    def _stock_up(self) -> Job[None]:
        """Gets more of a few things, or one each of many, and wanders on with them."""
        rng, routines, node = self._rng, self.discovery.routines, self.archive.choose(self._rng)
        held, left = node.counts.tolist(), self._time_limit - node.ticks
        each = {t: routines.work(((t, held[t] + 1),), node.counts) or 1 for t in routines.known}
        if rng.random() < 0.1:
            cheapest = sorted(each, key=lambda thing: (each[thing], thing))
            wants = [(thing, 1) for thing in cheapest[: rng.randint(0, 2 * len(each))]]
        else:
            things = rng.sample(sorted(each), min(len(each), rng.randint(1, 3)))
            most = {t: min(left // (each[t] * len(things)), MAX_SLOT_COUNT) for t in things}
            wants = [
                (t, held[t] + some(rng, max(some(rng, n), min(n, 16)))) for t, n in most.items()
            ]
        self.archive.offer(node := (yield from stock(node, tuple(sorted(wants)), routines)))
        if not node.ended:
            yield from self._wander(node)

    def _experiment(self) -> Job[None]:
        if experiment := self.discovery.next_experiment(self.archive.root, self._rng):
            yield from self.discovery.experiment(self.archive, experiment)

    def _graft(self) -> Job[None]:
        """Adds the quickest plan for an achievement to one that goes far. Or joins them all from
        the reset: roughly the hardest first, since those earn others on their way.
        """
        rng, quickest = self._rng, self.archive.nodes("achievement")
        anew = rng.random() < 0.2
        node = self.archive.root if anew else self.archive.furthest(rng)
        spread = 0.5 if anew else 10.0
        hardness = {bit: n.ticks * rng.lognormvariate(0, spread) for bit, n in quickest.items()}
        for bit in sorted(hardness, key=hardness.__getitem__, reverse=True):
            if bit not in node.unlocked:
                longer = yield from self._along(node, quickest[bit].plan)
                node = longer if bit in longer.unlocked else node
                if not anew:
                    return

    def _edit_best(self) -> Job[None]:
        nodes = [self.archive.furthest(self._rng), *self.archive.nodes("best").values()]
        yield from self._edit(self._rng.choice(nodes))

    def _edit_quickest(self) -> Job[None]:
        if nodes := list(self.archive.nodes("achievement").values()):
            yield from self._edit(self._rng.choice(nodes))

    def _edit(self, node: Node) -> Job[None]:
        if node.plan and (plan := edited(self._rng, node.plan)) != node.plan:
            pairs = zip(plan, node.plan, strict=False)
            same = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
            yield from self._along((*node.lineage, node)[same], plan[same:])

    def _along(self, node: Node, plan: Plan) -> Job[Node]:
        self.archive.offer(node)
        for stage in plan:
            if not node.ended:
                node = yield from follow(node, stage, self.discovery.routines)
                self.archive.offer(node)
        return node
