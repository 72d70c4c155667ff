"""The score, in the plain-Python rules."""

import numpy as np

from factoriax.engine import Machine
from factoriax.game.factories.scoring import TICKS
from factoriax.game.factories.tasks import RULES
from tests.engine import plain_rules


def plain_score(task, blueprint, item=None, in_sink=0):
    """Not capped. `in_sink` is how many of the item the sink holds when the agent stops."""
    side, item = int(task.side), task.item if item is None else item
    ground, pieces = task.ground[:side, :side], blueprint[:side, :side]
    names = [f"{slot}_{part}" for slot in plain_rules.SLOTS for part in ("item", "count")]
    arrays = dict.fromkeys([*names, "countdown"], np.zeros_like(ground)) | {
        "block": ground,
        "ore": 30_000 * (ground > 3),
        "machine": pieces & 15,
        "direction": pieces >> 4,
        "selected_player": 0,
        "inventory": np.zeros((1, 34), int),
        "items_mined": np.zeros(34, int),
    }
    world = plain_rules.World(arrays, RULES)
    world.tiles = {at: tile for at, tile in world.tiles.items() if tile.machine}
    sink, arrivals = world.tiles[tuple(task.sink)], []
    assert sink.machine == Machine.PALLET
    sink.buffer.add(item, in_sink)
    for _ in range(sum(TICKS[side])):
        for phase in (world.run_miners, world.run_crafters, world.run_belts, world.run_arms):
            phase()
        arrivals.append(sink.buffer.count * (sink.buffer.item == item))
        sink.buffer.add(item, -arrivals[-1])
    return np.mean(arrivals[TICKS[side][0] :]) / task.par
