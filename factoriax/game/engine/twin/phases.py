"""The machines' half of a tick: one phase for each kind of machine, in a fixed order."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np

from factoriax.game.engine.batching import anywhere, when
from factoriax.game.engine.constants import CRAFTERS, TRANSPORT, Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.twin.arms import run_arms
from factoriax.game.engine.twin.belts import run_belts
from factoriax.game.engine.twin.crafters import pull_from_belts, run_recipes
from factoriax.game.engine.twin.labs import run_labs
from factoriax.game.engine.twin.miners import run_miners

# Each phase, and the groups of kinds that it needs. It does nothing without one of each group.
_PHASES: list[tuple[Callable[..., EnvState], list[tuple[Machine, ...]]]] = [
    (run_miners, [(Machine.MINER,)]),
    (pull_from_belts, [CRAFTERS, (Machine.CONVEYOR_BELT,)]),
    (run_recipes, [CRAFTERS]),
    (run_belts, [TRANSPORT]),
    (run_arms, [(Machine.ARM,)]),
    (run_labs, [(Machine.SCIENCE_LAB,)]),
]


def run_phases(state: EnvState, params: EnvParams) -> EnvState:
    """Return the state after every machine has had its turn.

    A phase is compiled only if the level can reach its machines. A CPU also skips it while no
    episode of the batch has them.
    """
    state = state.replace(science_consumed_step=jnp.zeros_like(state.science_consumed_step))
    for run, needs in _PHASES:
        if all(params.can_hold(*kinds) for kinds in needs):
            stand = jnp.stack([state.machine_counts[np.array(kinds)].any() for kinds in needs])
            state = when(anywhere(stand.all()), functools.partial(run, params=params), state)
    return state
