"""Arms move one item from the machine behind them to the one in front."""

from factoriax.game.engine.constants import WAYS, Machine, opposite
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.twin.passes import facing, neighbour


def run_arms(state: EnvState, params: EnvParams) -> EnvState:
    tiles = state.tiles
    for way in WAYS:
        lifted = neighbour(tiles, tiles.outlet.at_most(1), opposite(way))
        offer = neighbour(tiles, lifted.where(facing(tiles, Machine.ARM, way)), opposite(way))
        stored, first, second = loads = tiles.receive(offer, params.one_slot_per_item)
        gone = neighbour(tiles, stored.either(first).either(second), way, distance=2)
        tiles = tiles.without(gone).plus(loads)
    return state.replace(tiles=tiles)
