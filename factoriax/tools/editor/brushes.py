"""What the mouse does to the map."""

from typing import NamedTuple

from factoriax.game.engine.constants import MACHINES, MINEABLE_BLOCKS, BlockType, Direction, Machine
from factoriax.tools.editor.draft import Draft, Spot, Tile

GROUNDS = {b.name.lower(): b for b in (BlockType.DIRT, BlockType.WATER, *MINEABLE_BLOCKS)}
BUILDINGS = {machine.name.lower(): machine for machine in MACHINES}
OTHERS = ("player", "turn", "erase")
_ROUND = (Direction.UP, Direction.RIGHT, Direction.DOWN, Direction.LEFT)
CLOCKWISE = dict(zip(_ROUND, _ROUND[1:] + _ROUND[:1], strict=True))


class Brush(NamedTuple):
    tool: str = "iron"
    facing: Direction = Direction.RIGHT
    ore: int = 1000

    def on(self, tile: Tile) -> Tile:
        """The tile once painted. Only `erase` removes a player."""
        if self.tool == "erase":
            return tile.ground if tile.occupied else Tile()
        if self.tool == "turn":
            return tile._replace(facing=CLOCKWISE[tile.facing]) if tile.occupied else tile
        if self.tool == "water":
            return tile if tile.player else Tile(BlockType.WATER)
        if block := GROUNDS.get(self.tool):
            return tile._replace(block=block, ore=self.ore * (block in MINEABLE_BLOCKS))
        land = Tile() if tile.block == BlockType.WATER else tile.ground
        if self.tool == "player":
            return tile if tile.occupied else land._replace(player=True)
        if tile.player:
            return tile
        machine = BUILDINGS[self.tool]
        slots = tile.slots if tile.machine == machine else ()
        return land._replace(machine=machine, facing=self.facing, slots=slots)


class Stroke:
    """One drag. It paints each tile once, and is undone as a whole."""

    def __init__(self, draft: Draft, brush: Brush, spot: Spot, shift: bool) -> None:
        self._before, self._brush, self._shift = draft, brush, shift
        self._first = self._last = spot
        self._trail = {spot: brush}
        self.draft = draft
        self._paint(spot)

    def reach(self, spot: Spot) -> None:
        if spot != self._last:
            self._paint(spot)

    def _paint(self, spot: Spot) -> None:
        before = self._before
        if self._brush.tool == "player":
            tiles = self._player(spot)
        elif self._shift:
            xs, ys = (range(min(p), max(p) + 1) for p in zip(self._first, spot, strict=True))
            tiles = {(x, y): self._brush.on(before.at((x, y))) for x in xs for y in ys}
        else:
            self._walk(spot)
            tiles = {at: brush.on(before.at(at)) for at, brush in self._trail.items()}
        self._last, self.draft = spot, before.with_tiles(tiles)

    def _player(self, spot: Spot) -> dict[Spot, Tile]:
        """Moves the first player, with all that it has. With Shift, adds one."""
        old, target = next(self._before.players(), None), self._before.at(spot)
        if self._shift or old is None or target.occupied:
            return {spot: self._brush.on(target)}
        moved = self._before.at(old)
        new = self._brush.on(target)._replace(facing=moved.facing, inventory=moved.inventory)
        return {old: moved.ground, spot: new}

    def _walk(self, goal: Spot) -> None:
        """Goes from side to side of tiles, however fast the mouse was. Belts point along."""
        x, y = self._last
        across, down = abs(goal[0] - x), abs(goal[1] - y)
        while (x, y) != goal:
            behind, dx, dy = (x, y), goal[0] - x, goal[1] - y
            if dx and abs(dx) * down >= abs(dy) * across:
                x, way = (x + 1, Direction.RIGHT) if dx > 0 else (x - 1, Direction.LEFT)
            else:
                y, way = (y + 1, Direction.DOWN) if dy > 0 else (y - 1, Direction.UP)
            follows = BUILDINGS.get(self._brush.tool) == Machine.CONVEYOR_BELT
            brush = self._brush._replace(facing=way) if follows else self._brush
            self._trail[behind] = self._trail[x, y] = brush
