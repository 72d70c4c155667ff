"""What happened in recorded episodes."""

from collections import Counter
from collections.abc import Iterable

import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.analysis.recording import Recording
from factoriax.engine import Action, EnvState, ItemType
from factoriax.engine.constants import CRAFTERS, NUM_ITEMS


def unlock_times(recordings: Iterable[Recording]) -> dict[str, list[int | None]]:
    """By achievement id, the step at which each episode that tracks it unlocked it, or None."""
    times: dict[str, list[int | None]] = {}
    for recording in recordings:
        for id_, step in recording.unlock_steps.items():
            times.setdefault(id_, []).append(step)
    return times


def action_mix(recording: Recording) -> dict[str, float]:
    """The share of the steps on which each action was chosen, the commonest first."""
    counts = Counter(recording.actions.tolist()).most_common()
    return {Action(action).name.lower(): count / len(recording) for action, count in counts}


def visits(recording: Recording) -> np.ndarray:
    """`int[H, W]`: at how many of the `T + 1` steps the player stood on each tile."""
    start = recording.start
    later = recording.measure(lambda _, state: state.position)
    x, y = np.vstack([start.player_positions[start.selected_player], later]).T
    counts = np.zeros((start.tiles.height, start.tiles.width), int)
    np.add.at(counts, (y, x), 1)
    return counts


def production(recording: Recording) -> dict[str, np.ndarray]:
    """For each item that was mined or made, by hand or by machine: its total at each step."""
    batch = recording.params.recipes.table.count

    def produced(prev: EnvState, new: EnvState) -> Array:
        crafted = new.last_action - Action.CRAFT_IRON_PLATE + ItemType.IRON_PLATE
        by_hand = (np.arange(NUM_ITEMS) == crafted) & (crafted >= ItemType.IRON_PLATE)
        by_hand &= new.held > prev.held
        # A machine that is picked up on its last tick loses its product.
        finished = (prev.tiles.countdown == 1) & new.tiles.holds(*CRAFTERS)
        by_machine = jnp.bincount(jnp.where(finished, prev.ent_asm_out_type, 0), length=NUM_ITEMS)
        return new.items_mined - prev.items_mined + (by_hand + by_machine) * batch

    totals = np.pad(np.cumsum(recording.measure(produced), axis=0), ((1, 0), (0, 0)))
    return {item.name.lower(): totals[:, item] for item in ItemType if totals[-1, item]}
