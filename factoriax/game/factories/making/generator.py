"""Tasks by construction: lay a factory, run it for its par, and take its machines away.

An open level keeps every map, whether or not a line can be laid on it.
"""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from factoriax.game.engine.constants import CRAFTERS, ORES, Direction, Machine
from factoriax.game.factories.bounds import rate_bound
from factoriax.game.factories.levels import REPAIR, FactoryLevel
from factoriax.game.factories.making.grid import grid_of
from factoriax.game.factories.making.placing import Placer
from factoriax.game.factories.making.routing import Board, across
from factoriax.game.factories.making.terrain import Terrain, draw_terrain
from factoriax.game.factories.pieces import (
    KINDS,
    SINK,
    counts,
    facing_of,
    kind_of,
    piece,
    recipe_for,
)
from factoriax.game.factories.scoring import TICKS, rates
from factoriax.game.factories.tasks import FactoryTask, joined, stacked

_TRIES = 3  # at laying a line on one map
_SLACK = 1
_BATCH = 64
_CROSSINGS = 6
_BELT_RATE = 1.5
_MOST_FAULTS = 4


def draw_tasks(level: FactoryLevel, count: int, stream: str) -> FactoryTask:
    """So many tasks. Each stream is a different endless series, and always the same one."""
    if level.is_open:
        return stacked([_open_task(level, n, f"{level.name}/{stream}/{n}") for n in range(count)])
    candidates = _candidates(random.Random(f"{level.name}/{stream}"), level)
    found: list[FactoryTask] = []
    with ThreadPoolExecutor(1) as engine:  # it runs one batch while the next is laid
        while (lacking := count - sum(len(part.item) for part in found)) > 0:
            sizes = (min(_BATCH, lacking - done) for done in range(0, lacking, _BATCH))
            found += engine.map(_proven, (stacked(list(islice(candidates, n))) for n in sizes))
    return joined(found)


def _proven(tasks: FactoryTask) -> FactoryTask:
    """A line that falls short has a fault. One that beats a straight belt would set a par that
    only the same turns could meet.
    """
    par = rates(tasks, tasks.solution)
    return tasks._replace(par=par).at(np.isclose(par, tasks.par))


def _candidates(rng: random.Random, level: FactoryLevel) -> Iterator[FactoryTask]:
    """With the par that their machines should reach."""
    grid = grid_of(level.side)
    while True:
        item = rng.choice(level.items)
        if (terrain := draw_terrain(rng, grid, level, item)) is None:
            continue
        board = _factory(rng, Board(grid, terrain.ground, terrain.sink, _CROSSINGS), level, item)
        if board is None or len(board.pieces) > level.most_machines:
            continue
        if (used := counts(board.planes()[0]))[KINDS.index(Machine.MINER)] > level.most_miners:
            continue
        rate = _BELT_RATE if item in ORES else level.lines / (recipe_for(item).ticks + 1)
        kit = level.kit or _kit(rng, level, used)
        yield _task(rng, level, terrain, board, item, kit, rate)


def _open_task(whole: FactoryLevel, number: int, stream: str) -> FactoryTask:
    """The router has no say in the map, the kit or the par. Its line serves only to teach."""
    level = whole.parts[number % len(whole.parts)] if whole.parts else whole
    rng, grid = random.Random(stream), grid_of(level.side)
    item = rng.choice(level.items)
    while (terrain := draw_terrain(rng, grid, level, item)) is None:
        pass
    bare = Board(grid, terrain.ground, terrain.sink, level.kit[KINDS.index(Machine.CROSSING)])
    par = rate_bound(item, level.kit, TICKS[level.side])
    task = _task(rng, level, terrain, bare, item, level.kit, par)
    if (board := _factory(rng, bare, level, item)) is not None:
        solution, order = board.planes()
        if (counts(solution) <= level.kit).all():
            task = task._replace(solution=solution, order=order.astype(task.order.dtype))
    return task.resized(whole.side)


def _task(
    rng: random.Random,
    level: FactoryLevel,
    terrain: Terrain,
    board: Board,
    item: int,
    kit: ArrayLike,
    par: float,
) -> FactoryTask:
    grid, (solution, order) = board.grid, board.planes()
    return FactoryTask(
        ground=terrain.ground,
        start=np.where(solution == SINK, solution, 0),
        kit=np.array(kit, np.int32),
        item=np.int32(item),
        par=np.float32(par),
        side=np.int32(level.side),
        sink=np.array(grid.position(terrain.sink), np.int32),
        player=np.array(grid.position(grid.any_of(rng, terrain.mainland & board.free)), np.int32),
        solution=solution,
        order=order.astype(np.min_scalar_type(level.most_machines)),
    )


def _factory(rng: random.Random, board: Board, level: FactoryLevel, item: int) -> Board | None:
    placer, sink = Placer(rng, board, level.most_miners - 1), 1 << next(iter(board.pieces))
    for _ in range(level.lines):
        tries = (placer.with_line(board, item, sink, _SLACK) for _ in range(_TRIES))
        if (laid := next(filter(None, tries), None)) is None:
            return None
        board = laid
    return board


def _kit(rng: random.Random, level: FactoryLevel, used: np.ndarray) -> np.ndarray:
    """With spares of every kind, so that it neither spells the solution out nor forces it."""
    kit = used + np.array([rng.randint(0, 2) for _ in KINDS], np.int32)
    miners, belts, crossings = map(
        KINDS.index, (Machine.MINER, Machine.CONVEYOR_BELT, Machine.CROSSING)
    )
    kit[miners] = min(kit[miners], level.most_miners)
    kit[belts] += used[belts] // 4 + rng.randint(2, 4)
    kit[crossings] += 1
    return kit


def damaged(whole: FactoryTask, count: int, stream: str) -> FactoryTask:
    """So many repairs of these tasks' solutions, each of which fails until it is mended."""
    rng, found = random.Random(f"damage/{stream}"), []
    rows = np.arange(count) % len(whole.item)
    while len(rows):
        tasks = whole.at(rows)
        tasks = tasks.with_start(np.array([_broken(rng, one) for one in tasks.solution]))
        works = REPAIR.succeeds(rates(tasks, tasks.start) / tasks.par)
        found.append(tasks.at(~works))
        rows = rows[works]
    return joined(found)


def _broken(rng: random.Random, solution: np.ndarray) -> np.ndarray:
    broken, tiles = solution.copy(), np.flatnonzero((solution > 0) & (solution != SINK)).tolist()
    for tile in rng.sample(tiles, min(rng.randint(1, _MOST_FAULTS), len(tiles) - 1)):
        kind, facing = kind_of(int(solution.flat[tile])), facing_of(int(solution.flat[tile]))
        others = [way for way in Direction if way != facing]
        turned = piece(kind, across(facing) if kind == Machine.SPLITTER else rng.choice(others))
        broken.flat[tile] = 0 if kind in CRAFTERS or rng.random() < 0.5 else turned
    return broken
