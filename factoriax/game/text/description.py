"""A state as text."""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

from factoriax.common.checks import whole_number
from factoriax.common.compiling import quick_jit
from factoriax.errors import InputError
from factoriax.game.engine.constants import (
    CRAFTERS,
    ORE_OF_BLOCK,
    Action,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.names import ARROWS, words
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rules import action_mask
from factoriax.game.engine.snapshots import to_arrays
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import SLOT_NAMES
from factoriax.game.factories.words.text import LETTERS

Arrays = Mapping[str, Any]

_MACHINE_LETTERS = dict(zip(tuple(Machine)[1:], "MP=AHRFLSX", strict=True))
_arrays, _mask = quick_jit(to_arrays), quick_jit(action_mask, static_argnums=2)


def seen_by(state: EnvState, player: int | None) -> tuple[EnvState, Arrays]:
    """Return the state with this player selected, and its arrays."""
    if state.tiles.label.ndim != 1:
        raise InputError("This takes one state, not a batch of them.")
    if player is not None:
        player = whole_number(player, "The player", 0, len(state.player_positions) - 1)
        state = state.replace(selected_player=np.int32(player))
    return state, jax.device_get(_arrays(state))


def legal_actions(state: EnvState, params: EnvParams) -> np.ndarray:
    return np.asarray(_mask(state, params, params._briefing.offers_done))


def listed(counts: Iterable[tuple[int, int]]) -> str:
    return ", ".join(f"{count} x {words(ItemType(item))}" for item, count in counts if count)


def describe(state: EnvState, params: EnvParams, player: int | None = None) -> str:
    """Put a state into words, as a prompt for a language model or for debugging.

    It shows the whole map, whatever the agent's observation would. It does not work under `jit`.

    Args:
        state: One state, not a batch.
        params: The level's settings, which also carry the sentence that states its goal.
        player: The player to address as "You". None is the selected one.

    Returns:
        The step, the goal, the map, the machines, the players, the recipes and that player's legal
        actions, as paragraphs of text.

    Raises:
        InputError: If the state is a batch, or has no such player.
    """
    state, arrays = seen_by(state, player)
    legal = np.flatnonzero(legal_actions(state, params)).tolist()
    recipes = [
        f"{listed([(r.output, r.count)])} from {listed(r.inputs)}: {r.ticks} ticks in the "
        f"{words(r.machine)}" + ", or by hand" * params.crafts_by_hand(r.output)
        for r in params.recipes
    ]
    sections = {
        "Goal": _goal(arrays, params),
        "Map. A tile is (x, y), and y grows downwards": _map(arrays),
        "Machines": [_machine(arrays, x, y) for y, x in np.argwhere(arrays["machine"])],
        "Players": [_player(state, arrays, n) for n in range(len(arrays["inventory"]))],
        "Recipes": recipes,
        "Legal actions": [", ".join(Action(action).name.lower() for action in legal)],
    }
    step = f"Step {arrays['timestep']} of {params.max_timesteps}."
    parts = ("\n".join([f"{title}:", *lines]) for title, lines in sections.items() if lines)
    return "\n\n".join([step, *parts])


def _goal(arrays: Arrays, params: EnvParams) -> list[str]:
    targets = ", then the ".join(words(Machine(kind)) for kind in arrays["mission"] if kind)
    lines = [
        params._briefing.goal,
        targets and f"The target is the {targets}.",
        'The action repair says "done".' * params._briefing.offers_done,
        "It has been reached." * bool(arrays["goal_reached"]),
    ]
    return list(filter(None, lines))


def _map(arrays: Arrays) -> list[str]:
    """Two characters a tile: its ground, and what stands on it."""
    block, kinds, legend = arrays["block"], arrays["machine"], {}
    cells = np.full(block.shape, "", object)
    for (y, x), kind in np.ndenumerate(kinds):
        ground = BlockType(block[y, x])
        letter, on_top = LETTERS.get(ground, "#"), _MACHINE_LETTERS.get(kind, " ")
        legend[letter] = ground.name.lower()
        if kind == Machine.CONVEYOR_BELT:
            on_top = ARROWS.get(arrays["direction"][y, x], on_top)
        if kind:
            legend[on_top] = words(Machine(kind))
        cells[y, x] = letter + on_top
    for x, y in arrays["player_position"]:
        cells[y, x], legend["@"] = cells[y, x][0] + "@", "a player"
    header = "   " + "".join(f" {x:<3}" for x in range(block.shape[1]))
    rows = [f"{y:>3} " + "  ".join(row) for y, row in enumerate(cells)]
    key = ", ".join(f"{symbol} {name}" for symbol, name in legend.items())
    return [*map(str.rstrip, (header, *rows)), f"Ground, then what stands on it: {key}"]


def _machine(arrays: Arrays, x: int, y: int) -> str:
    kind, facing = Machine(arrays["machine"][y, x]), arrays["direction"][y, x]
    facts = [f"facing {Direction(facing).name.lower()}"] if facing and kind not in CRAFTERS else []
    for slot in SLOT_NAMES:
        if held := listed([(arrays[f"{slot}_item"][y, x], arrays[f"{slot}_count"][y, x])]):
            facts.append(f"{held} in {slot}")
    if left := arrays["countdown"][y, x]:
        facts.append(f"{words(ItemType(arrays['out_item'][y, x]))} ready in {left} ticks")
    return f"{words(kind)} at ({x}, {y}): {', '.join(facts) or 'empty'}"


def _player(state: EnvState, arrays: Arrays, number: int) -> str:
    name = "You" if number == arrays["selected_player"] else "Another"
    name += f" (player {number})" * (len(arrays["inventory"]) > 1)
    (x, y), facing = arrays["player_position"][number], arrays["player_direction"][number]
    held = listed(enumerate(arrays["inventory"][number])) or "nothing"
    way = Direction(facing).name.lower() if facing else "nowhere"
    return (
        f"{name}: at ({x}, {y}), facing {way}, with {held}. Ahead: {_ahead(state, arrays, number)}."
    )


def _ahead(state: EnvState, arrays: Arrays, player: int) -> str:
    x, y = np.asarray(state.ahead(player))
    if not state.tiles.contains(x, y):
        return "the edge of the map"
    block, kind = BlockType(arrays["block"][y, x]), Machine(arrays["machine"][y, x])
    ground = listed([(ORE_OF_BLOCK[block], arrays["ore"][y, x])]) if block in ORE_OF_BLOCK else ""
    return f"the {words(kind)}, on " * bool(kind) + (ground or block.name.lower())
