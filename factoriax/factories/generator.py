"""Tasks by construction: lay a factory, run it for its par, and take its machines away."""

import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from factoriax.engine.constants import CRAFTERS, ORES, Direction, Machine
from factoriax.factories.grid import grid_of
from factoriax.factories.levels import FactoryLevel
from factoriax.factories.pieces import KINDS, SINK, counts, facing_of, kind_of, piece, recipe_for
from factoriax.factories.placing import Placer
from factoriax.factories.routing import Board, across
from factoriax.factories.scoring import rates, succeeds
from factoriax.factories.tasks import FactoryTask, joined, stacked
from factoriax.factories.terrain import draw_terrain

_TRIES = 3  # at laying a line on one map
_SLACK = 1
_BATCH = 64
_CROSSINGS = 6
_BELT_RATE = 1.5
_LARGE_KIT = np.array([24, 120, 20, 6, 8, 12, 0], np.int32)
_MOST_FAULTS = 4


def draw_tasks(level: FactoryLevel, count: int, stream: str) -> FactoryTask:
    """So many tasks. Each stream is a different endless series, and always the same one."""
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
        solution, order = board.planes()
        if (used := counts(solution))[KINDS.index(Machine.MINER)] > level.most_miners:
            continue
        rate = _BELT_RATE if item in ORES else level.lines / (recipe_for(item).ticks + 1)
        yield FactoryTask(
            ground=terrain.ground,
            start=np.where(solution == SINK, solution, 0),
            kit=_kit(rng, level, used),
            item=np.int32(item),
            par=np.float32(rate),
            side=np.int32(level.side),
            sink=np.array(grid.position(terrain.sink), np.int32),
            player=np.array(grid.position(grid.any_of(rng, terrain.mainland & board.free)), "i4"),
            solution=solution,
            order=order,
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
    if not level.capped:
        return _LARGE_KIT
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
        works = succeeds(rates(tasks, tasks.start) / tasks.par)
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
