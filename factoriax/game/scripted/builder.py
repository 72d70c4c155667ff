"""From a blueprint to the actions of a player who builds it.

Taking a machine away never blocks a path. So taking a finished factory apart, the nearest machine
first, cannot get stuck, and the same steps backwards build it without walling anything in.
Miners come off first where they can, so that no ore strays into a line that is half built.
"""

import collections
from collections.abc import Iterator, Mapping, Set

import numpy as np

from factoriax.game.engine.constants import CRAFTERS, STEP, Action, BlockType, Direction, Machine
from factoriax.game.factories.pieces import SINK, facing_of, kind_of
from factoriax.game.factories.tasks import FactoryTask

Tile = tuple[int, int]  # (x, y)
Pieces = Mapping[Tile, int]

_STEPS = {way: tuple(STEP[way].tolist()) for way in Direction}


def build(task: FactoryTask, blueprint: np.ndarray) -> list[Action] | None:
    """Return the actions with which a player builds a blueprint on foot, from the task's start.

    The player first picks up or turns the machines that the blueprint does not want, and then
    places the missing ones, in an order that walls nothing in.

    Args:
        task: One task, in NumPy.
        blueprint: `uint8[H, W]`, the pieces that are to stand, which the task's kit must cover.

    Returns:
        One action for each tick, ending in `REPAIR` for "done"; or None if the player cannot walk
        up to some machine.
    """
    wanted, standing = _by_tile(blueprint), _by_tile(task.start)
    wrong = {tile for tile, laid in standing.items() if wanted.get(tile) != laid}
    # Sound machines may be in the way. If so, all that can be reached come down first.
    for doomed in (wrong, {tile for tile, laid in standing.items() if laid != SINK}):
        site = _Site(task, standing)
        site.clear(doomed, wanted if doomed is wrong else {})
        if site.pieces.items() <= wanted.items() and site.complete(wanted):
            return [*site.actions, Action.REPAIR]
    return None


def reachable_part(task: FactoryTask, blueprint: np.ndarray) -> np.ndarray:
    """With the task's own start on the islands that the player cannot get to."""
    site, part = _Site(task, {}), task.start.copy()
    for (x, y), _ in site.walks(site.position, {}):
        part[y, x] = blueprint[y, x]
    return np.asarray(part)


def _by_tile(pieces: np.ndarray) -> dict[Tile, int]:
    return {(x, y): int(pieces[y, x]) for y, x in np.argwhere(pieces).tolist()}


def _beside(tile: Tile) -> Iterator[tuple[Direction, Tile]]:
    return ((way, (tile[0] + dx, tile[1] + dy)) for way, (dx, dy) in _STEPS.items())


class _Site:
    """The map and the player, as the actions so far leave them."""

    def __init__(self, task: FactoryTask, standing: Pieces) -> None:
        dry = ~np.isin(task.ground, (BlockType.WATER, BlockType.OUT_OF_BOUNDS))
        self.land, self.pieces = _by_tile(dry).keys(), dict(standing)
        self.position: Tile = int(task.player[0]), int(task.player[1])
        self.facing = Direction.DOWN
        self.actions: list[Action] = []

    def walks(self, start: Tile, pieces: Pieces) -> Iterator[tuple[Tile, list[Direction]]]:
        """Each tile that can be walked to, the nearest first, and the moves that get there."""
        moves: dict[Tile, list[Direction]] = {start: []}
        queue = collections.deque([start])
        while queue:
            yield (tile := queue.popleft()), moves[tile]
            for way, other in _beside(tile):
                walkable = kind_of(pieces.get(other, 0)) in (Machine.NONE, Machine.CONVEYOR_BELT)
                if other in self.land and walkable and other not in moves:
                    moves[other] = [*moves[tile], way]
                    queue.append(other)

    def _within_reach(
        self, start: Tile, pieces: Pieces, among: Set[Tile]
    ) -> Iterator[tuple[Tile, Tile]]:
        """Where to stand, and one of these tiles that is beside that; the nearest first."""
        pairs = ((spot, tile) for spot, _ in self.walks(start, pieces) for _, tile in _beside(spot))
        return (pair for pair in pairs if pair[1] in among)

    def _face(self, spot: Tile, tile: Tile) -> None:
        moves = next(way for end, way in self.walks(self.position, self.pieces) if end == spot)
        way = next(way for way, other in _beside(spot) if other == tile)
        self.actions += [Action[move.name] for move in moves]
        if way != (moves[-1] if moves else self.facing):
            self.actions.append(Action[f"FACE_{way.name}"])
        self.position, self.facing = spot, way

    def _turn(self, laid: int) -> None:
        self.actions.append(Action[f"ROTATE_{Direction(facing_of(laid)).name}"])

    def clear(self, doomed: Set[Tile], wanted: Pieces) -> None:
        """Picks these up, as far as it can reach. One that is only turned is turned back."""
        left = set(doomed)
        while found := next(self._within_reach(self.position, self.pieces, left), None):
            self._face(*found)
            left.remove(tile := found[1])
            if kind_of(self.pieces.pop(tile)) == kind_of(wanted.get(tile, 0)):
                self.pieces[tile] = wanted[tile]
                self._turn(wanted[tile])
            else:
                self.actions.append(Action.PICKUP)

    def complete(self, wanted: Pieces) -> bool:
        """Adds the missing machines, if there is an order in which that can be done."""
        spots = [tile for tile, _ in self.walks(self.position, self.pieces)]
        ends = (s for s in spots if kind_of(wanted.get(s, 0)) in (0, Machine.CONVEYOR_BELT))
        orders = (self._taken_apart(end, wanted) for end in ends)
        if self.pieces == wanted or (order := next(filter(None, orders), None)) is None:
            return self.pieces == wanted
        for spot, tile in reversed(order):
            self._face(spot, tile)
            laid = self.pieces[tile] = wanted[tile]
            self.actions.append(Action[f"PLACE_{Machine(kind_of(laid)).name}"])
            if facing_of(laid) != self.facing and kind_of(laid) not in CRAFTERS:
                self._turn(laid)
        return True

    def _taken_apart(self, spot: Tile, wanted: Pieces) -> list[tuple[Tile, Tile]] | None:
        pieces, order = dict(wanted), []
        while left := pieces.keys() - self.pieces.keys():
            miners = {tile for tile in left if kind_of(pieces[tile]) == Machine.MINER}
            pairs = self._within_reach(spot, pieces, left)
            if miners:  # ore will flow while this piece is placed
                pairs = iter(sorted(pairs, key=lambda p: (_spills(p, pieces), p[1] not in miners)))
            if (found := next(pairs, None)) is None:
                return None
            order.append(found)
            spot = found[0]
            del pieces[found[1]]
        return order


def _spills(pair: tuple[Tile, Tile], pieces: Pieces) -> bool:
    """Whether a machine would feed a wrong one, in the tick that it faces away from its builder."""
    spot, tile = pair
    step, laid = (tile[0] - spot[0], tile[1] - spot[1]), pieces[tile]
    is_turned = kind_of(laid) not in CRAFTERS and step != _STEPS[Direction(facing_of(laid))]
    return is_turned and (tile[0] + step[0], tile[1] + step[1]) in pieces
