"""The player's turn: decided on the one tile in front, and written back once."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import (
    FACING,
    MACHINES,
    NUM_ACTIONS,
    NUM_ITEMS,
    Action,
    Direction,
    ItemType,
    Machine,
    action_family,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles
from factoriax.game.engine.twin import handling
from factoriax.game.engine.twin.handling import Effect

# The actions that handle things, in families. Each member has one argument: the first given here
# and the others counting up from it.
_FAMILIES = (
    ("MINE", 0),
    ("PICKUP", 0),
    ("WITHDRAW", 0),
    ("ROTATE_", Direction.LEFT),
    ("PLACE_", Machine.MINER),
    ("CRAFT_", ItemType.IRON_PLATE),
    ("DEPOSIT_", ItemType.COAL),
)


def _families(params: EnvParams) -> list[tuple[str, int]]:
    """Those that can ever do something here. The others are not compiled."""
    return [
        (family, first)
        for family, first in _FAMILIES
        if params.open_actions[list(action_family(family))].any()
        and (family in ("MINE", "CRAFT_") or params.can_hold(*MACHINES))
    ]


def _effect(
    family: str, argument: Array, state: EnvState, front: Tiles, params: EnvParams
) -> Effect:
    match family:
        case "MINE":
            return handling.mine(front, state.held, params)
        case "PICKUP":
            return handling.pick_up(front, state.held)
        case "WITHDRAW":
            return handling.withdraw(front, state.held)
        case "ROTATE_":
            return handling.rotate(front, argument)
        case "PLACE_":
            facing = state.of_player(state.player_directions)
            below_limit = state.machine_counts.sum() < params.max_machines
            return handling.place(front, state.held, argument, facing, below_limit)
        case "CRAFT_":
            return handling.craft(front, state.held, params.recipes, argument)
        case _:
            return handling.deposit(front, state.held, argument, params)


def action_mask(state: EnvState, params: EnvParams, offer_done: bool) -> Array:
    """Return `bool[87]`: NOOP, the moves and turns, and each action that would do something."""
    front = state.tiles.at(*state.ahead())
    parts = {Action.NOOP: jnp.ones(Action.MINE, bool), Action.REPAIR: jnp.array([offer_done])}
    parts |= {m[0]: jnp.zeros(len(m), bool) for m in (action_family(f) for f, _ in _FAMILIES)}
    for family, first in _families(params):
        members = action_family(family)
        arguments = jnp.arange(first, first + len(members))
        possible = _effect(family, arguments, state, front, params).possible
        parts[members[0]] = jnp.broadcast_to(possible, len(members))
    return jnp.concatenate([parts[start] for start in sorted(parts)]) & params.open_actions


def act(state: EnvState, action: Array, params: EnvParams) -> EnvState:
    """Return the state after the selected player's action."""
    known = jnp.where((action >= 0) & (action < NUM_ACTIONS), action, 0)
    if params.blocked_actions:
        known = jnp.where(jnp.asarray(params.open_actions)[known], known, 0)

    turn = jnp.asarray(FACING)[known]
    facing = jnp.where(turn > 0, turn, state.of_player(state.player_directions))
    state = state.replace(
        player_directions=state.with_player(state.player_directions, facing), last_action=known
    )
    ahead = state.ahead()
    front = state.tiles.at(*ahead)
    moves = (known >= Action.UP) & (known <= Action.RIGHT)
    position = jnp.where(moves & front.is_walkable, ahead, state.position)

    new_front, changes = _handle(known, state, front, params)
    before, after = front.machine.astype(jnp.int32), new_front.machine.astype(jnp.int32)
    kinds, items = np.arange(len(Machine)), np.arange(NUM_ITEMS)
    gained = sum(jnp.where(items == item, count, 0) for item, count in changes)
    mined = jnp.where(items == front.ore_item, front.ore - new_front.ore, 0)
    return state.replace(
        tiles=state.tiles.put(ahead[0], ahead[1], new_front),
        machine_counts=state.machine_counts
        + jnp.where(kinds > 0, (kinds == after).astype(jnp.int32) - (kinds == before), 0),
        player_positions=state.with_player(state.player_positions, position),
        player_inventory=state.with_player(state.player_inventory, state.held + gained),
        items_mined=state.items_mined + mined,
        move_blocked=moves & ~front.is_walkable,
        placed=jnp.where(before == 0, after, 0),
        picked_up=jnp.where(after == 0, before, 0),
    )


def _handle(
    action: Array, state: EnvState, front: Tiles, params: EnvParams
) -> tuple[Tiles, list[handling.Change]]:
    """The tile in front and the inventory's changes, under whichever family the action is in."""
    result, changes = front, [(jnp.int32(0), jnp.int32(0))] * 5
    for family, first in _families(params):
        members = action_family(family)
        chosen = (action >= members[0]) & (action <= members[-1])
        argument = jnp.where(chosen, action - int(members[0]), 0) + int(first)
        effect = _effect(family, argument, state, front, params)
        size = len(effect.changes)
        result, changes[:size] = jax.tree.map(
            lambda new, old, happens=chosen & effect.possible: jnp.where(happens, new, old),
            (effect.front, list(effect.changes)),
            (result, changes[:size]),
        )
    return result, changes
