"""Plans for the cooperative levels. Every player follows the same one, from where it stands."""

import jax.numpy as jnp

from factoriax.game.engine.constants import Action, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.teams import (
    COAL,
    COPPER,
    IRON,
    PACKS,
    fed_to_assembler,
    on_furnace_bank,
    own_seam,
    relay_target,
)
from factoriax.game.scripted.plans import Rule
from factoriax.game.scripted.skills import depositing, in_front


def mining(state: EnvState, params: EnvParams) -> list[Rule]:
    return [Rule(state.tiles.is_ore.any(), Action.MINE, own_seam(state))]


def relay(state: EnvState, params: EnvParams) -> list[Rule]:
    front, targets = in_front(state), relay_target(state)
    takes = state.of_player(on_furnace_bank(state)) & front.holds(Machine.PALLET)
    action = jnp.select(
        [front.is_ore, takes & front.outlet.filled, ~takes & (state.held[COAL] > 0)],
        [int(Action.MINE), int(Action.WITHDRAW), depositing(COAL)],
    )
    return [Rule(True, action, targets)]


def assembly(state: EnvState, params: EnvParams) -> list[Rule]:
    ore = jnp.where(state.held[IRON] > 0, int(IRON), int(COPPER))
    taking = jnp.where(in_front(state).outlet.filled, int(Action.WITHDRAW), int(Action.NOOP))
    action = jnp.where(fed_to_assembler(state) < 2 * PACKS, depositing(ore), taking)
    return [Rule(True, action, state.tiles.holds(Machine.ASSEMBLER))]
