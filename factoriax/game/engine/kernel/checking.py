"""Holding a card's kernel equal to the CPU's, on busy factories and called as training calls it.

Each case is a dict of arrays by the kernel's names, for some members with some episodes each.
"""

import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from factoriax.common.compiling import REPEATABLE
from factoriax.game.engine import constants as c
from factoriax.game.engine.books import BOOKS
from factoriax.game.engine.kernel import tables
from factoriax.game.engine.kernel.calls import call_on
from factoriax.game.engine.kernel.signatures import ENTRIES, OWN_FRACTIONS, Statics, scalars_in
from factoriax.game.engine.slots import COUNT_BITS

_MEMBERS, _EPISODES, _TURNS = 2, 19, 6
_RULES = BOOKS["rocket"]
_HANDLING = c.Action.MINE, c.Action.PICKUP, c.Action.WITHDRAW, c.Action.DEPOSIT_COAL
_KINDS, _ITEMS, _MOST = 40, 12, 99
_TICKS = Statics(warm_up=9, window=20, rounds=5, steps=6)
_DECODED = _TICKS._replace(items=_ITEMS, extras=2, front_bits=20, kinds=_KINDS, most=_MOST)
_SHAPES = (
    # All of this one fits a warp's quick memory, and each episode has a warp of its own.
    _DECODED._replace(height=5, width=6, grid_height=5, grid_width=6, digits=10, ways=1),
    # This one does not fit, and a few warps take the episodes in turn.
    _DECODED._replace(
        height=23, width=37, workers=5, x_ray=1, centred=1, radius=7, products=1, cropped=1
    )._replace(grid_height=5, grid_width=5),
)


class Case(NamedTuple):
    """An array that is read has as many leading axes as its depth: none, members, or episodes."""

    name: str
    statics: Statics
    updated: list[np.ndarray]
    read: list[np.ndarray]
    depths: list[int]
    made: Sequence[tuple[tuple[int, ...], np.dtype]]


def _legend(rng: np.random.Generator) -> np.ndarray:
    legend = np.zeros((), tables.LEGEND)
    for name in tables.LEGEND.names or ():
        most = 2**20 if name.endswith(("_bits", "_bit", "machines")) else min(_KINDS, c.NUM_ITEMS)
        legend[name] = rng.integers(1, most, legend[name].shape)
    legend["item_bits"], legend["machines"] = 6, 2**16 - 1
    legend["ramp_slopes"] = 1 / legend["ramp_slopes"]
    return tables.as_words(legend)


def _busy(rng: np.random.Generator, statics: Statics) -> dict[str, np.ndarray]:
    """Return every array that any entry point takes. Maps range from sparse to full."""
    batch, size = (_MEMBERS, _EPISODES), statics.height * statics.width

    def drawn(choices: Any, *shape: int) -> np.ndarray:
        return rng.choice(choices, (*batch, *shape))

    def somewhere(share: Any, choices: Any) -> np.ndarray:
        return drawn(choices, size) * (rng.random((*batch, size)) < share)

    machine = somewhere(drawn([0.05, 0.4, 0.9], 1), [*c.MACHINES, *[1, 3, 3, 4, 5, 7] * 2])
    way, block = drawn(range(1, 5), size) * (machine > 0), drawn([2] * 7 + [3, 4, 4, 6], size)
    place = np.stack([drawn(statics.width), drawn(statics.height)], axis=-1)
    at_place = np.arange(size) == (place @ [1, statics.width])[..., None]
    pieces = np.where(
        np.roll(at_place, -1, -1), c.Machine.MINER | c.Direction.RIGHT << 4, machine | way << 4
    )
    items = [c.ItemType.COAL, c.ItemType.IRON_ORE] * 2 + [c.SCIENCE_PACKS[0]]
    loads = [item << COUNT_BITS | count for item in items for count in (1, 2, 3)]
    return {
        "label": block | machine << 4 | way << 8,
        "ore": drawn([1, 2, 7, 300], size),
        "countdown": somewhere(0.3, [1, 2]),
        **{name: somewhere(0.6 * (machine > 0), loads) for name in ("buffer", "in0", "in1")},
        "out": somewhere(0.2 * (machine > 0), loads),
        "position": place,
        "sink": place,
        "facing": drawn(range(1, 5)),
        "held": drawn([0, 1, 6, 60], c.NUM_ITEMS),
        "machine_counts": drawn(3, len(c.Machine)),
        "items_mined": drawn(9, c.NUM_ITEMS),
        "dug_by_miners": drawn(9),
        "science_consumed": drawn(9, len(c.SCIENCE_PACKS)),
        "action": drawn(
            [*range(0, c.NUM_ACTIONS, 5), *range(c.Action.MINE, c.Action.PLACE_ARM), *_HANDLING * 4]
        ),
        "timestep": drawn(2000),
        "reciprocals": rng.random((*batch, OWN_FRACTIONS)),
        "extras": rng.random((*batch, statics.extras)),
        "targets": somewhere(2 / size, [1]),
        "due": drawn([0, 1, 1, 1]),
        "ground": np.full_like(block, c.BlockType.IRON),
        "pieces": np.where(
            at_place, c.Machine.PALLET, pieces
        ),  # the sink, with a miner at its side
        "item": np.full(batch, c.ItemType.IRON_ORE),
        "kinds": machine,
        "feeders": drawn(range(0, 32, 2), size),
        "near": somewhere(0.05, [100]),
        "costs": drawn([1, 1, 4, 100], 2 * size),
        "settings": np.array([[30, 0, 0, 1, 3], [12, 1, 1, 5, 2]]),
        "book": tables.book_table(_RULES),
        "legend": _legend(rng),
        "logarithms": rng.random(_MOST + 1),
    }


def _made_lengths(statics: Statics) -> dict[str, int]:
    size, grid = statics.height * statics.width, statics.grid_height * statics.grid_width
    return {
        "science_consumed_step": len(c.SCIENCE_PACKS),
        "produced": c.NUM_ITEMS,
        "mask": c.NUM_ACTIONS,
        "scalars": scalars_in(statics),
        "surface": grid,
        "inside": grid if statics.x_ray else 1,
        "offsets": 2 * statics.kinds,
        **dict.fromkeys(("gives", "feeders"), size),
        **dict.fromkeys(("carries", "lacks"), 2 * size),
    }


def cases() -> Iterator[Case]:
    """Yield each entry point's, on each shape of map. They are the same every time."""
    rng, shared = np.random.default_rng(0), {"book": 0, "legend": 0, "logarithms": 0, "settings": 1}
    for statics in _SHAPES:
        arrays, lengths = _busy(rng, statics), _made_lengths(statics)
        for name, entry in ENTRIES.items():
            updated, read = (
                [
                    arrays[key].astype("i" if row.dtype.names else row.dtype)
                    for key, row in rows.items()
                ]
                for rows in (entry.updated, entry.read)
            )
            depths = [shared.get(key, 2) for key in entry.read]
            if name == "take_rows":  # of a bank for each member: in words, short, and in odd bytes
                updated = [arrays[key].astype("i") for key in ("label", "position")]
                updated.append(arrays["kinds"].astype("B"))
                index = rng.integers(-_EPISODES, _EPISODES, (_MEMBERS, _EPISODES), np.int32)
                read, depths = [index, *(own[::-1].copy() for own in updated)], [2, 1, 1, 1]
            made = [((lengths.get(key, 1),), row.dtype) for key, row in entry.made.items()]
            yield Case(name, statics, updated, read, depths, made)


def _in_a_loop(case: Case, updated: Any, read: Any) -> Any:
    """Return the results of each turn, for members that each have a loop over their episodes."""

    def over(axis: int, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.vmap(function, (0, [0 if depth > axis else None for depth in case.depths]))

    one = functools.partial(call_on, case.name, case.statics, made=case.made)

    def member(updated: Any, read: Any) -> Any:
        def turn(updated: Any, _: None) -> Any:
            results = over(1, lambda own, given: one(own, given))(updated, read)
            return results[: len(updated)], results

        return jax.lax.scan(turn, updated, length=_TURNS)[1]

    return over(0, member)(updated, read)


def by_the_cpu(case: Case, library: ctypes.CDLL) -> list[np.ndarray]:
    """Return the same, from the CPU's kernel on one episode at a time."""
    statics = case.statics._replace(
        entry=list(ENTRIES).index(case.name), in_place=len(case.updated)
    )
    numbers = np.array(statics, np.int32)
    room = np.zeros(ENTRIES[case.name].bytes_needed(statics) // 8 + 1, np.uint64)
    results = [array.copy() for array in case.updated]
    results += [np.zeros((_MEMBERS, _EPISODES, *shape), dtype) for shape, dtype in case.made]
    turns = []
    for _ in range(_TURNS):
        for episode in np.ndindex(_MEMBERS, _EPISODES):
            rows = [array[(*episode, ...)] for array in results]
            rows += [a[(*episode[:n], ...)] for a, n in zip(case.read, case.depths, strict=True)]
            starts = np.array([row.ctypes.data for row in rows], np.uintp)
            sizes = np.array([row.nbytes for row in rows], np.uint64)
            given = (
                len(rows),
                starts.ctypes,
                sizes.ctypes,
                room.ctypes,
                ctypes.c_uint64(room.nbytes),
            )
            library.factoriax_episode(numbers.ctypes, *given)
        turns.append([array.copy() for array in results])
    return [np.stack(each, axis=1) for each in zip(*turns, strict=True)]


def _in_a_graph(function: Any) -> Any:
    """Training's launches are recorded in CUDA graphs, which XLA makes only of longer runs."""
    return jax.jit(function, compiler_options=REPEATABLE | {"xla_gpu_graph_min_graph_size": 1})


def differing_entries(device: Any, library: ctypes.CDLL, jit: Any = _in_a_graph) -> list[str]:
    """Return the entry points whose results on the device are not those of the CPU's library."""
    every, mesh, whole = list(cases()), Mesh(np.array([device]), ("card",)), PartitionSpec()

    def all_of(given: Any) -> Any:
        return [_in_a_loop(case, *own) for case, own in zip(every, given, strict=True)]

    program = jax.shard_map(all_of, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)
    given = [(case.updated, case.read) for case in every]
    found = jax.device_get(jit(program)(jax.device_put(given, NamedSharding(mesh, whole))))
    return sorted(
        {
            case.name
            for case, results in zip(every, found, strict=True)
            if not all(map(np.array_equal, results, by_the_cpu(case, library)))
        }
    )
