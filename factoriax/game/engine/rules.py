"""One tick of the game."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from factoriax.game.engine.batching import anywhere, when
from factoriax.game.engine.constants import CRAFTERS, TRANSPORT, Machine
from factoriax.game.engine.kernel import entries
from factoriax.game.engine.kernel.twins import kernel_or_twin
from factoriax.game.engine.machines.arms import run_arms
from factoriax.game.engine.machines.belts import run_belts
from factoriax.game.engine.machines.crafters import pull_from_belts, run_recipes
from factoriax.game.engine.machines.labs import run_labs
from factoriax.game.engine.machines.miners import run_miners
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.players.player import act
from factoriax.game.engine.players.turns import act_in_turn
from factoriax.game.engine.state import EnvState


@jax.jit
def tick(state: EnvState, action: ArrayLike, params: EnvParams) -> EnvState:
    """The rules alone. `action` is the selected player's, or has one for each player."""
    action = jnp.asarray(action)
    if action.ndim:
        return finish_tick(act_in_turn(state, action, params)[0], params)
    state = kernel_or_twin(entries.tick, _turn_and_phases, state, action.astype(jnp.int32), params)
    return state.replace(timestep=state.timestep + 1)


def _turn_and_phases(state: EnvState, action: jax.Array, params: EnvParams) -> EnvState:
    return run_machines(act(state, action, params), params)


def finish_tick(state: EnvState, params: EnvParams) -> EnvState:
    """All that follows the players' turns."""
    state = run_machines(state, params)
    return state.replace(timestep=state.timestep + 1)


@jax.jit
def run_machines(state: EnvState, params: EnvParams) -> EnvState:
    return kernel_or_twin(entries.run_machines, _phases, state, params)


def _phases(state: EnvState, params: EnvParams) -> EnvState:
    """A phase is compiled only if the level can reach its machines. A CPU with no kernel also
    skips it while no episode of the batch has them.
    """
    phases: list[tuple[Callable[..., EnvState], list[tuple[Machine, ...]]]] = [
        (run_miners, [(Machine.MINER,)]),
        (pull_from_belts, [CRAFTERS, (Machine.CONVEYOR_BELT,)]),
        (run_recipes, [CRAFTERS]),
        (run_belts, [TRANSPORT]),
        (run_arms, [(Machine.ARM,)]),
        (run_labs, [(Machine.SCIENCE_LAB,)]),
    ]
    state = state.replace(science_consumed_step=jnp.zeros_like(state.science_consumed_step))
    for run, needs in phases:
        if all(params.can_hold(*kinds) for kinds in needs):
            stand = jnp.stack([state.machine_counts[np.array(kinds)].any() for kinds in needs])
            state = when(anywhere(stand.all()), functools.partial(run, params=params), state)
    return state
