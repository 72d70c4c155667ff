"""What happened in recorded episodes."""

from collections import Counter
from collections.abc import Iterable

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import CRAFTERS, NUM_ITEMS, Action, ItemType
from factoriax.game.engine.state import EnvState
from factoriax.game.recordings.recording import Recording


def unlock_times(recordings: Iterable[Recording]) -> dict[str, list[int | None]]:
    """By achievement id, the step at which each episode that tracks it unlocked it, or None."""
    times: dict[str, list[int | None]] = {}
    for recording in recordings:
        for id_, step in recording.unlock_steps.items():
            times.setdefault(id_, []).append(step)
    return times


def action_mix(recording: Recording) -> dict[str, float]:
    """The share of the steps on which each action was chosen, the commonest first."""
    actions = recording.actions.ravel().tolist()
    counts = Counter(actions).most_common()
    return {Action(action).name.lower(): count / len(actions) for action, count in counts}


def _of_actors(recording: Recording, values: np.ndarray) -> np.ndarray:
    """`[steps, players, ...]`, for the players whose actions were recorded."""
    alone = recording.actions.ndim == 1
    return values[:, [int(recording.start.selected_player)]] if alone else values


def visits(recording: Recording) -> np.ndarray:
    """`int[H, W]`: at how many of the `T + 1` steps a player who acts stood on each tile."""
    start = recording.start
    later = recording.measure(lambda _, state: state.player_positions)
    x, y = _of_actors(recording, np.vstack([start.player_positions[None], later])).T
    counts = np.zeros((start.tiles.height, start.tiles.width), int)
    np.add.at(counts, (y, x), 1)
    return counts


def production(recording: Recording) -> dict[str, np.ndarray]:
    """For each item that was mined or made, by hand or by machine: its total at each step."""
    batch = recording.params.recipes.table.count

    def produced(prev: EnvState, new: EnvState) -> tuple[Array, Array]:
        # A machine that is picked up on its last tick loses its product.
        finished = (prev.tiles.countdown == 1) & new.tiles.holds(*CRAFTERS)
        by_machine = jnp.bincount(jnp.where(finished, prev.ent_asm_out_type, 0), length=NUM_ITEMS)
        gains = new.player_inventory > prev.player_inventory
        return new.items_mined - prev.items_mined + by_machine * batch, gains

    made, of_all = recording.measure(produced)
    gains = _of_actors(recording, np.asarray(of_all))
    actions = recording.actions.astype(int).reshape(*gains.shape[:2], 1)
    crafted = actions - Action.CRAFT_IRON_PLATE + ItemType.IRON_PLATE
    by_hand = (np.arange(NUM_ITEMS) == crafted) & (crafted >= ItemType.IRON_PLATE) & gains
    totals = np.pad(np.cumsum(made + by_hand.sum(axis=1) * batch, axis=0), ((1, 0), (0, 0)))
    return {item.name.lower(): totals[:, item] for item in ItemType if totals[-1, item]}
