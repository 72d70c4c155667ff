"""A factory as a graph: crafters and splitters, and the nets of belts between them."""

import dataclasses
import functools
import math
import random

import numpy as np

from factoriax.game.engine.constants import ORE_OF_BLOCK, ORES, Machine
from factoriax.game.factories.pieces import recipe_for

# The records of `board.h`.
NODE = np.dtype([(name, np.int32) for name in ("kind", "tile", "vertical")])
_ENDS = [(name, np.int32) for name in ("source", "outlet", "target", "block", "length")]
NET = np.dtype([*_ENDS, ("steps", [("tile", np.int16), ("way_and_use", np.int16)], 127)])
_ORE, _SINK, _UNROUTED = -1, 0, -1

_BLOCK_OF_ORE = {int(ore): int(block) for block, ore in ORE_OF_BLOCK.items()}


@functools.cache
def _line_rate(item: int) -> float:
    """The items a tick of one source, with one source for each of its inputs."""
    if item in ORES:
        return 1.0
    recipe = recipe_for(item)
    return min(1 / (recipe.ticks + 1), *(_line_rate(part) / n for part, n in recipe.inputs))


@dataclasses.dataclass
class Netlist:
    nodes: np.ndarray
    nets: np.ndarray
    flows: list[tuple[int, float, float]]  # each net's item, its rate, and what its target needs

    @classmethod
    def bare(cls, sink: int) -> "Netlist":
        return cls(np.array([(Machine.PALLET, sink, 0)], NODE), np.zeros(0, NET), [])

    def machines(self) -> np.ndarray:
        """By machine, how many it takes wherever it is laid."""
        kinds = self.nodes["kind"]
        counts = np.bincount(kinds, minlength=len(Machine))
        counts[Machine.MINER] = (self.nets["source"] == _ORE).sum()
        counts[Machine.ARM] = counts[Machine.FURNACE] + counts[Machine.ASSEMBLER]
        return counts

    def with_line(self, item: int, rng: random.Random, sharing: float, thrift: float) -> "Netlist":
        """A copy with one more source of the item. With the chance `sharing`, an input is split off
        a net whose half gives both sides the share `thrift` of what they need.
        """
        longer = Netlist(self.nodes.copy(), self.nets.copy(), [*self.flows])

        def supply(item: int, target: int, need: float) -> None:
            spare = [
                index
                for index, (own, rate, needed) in enumerate(longer.flows)
                if own == item and rate / 2 >= thrift * max(need, needed)
            ]
            if spare and rng.random() < sharing:
                longer._split(rng.choice(spare), target, need)
            elif item in ORES:
                longer._join(_ORE, 0, target, (item, _line_rate(item), need))
            else:
                recipe = recipe_for(item)
                node = longer._place(recipe.machine, longer.nodes["tile"][target])
                longer._join(node, 0, target, (item, _line_rate(item), need))
                for part, count in recipe.inputs:
                    supply(part, node, count * _line_rate(item))

        supply(item, _SINK, math.inf)
        return longer

    def _place(self, kind: int, tile: int) -> int:
        self.nodes = np.append(self.nodes, np.array([(kind, tile, 0)], NODE))
        return len(self.nodes) - 1

    def _join(self, source: int, outlet: int, target: int, flow: tuple[int, float, float]) -> None:
        ends = source, outlet, target, _BLOCK_OF_ORE.get(flow[0], 0), _UNROUTED
        net = np.array([(*ends, (0, 0))], NET)
        self.nets, self.flows = np.append(self.nets, net), [*self.flows, flow]

    def _split(self, index: int, target: int, need: float) -> None:
        (item, rate, needed), net = self.flows[index], self.nets[index]
        first, length = int(net["target"]), int(net["length"])
        middle = net["steps"]["tile"][length // 2] if length > 0 else self.nodes["tile"][first]
        net["target"], net["length"] = self._place(Machine.SPLITTER, middle), _UNROUTED
        self.flows[index] = item, rate, math.inf
        self._join(len(self.nodes) - 1, 0, first, (item, rate / 2, needed))
        self._join(len(self.nodes) - 1, 1, target, (item, rate / 2, need))
