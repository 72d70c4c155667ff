"""One tick of the game."""

import jax
from jax.typing import ArrayLike

from factoriax.engine.machines.arms import run_arms
from factoriax.engine.machines.belts import run_belts
from factoriax.engine.machines.crafters import run_crafters
from factoriax.engine.machines.labs import run_labs
from factoriax.engine.machines.miners import run_miners
from factoriax.engine.params import EnvParams
from factoriax.engine.player import act
from factoriax.engine.state import EnvState


@jax.jit
def tick(state: EnvState, action: ArrayLike, params: EnvParams) -> EnvState:
    """The rules alone: no achievements, reward or observation."""
    state = act(state, action, params)
    state = run_miners(state, params)
    state = run_crafters(state, params)
    state = run_belts(state)
    state = run_arms(state)
    state = run_labs(state)
    return state.replace(timestep=state.timestep + 1)
