"""One short episode with a little of everything, shared so that its step compiles once."""

import functools
from pathlib import Path

import jax
import numpy as np

import factoriax
from factoriax.analysis import Recording
from factoriax.engine import Action, BlockType, EnvParams, ItemType, Machine, Recipe, from_arrays
from factoriax.engine.achievements import Achievement, holds_item, mined_at_least

SAMPLE = Path(__file__).parent / "data" / "recording_v1.npz"
ACHIEVEMENTS = (
    Achievement("mine", lambda s: mined_at_least(s, ItemType.IRON_ORE, 1), hint="Dig."),
    Achievement("craft", lambda s: holds_item(s, ItemType.PALLET)),
    Achievement("wire", lambda s: holds_item(s, ItemType.WIRE)),
    Achievement("never", lambda s: holds_item(s, ItemType.ROCKET)),
)
ACTIONS = [
    *[Action.MINE] * 4,
    Action.CRAFT_PALLET,
    Action.CRAFT_PALLET,  # too little ore is left
    Action.RIGHT,
    Action.DEPOSIT_IRON_ORE,
    *[Action.NOOP] * 3,
    Action.WITHDRAW,
    Action.LEFT,
]


def _workshop(key):
    """Three tiles by two. The player starts above iron, and two steps left of an assembler."""
    return from_arrays(
        {
            "block": np.array([[BlockType.DIRT] * 3, [BlockType.IRON, *[BlockType.DIRT] * 2]]),
            "ore": np.array([[0, 0, 0], [9, 0, 0]]),
            "machine": np.array([[0, 0, Machine.ASSEMBLER], [0, 0, 0]]),
            "player_direction": np.array([4]),
        }
    )


ENV, PARAMS = factoriax.make(
    factoriax.Level(
        name="workshop",
        summary="Make wire.",
        generate=_workshop,
        params=EnvParams.create(
            [
                Recipe("pallet", {"iron_ore": 3}, machine="furnace"),
                Recipe("wire", {"iron_ore": 1}, ticks=3, count=2),
            ],
            max_timesteps=150,
            blocked_actions=[Action.PICKUP],
        ),
        goal=lambda state: holds_item(state, ItemType.WIRE),
        score=lambda state: state.items_mined.sum(),
        achievements=ACHIEVEMENTS,
    ),
    reward="achievements",
)


@functools.cache
def start():
    return jax.jit(ENV.start)(jax.random.key(0), PARAMS)


def record(actions=ACTIONS):
    return Recording.from_actions(ENV, PARAMS, start(), actions)
