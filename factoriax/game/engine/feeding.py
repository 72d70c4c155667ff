"""Who feeds whom: the sides on which each machine gives and takes, and whose items it can use.

The rules move items, and know nothing of this module. It states their outcome for all that reasons
about a factory without running it: a blueprint's links, the faults of a map, and the annealer's
router. The C has these tables from `kernel/header.py`, and a test holds them equal to the tick.

A *way* is the direction in which an item travels, from a giver to the taker beside it.
"""

from collections.abc import Callable
from typing import Protocol

from factoriax.game.engine.constants import (
    CRAFTERS,
    CROSSING_LANES,
    SPLITTER_SIDES,
    TRANSPORT,
    WAYS,
    Direction,
    Machine,
    bit_mask,
)

_BELT, _ARM, _MINER = Machine.CONVEYOR_BELT, Machine.ARM, Machine.MINER
_GIVERS = (_MINER, _ARM, *TRANSPORT)

# By the taker's kind: the kinds whose items it uses or passes on. A miner or a rocket has none.
FED_BY: dict[Machine, tuple[Machine, ...]] = {
    _BELT: _GIVERS,
    Machine.SPLITTER: _GIVERS,
    Machine.PALLET: _GIVERS,
    Machine.CROSSING: TRANSPORT,
    **dict.fromkeys(CRAFTERS, (_BELT, _ARM)),
    Machine.SCIENCE_LAB: (_ARM,),
    _ARM: (_MINER, _BELT, Machine.SPLITTER, Machine.PALLET, *CRAFTERS),
}
# By the taker's kind: the kinds that can push an item into its buffer where it does not feed it.
STRAYS_FROM: dict[Machine, tuple[Machine, ...]] = {
    _MINER: _GIVERS,
    _ARM: _GIVERS,
    Machine.CROSSING: (_MINER, _ARM),
    **dict.fromkeys(CRAFTERS, (_MINER,)),
    Machine.SCIENCE_LAB: (_MINER, *TRANSPORT),
}
# The kinds that are fed only in the ways in which they give. Others are fed from any side.
ONE_WAY = (_ARM, Machine.CROSSING)
# The kinds that lift items out of their giver, whichever way that faces.
LIFTERS = (_ARM,)


class Placed(Protocol):
    """A machine as it stands. A facing of 0 is none."""

    @property
    def kind(self) -> Machine: ...
    @property
    def facing(self) -> int: ...


def outlets(kind: Machine, facing: int) -> tuple[Direction, ...]:
    """Return the ways in which a machine gives items by itself."""
    if kind not in _GIVERS or facing not in WAYS:
        return ()
    two_ways = {Machine.SPLITTER: SPLITTER_SIDES, Machine.CROSSING: CROSSING_LANES}
    way = Direction(facing)
    return tuple(sorted(two_ways[kind][way])) if kind in two_ways else (way,)


def inlets(kind: Machine, facing: int) -> tuple[Direction, ...]:
    """Return the ways in which an item can travel to feed a machine."""
    if kind in ONE_WAY:
        return outlets(kind, facing)
    return WAYS if kind in FED_BY else ()


def lifts(taker: Placed, way: int) -> bool:
    """Return whether a machine takes items out of its neighbour, even those that strayed there."""
    return taker.kind in LIFTERS and way in inlets(taker.kind, taker.facing)


def feeds(giver: Placed, taker: Placed, way: int) -> bool:
    """Return whether a machine's items reach the one that lies this way, which can use them."""
    takes = way in inlets(taker.kind, taker.facing) and giver.kind in FED_BY[taker.kind]
    return takes and (taker.kind in LIFTERS or way in outlets(giver.kind, giver.facing))


def strays(giver: Placed, taker: Placed, way: int) -> bool:
    """Return whether a machine pushes items into the buffer of one that it does not feed."""
    pushes = way in outlets(giver.kind, giver.facing)
    return pushes and giver.kind in STRAYS_FROM.get(taker.kind, ()) and not feeds(giver, taker, way)


def _by_piece(ways_of: Callable[[Machine, int], tuple[Direction, ...]]) -> dict[int, int]:
    pieces = ((kind, facing) for kind in Machine for facing in (0, *WAYS))
    table = {kind | facing << 4: bit_mask(ways_of(kind, facing)) for kind, facing in pieces}
    return {piece: ways for piece, ways in table.items() if ways}


# The same as bit masks, for JAX and C. A *piece* is `kind | facing << 4`, and one left out has 0.
OUTLET_BITS, INLET_BITS = _by_piece(outlets), _by_piece(inlets)
FED_BY_BITS = {kind: bit_mask(givers) for kind, givers in FED_BY.items()}
