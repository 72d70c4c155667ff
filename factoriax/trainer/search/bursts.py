"""The ways to explore from a state in the archive. Each offers it the states that it reaches."""

import collections
import itertools
import math
import random

import numpy as np

from factoriax.game.engine.constants import (
    MAX_SLOT_COUNT,
    NUM_ACTIONS,
    Action,
    Direction,
    ItemType,
    action_family,
)
from factoriax.game.engine.players.skills import REPEATABLE, TO_MACHINE, WALKS
from factoriax.trainer.search.archive import Archive
from factoriax.trainer.search.discovery import Discovery
from factoriax.trainer.search.edits import edited, some
from factoriax.trainer.search.plans import ANYWHERE, Node, Plan, follow, stock, take
from factoriax.trainer.search.routines import UNTIL_DONE
from factoriax.trainer.search.simulator import Job, Step

_PLACING = {int(ItemType[a.name.removeprefix("PLACE_")]): a for a in action_family("PLACE_")}
_ROTATIONS = action_family("ROTATE_")
_LONGEST_ROAM = 12  # steps


class Bursts:
    def __init__(
        self, discovery: Discovery, archive: Archive, time_limit: int, rng: random.Random
    ) -> None:
        self.discovery, self.archive = discovery, archive
        self._time_limit, self._rng = time_limit, rng
        self._tried: collections.Counter[tuple[int, int]] = collections.Counter()

    @property
    def has_kit(self) -> bool:
        """Whether the player starts with machines, which are then likely meant to be placed."""
        return bool(self.archive.root.counts[list(_PLACING)].any())

    def roam(self) -> Job[None]:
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
        if last in _PLACING.values() and rng.random() < 0.5:
            legal = [move for move in legal if move in _ROTATIONS] or legal
        elif last not in WALKS:
            walking = rng.random() < (0.6 if first else 0.25)
            legal = [move for move in legal if (move in WALKS) == walking] or legal
        (move,) = rng.choices(legal, [1 / math.sqrt(1 + self._tried[last, m]) for m in legal])
        self._tried[last, move] += 1
        if move >= NUM_ACTIONS:
            return move, UNTIL_DONE
        return move, some(rng, 64) if move in REPEATABLE and rng.random() < 0.5 else 1

    def build(self) -> Job[None]:
        """Places a machine a few steps away, and lets it work facing each way in turn."""
        rng, routines = self._rng, self.discovery.routines
        node = rng.choice((self.archive.choose, self.archive.simplest))(rng)
        items = [item for item in _PLACING if node.counts[item] or item in routines.known]
        if not items:
            return
        item = rng.choice([item for item in items if node.counts[item]] or items)
        node = yield from stock(node, ((item, 1),), routines)
        node = yield from self._to_a_site(node)
        placed = yield from take(node, [(_PLACING[item], 1)])
        if placed.counts[item] < node.counts[item]:
            idle = Action.NOOP, rng.randint(8, 48)
            for rotation in _ROTATIONS:
                self.archive.offer((yield from take(placed, [(rotation, 1), idle])))

    def _to_a_site(self, node: Node) -> Job[Node]:
        """Faces a tile beside a machine, or any that is near."""
        rng, walks = self._rng, [walk for walk in WALKS if node.mask[walk]]
        machines = [walk for walk in walks if walk in TO_MACHINE.values()]
        if machines and rng.random() < 0.5:
            node = yield from take(node, [(rng.choice(machines), UNTIL_DONE)])
            facing = Direction(node.state["player_directions"][0]).name
            sides = ("LEFT", "RIGHT") if facing in ("UP", "DOWN") else ("UP", "DOWN")
            aside, back = rng.sample(sides, 2)
            turn = Action[f"FACE_{rng.choice((facing, back))}"]
            return (yield from take(node, [(Action[aside], 1), (turn, 1)]))
        steps = [
            (walk, UNTIL_DONE) for walk in rng.sample(walks, min(len(walks), rng.randint(0, 1)))
        ]
        steps += [(rng.randint(Action.UP, Action.FACE_RIGHT), 1) for _ in range(rng.randint(0, 3))]
        return (yield from take(node, steps))

    def stock_up(self) -> Job[None]:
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

    def experiment(self) -> Job[None]:
        if experiment := self.discovery.next_experiment(self.archive.root, self._rng):
            yield from self.discovery.experiment(self.archive, experiment)

    def graft(self) -> Job[None]:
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
                longer = yield from self.along(node, quickest[bit].plan)
                node = longer if bit in longer.unlocked else node
                if not anew:
                    return

    def edit_best(self) -> Job[None]:
        nodes = [self.archive.furthest(self._rng), *self.archive.nodes("best").values()]
        yield from self.edit(self._rng.choice(nodes))

    def edit_quickest(self) -> Job[None]:
        if nodes := list(self.archive.nodes("achievement").values()):
            yield from self.edit(self._rng.choice(nodes))

    def edit(self, node: Node) -> Job[None]:
        if node.plan and (plan := edited(self._rng, node.plan)) != node.plan:
            pairs = zip(plan, node.plan, strict=False)
            same = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
            yield from self.along((*node.lineage, node)[same], plan[same:])

    def along(self, node: Node, plan: Plan) -> Job[Node]:
        self.archive.offer(node)
        for stage in plan:
            if not node.ended:
                node = yield from follow(node, stage, self.discovery.routines)
                self.archive.offer(node)
        return node
