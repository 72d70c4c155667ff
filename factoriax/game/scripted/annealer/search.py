"""A factory grows by one line at a time, for as long as the engine finds that it delivers more."""

import ctypes
import functools
import random
from pathlib import Path
from typing import Any

import numpy as np

from factoriax.common.checks import whole_number
from factoriax.common.compiling import refuse_stale_fork
from factoriax.errors import InputError
from factoriax.game.engine.constants import Machine
from factoriax.game.engine.kernel.compiler import BuildError, library_of
from factoriax.game.factories.legality import check_task
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.factories.pieces import KINDS, counts
from factoriax.game.factories.scoring import TICKS, rate_of
from factoriax.game.factories.tasks import FactoryTask, resized
from factoriax.game.scripted.annealer.netlist import NET, NODE, Netlist

_EFFORT = 6000  # the sweeps of one attempt, times the map's side
_PATIENCE = 4  # failures in a row, after which it begins again
_DRAWS = 20  # of a line that the kit has the machines for


@functools.cache
def _place_and_route() -> Any:
    try:
        function = library_of(Path(__file__).with_name("annealer.c")).place_and_route
    except BuildError as error:
        raise InputError(f"The annealer needs a C compiler, in CC or as cc: {error}") from None
    ground, kit, nodes, nets = (
        np.ctypeslib.ndpointer(dtype, flags="C") for dtype in (np.uint8, np.int32, NODE, NET)
    )
    size, seed = ctypes.c_int, ctypes.c_uint64
    function.argtypes = size, ground, kit, size, nodes, size, nets, size, seed, ground
    function.restype = ctypes.c_bool
    return function


def _checked(task: FactoryTask) -> FactoryTask:
    """Return the task in the types that the C reads, or refuse it."""
    check_task(task)
    if int(task.side) not in TICKS:
        raise InputError(f"The task's side must be one of {sorted(TICKS)}, not {task.side}.")
    types: dict[str, Any] = dict.fromkeys(("ground", "start"), np.uint8)
    types |= dict.fromkeys(("kit", "item", "sink", "player"), np.int32)
    return task._replace(**{name: np.asarray(getattr(task, name), t) for name, t in types.items()})


def anneal(level: str, task: FactoryTask, attempts: int = 24, seed: int = 0) -> np.ndarray:
    """Design a factory by simulated annealing, adding lines for as long as it delivers more.

    Each attempt adds one line, and then moves all the machines and reroutes their belts until
    nothing overlaps. The engine scores the result. After four failures in a row it begins again.

    Args:
        level: A name in `FACTORY_LEVELS`.
        task: One of its tasks. Its solution is not read.
        attempts: The most lines that it tries, each of which runs the engine at most once. Where
            the score has a ceiling, it stops on reaching par.
        seed: Seeds the search. The same arguments always give the same blueprint.

    Returns:
        `uint8[H, W]`, the best blueprint, which is laid from nothing even where machines stand. It
        is the bare sink if nothing delivered.

    Raises:
        InputError: If the level is unknown, the task is malformed, `attempts` is not from 1 to a
            million, or there is no C compiler.
    """
    refuse_stale_fork()
    is_capped, task = FACTORY_LEVELS[level].capped, _checked(task)
    rng, side, item = random.Random(seed), int(task.side), int(task.item)
    cropped = task._replace(solution=task.start, order=task.start).resized(side)
    kit = np.ones(len(Machine), np.int32)
    kit[list(KINDS)] = task.kit + counts(task.start)
    ground, bare = (
        np.ascontiguousarray(cropped.ground),
        Netlist.bare(task.sink[1] * side + task.sink[0]),
    )
    best, most, failures = cropped.bare(), 0.0, _PATIENCE
    for _ in range(whole_number(attempts, "attempts", 1, 10**6)):
        if failures >= _PATIENCE:
            netlist, rate, failures = bare, 0.0, 0
            sharing, thrift = rng.random(), rng.uniform(0.7, 1)
        chances = (sharing + (1 - sharing) * n / _DRAWS for n in range(_DRAWS))
        drawn = (netlist.with_line(item, rng, chance, thrift) for chance in chances)
        longer, pieces = next((n for n in drawn if (n.machines() <= kit).all()), None), 0 * ground
        failures += 1
        if longer is None:
            continue
        parts = len(longer.nodes), longer.nodes, len(longer.nets), longer.nets
        if _place_and_route()(
            side, ground, kit, *parts, _EFFORT // side, rng.getrandbits(64), pieces
        ):
            if (found := float(rate_of(cropped._replace(start=pieces), side))) > rate:
                netlist, rate, failures = longer, found, 0
            if found > most:
                best, most = pieces, found
            if is_capped and most >= task.par:
                break
    return np.asarray(resized(best, len(task.ground)))
