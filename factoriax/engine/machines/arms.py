"""Arms move one item from the machine behind them to the one in front."""

from jax import Array

from factoriax.engine.constants import Machine
from factoriax.engine.machines.passes import has_work, in_four_passes, neighbour, send
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import Tiles


def run_arms(state: EnvState) -> EnvState:
    needed = has_work(state, state.stands(Machine.ARM, among=3), lambda tiles: tiles.outlet.filled)
    return state.replace(tiles=in_four_passes(needed, _move, state.tiles))


def _move(tiles: Tiles, towards: Array) -> Tiles:
    swings = tiles.holds(Machine.ARM) & tiles.faces(towards)
    lifted = send(tiles, tiles.outlet.at_most(1), towards).where(swings)
    offer = send(tiles, lifted, towards)
    gone = neighbour(tiles, tiles.accepts(offer), towards, distance=2)
    return tiles.without(gone).plus(tiles.receive(offer))
