"""Plans for the mission levels."""

from collections.abc import Iterator

from factoriax.game.engine.constants import Action, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rewards.missions import around_target, target_tiles
from factoriax.game.engine.state import EnvState
from factoriax.game.scripted import ground, skills
from factoriax.game.scripted.plans import Rule


def go_to_machine(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield Rule(True, Action.REPAIR, target_tiles(state))


def fetch_machine(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield skills.pick_up(target_tiles(state))


def put_near(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield skills.place(state, Machine.MINER, around_target(state) & ground.bare(state.tiles))


def ordered_pickup(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    yield skills.pick_up(target_tiles(state, 0))
    yield skills.pick_up(target_tiles(state, 1))


def memory_corridor(state: EnvState, params: EnvParams) -> Iterator[Rule]:
    """Needs no memory, because it reads the cue from the whole map."""
    blocks = state.map
    yield Rule(state.position[0] < state.tiles.width - 1, Action.RIGHT)
    yield Rule(blocks[0, -1] == blocks[1, 0], Action.UP)
    yield Rule(True, Action.DOWN)
