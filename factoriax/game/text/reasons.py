"""Why an action would do nothing."""

import jax
import numpy as np

from factoriax.common.checks import whole_number
from factoriax.common.compiling import quick_jit
from factoriax.game.engine.constants import (
    NUM_ACTIONS,
    STEP,
    Action,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.names import numbered, words
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import Tiles
from factoriax.game.text.description import legal_actions, listed, seen_by

_tile = quick_jit(Tiles.at)


def why_not(
    state: EnvState, action: int | str, params: EnvParams, player: int | None = None
) -> str | None:
    """Explain why an action would do nothing. It does not work under `jit`.

    Args:
        state: One state, not a batch.
        action: The action's number, or a name that `action_named` knows.
        params: The level's settings.
        player: The player who would act. None is the selected one.

    Returns:
        A sentence such as "There is no ore ahead.", or None if the action would work. A move that
        only turns the player counts as failing.

    Raises:
        InputError: If the state is a batch, or there is no such action or player.
    """
    number = np.asarray(numbered(action)).item()
    action = Action(whole_number(number, "An action", 0, NUM_ACTIONS - 1))
    state, arrays = seen_by(state, player)
    if not params.open_actions[action]:
        return "This level blocks that action."
    moves = action.name in Direction.__members__
    you = arrays["selected_player"]
    way = Direction[action.name] if moves else arrays["player_direction"][you]
    front = jax.device_get(_tile(state.tiles, *(arrays["player_position"][you] + STEP[way])))
    if moves:
        return None if front.is_walkable else f"You would only turn: {_obstacle(front)}"
    if legal_actions(state, params)[action]:
        return None
    return _cause(action, front, arrays["inventory"][you], params)


def _obstacle(front: Tiles) -> str:
    if front.machine:
        return f"the {words(Machine(int(front.machine)))} is in the way."
    return "there is water ahead." if front.block == BlockType.WATER else "the map ends there."


def _cause(action: Action, front: Tiles, held: np.ndarray, params: EnvParams) -> str:
    """Explain an action that the mask rules out. Each verb's last case is what is left."""
    verb, _, noun = action.name.partition("_")
    machine = words(Machine(int(front.machine)))
    match verb:
        case "REPAIR":
            return 'It only says "done", and this level does not ask for that.'
        case "MINE" if not (front.is_ore and front.ore):
            return "There is no ore ahead."
        case "MINE" if not params.player_mining_yield:
            return "Players cannot dig on this level."
        case "CRAFT":
            if (recipe := params.recipes.get(ItemType[noun])) is None:
                return f"This level has no recipe for {words(ItemType[noun])}."
            if lacking := listed((item, max(n - held[item], 0)) for item, n in recipe.inputs):
                return f"You lack {lacking}."
        case "PLACE" | "DEPOSIT" if not held[ItemType[noun]]:
            return f"You have no {words(ItemType[noun])}."
        case "PLACE" if front.machine or not front.is_land:
            return _obstacle(front).capitalize()
        case "PLACE":
            return f"This level allows at most {params.max_machines} machines on the map."
        case "PICKUP" | "WITHDRAW" | "ROTATE" | "DEPOSIT" if not front.machine:
            return "There is no machine ahead."
        case "DEPOSIT":
            return f"The {machine} takes no {words(ItemType[noun])} now: it has no slot with room."
        case "WITHDRAW" if not front.outlet.filled:
            return f"The {machine} has nothing to take out."
    return "You have no room to carry it."
