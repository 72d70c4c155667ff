"""Place and route: each crafter goes where its lines should be short, and is then connected."""

import contextlib
import itertools
import random
from collections.abc import Iterator, Sequence

from factoriax.game.engine.constants import ORES, ItemType, Machine
from factoriax.game.factories.making.routing import Board, NoRouteError
from factoriax.game.factories.pieces import inputs_of, kind_of, ores_of, piece, recipe_for

Costs = Sequence[int]  # the tiles at a cost of 0, 1, 2 ... belts

_TRIES = 2  # at one crafter's site, before the one that it feeds is moved
_ROOM = 24  # free tiles, for a crafter that waits for another line


class Placer:
    """Lays lines on boards of one map. A site may cost `slack` belts more than the best."""

    def __init__(self, rng: random.Random, empty: Board, most_miners: int) -> None:
        self.rng, self.grid, self.most_miners, self._empty = rng, empty.grid, most_miners, empty
        self._sites: dict[int, Costs] = {}
        self._unfed = 0  # the inputs of ore that have no line yet

    def with_line(self, board: Board, item: int, targets: int, slack: int) -> Board | None:
        """A copy with one more line of the item into one of the targets, if this try finds one."""
        self._unfed = len(ores_of(item))
        try:
            return self._supply(board.copy(), [item], targets, slack)
        except NoRouteError:
            return None

    def _supply(self, board: Board, items: list[int], targets: int, slack: int) -> Board:
        while ores := [item for item in items if item in ORES]:
            sources = [miner for ore in ores for miner in board.miners(ore)]
            standing = sum(kind_of(laid) == Machine.MINER for laid in board.pieces.values())
            shared = [corner for corner in board.corners if corner.item == ItemType.COAL]
            if standing + self._unfed > self.most_miners and shared and ItemType.COAL in ores:
                sources = [source for source in sources if source.item != ItemType.COAL] + shared
            items.remove(board.connect(self.rng, sources, targets).item)
            self._unfed -= 1
        for position, item in enumerate(self.rng.sample(items, len(items)), 1):
            board = self._craft(board, item, targets, slack, is_last=position == len(items))
        return board

    def _craft(self, before: Board, item: int, targets: int, slack: int, is_last: bool) -> Board:
        grid, unfed = self.grid, self._unfed
        costs = _added(list(grid.waves(targets, before.free)), self._at_site(item))
        roomy = grid.inside(before.free)
        cheapest = itertools.dropwhile(lambda s: not s, (s & roomy for s in costs))
        if not (sites := list(itertools.islice(cheapest, slack + 2 * _TRIES))):
            raise NoRouteError
        for retry in range(_TRIES):
            board, self._unfed = before.copy(), unfed
            site = grid.any_of(self.rng, sum(sites[: 1 + slack + 2 * retry]))
            board.put(site, piece(recipe_for(item).machine))
            with contextlib.suppress(NoRouteError):
                board.connect(self.rng, board.arms(item, site), targets)
                board = self._supply(board, [*inputs_of(item)], 1 << site, slack)
                if is_last or board.has_room(targets, _ROOM):
                    return board
        raise NoRouteError

    def _at_site(self, item: int) -> Costs:
        """Of the lines into a crafter of this item, if they were alone on the map."""
        if item not in self._sites:
            roomy = self.grid.inside(self._empty.free)
            both = _added(*map(self._at_tile, inputs_of(item)))
            self._sites[item] = [tiles & roomy for tiles in both]
        return self._sites[item]

    def _at_tile(self, item: int) -> Costs:
        sources = iter([self._empty.ore[item]] if item in ORES else self._at_site(item))
        costs, unseen, front = [], self._empty.free, 0
        while (joining := next(sources, None)) is not None or front:
            front = (self.grid.beside(front) | (joining or 0)) & unseen
            unseen &= ~front
            costs.append(front)
        return costs


def _added(first: Costs, second: Costs) -> Iterator[int]:
    """The cheapest tiles come first, so a caller that wants only those can stop early."""
    used = [(cost, tiles) for cost, tiles in enumerate(second) if tiles]
    for total in range(len(first) + len(second)):
        found = 0
        for cost, tiles in used:
            if cost > total:
                break
            if total - cost < len(first):
                found |= tiles & first[total - cost]
        yield found
