"""The archive: the quickest way into each cell, and the choice of a cell to return to."""

import collections
import random
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from factoriax.trainer.search.edits import some
from factoriax.trainer.search.plans import Node

# A state is in many cells at once. Each family is returned to this often, however many cells it
# has, so that the countless ways to arrange machines do not drown the one cell with a rare item.
_SHARES = {"progress": 6, "achievement": 3, "count": 4, "dug": 3, "map": 2, "start": 2}
_MAX_MAPS = 2000
_RIVALS = 4  # cells drawn, of which the least visited is taken
_BLIND_STEP = 48  # ticks that a plan for any layout may spend to avoid one


class Archive:
    """`for_return` ranks wins by their return. `general` prefers plans that fit other layouts."""

    def __init__(self, root: Node, for_return: bool, general: bool) -> None:
        self.root = self.best = root
        self._for_return, self._general = for_return, general
        self._cells: dict[str, dict[Any, tuple[Any, Node]]] = collections.defaultdict(dict)
        self._visits: collections.Counter[Hashable] = collections.Counter()
        self._best_rank: tuple[Any, ...] = ()
        self.offer(root)

    def merit(self, node: Node) -> tuple[bool, float, int]:
        """What is sought, apart from brevity."""
        total = round(node.total, 3) if self._for_return else 0.0
        return node.success, total, 0 if node.success else len(node.unlocked)

    def _length(self, node: Node) -> float:
        """Ticks, and a little for each part of the plan, so that idle parts are dropped."""
        parts = sum(1 + len(stage.wants) + len(stage.steps) for stage in node.plan)
        if not self._general:
            return node.ticks + parts / 1000
        return node.ticks + parts + _BLIND_STEP * sum(stage.blind_steps for stage in node.plan)

    def _cells_of(self, node: Node) -> Iterator[tuple[str, Hashable]]:
        yield "progress", (node.success, len(node.unlocked))
        yield from (("achievement", bit) for bit in node.unlocked)
        for thing in np.flatnonzero(node.counts).tolist():
            yield "count", (thing, int(node.counts[thing]).bit_length())
        if dug := int(node.state["dug_by_miners"]):  # it only goes on where the ore flows away
            yield "dug", dug.bit_length()
        place = node.state["tiles.label"].tobytes(), node.state["player_positions"].tobytes()
        has_room = place in self._cells["map"] or len(self._cells["map"]) < _MAX_MAPS
        if has_room and len(node.unlocked) >= len(self.best.unlocked):
            yield "map", place
            yield "machines", place[0]

    def offer(self, node: Node) -> None:
        brevity, merit = -self._length(node), self.merit(node)
        if len(node.unlocked) > len(self.best.unlocked):
            for family in ("map", "machines"):  # they lie behind the furthest state now
                self._cells[family].clear()
        ranks: list[tuple[str, Hashable, Any]] = [(*cell, brevity) for cell in self._cells_of(node)]
        ranks.append(("best", min(len(node.plan), 3), (merit, brevity)))  # short plans tune well
        for family, key, rank in ranks:
            cells = self._cells[family]
            if key not in cells or rank > cells[key][0]:
                cells[key] = rank, node
        if (merit, brevity) > self._best_rank:
            self.best, self._best_rank = node, (merit, brevity)

    def nodes(self, family: str) -> dict[Any, Node]:
        return {key: node for key, (_, node) in self._cells[family].items()}

    def __len__(self) -> int:
        return sum(map(len, self._cells.values()))

    def furthest(self, rng: random.Random) -> Node:
        """One of the cells with the most achievements: each is half as likely as the one before."""
        cells = self._cells["progress"]
        order = sorted(cells, reverse=True)
        return cells[order[int(rng.expovariate(0.7)) % len(order)]][1]

    def simplest(self, rng: random.Random) -> Node:
        """An arrangement of machines: the nth quickest to make, by a chance of about 1 / n."""
        cells = sorted(self._cells["machines"].values(), key=lambda cell: -cell[0])
        node = cells[some(rng, len(cells)) - 1][1]
        return node.parent if node.ended and node.parent else node

    def choose(self, rng: random.Random) -> Node:
        """A node to explore from."""
        (family,) = rng.choices(list(_SHARES), list(_SHARES.values()))
        node, cells = self.root, self._cells[family]
        if family == "progress":
            node = self.furthest(rng)
        elif cells:
            key = min(rng.choices(list(cells), k=_RIVALS), key=lambda k: self._visits[family, k])
            self._visits[family, key] += 1
            node = cells[key][1]
        return node.parent if node.ended and node.parent else node
