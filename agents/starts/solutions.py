"""States along a scripted player's solutions."""

import jax
import jax.numpy as jnp
from jax import Array

from factoriax import FactoriaxEnv
from factoriax.engine import EnvParams, EnvState
from factoriax.scripted import player_of
from factoriax.training import anywhere


def store(bank: EnvState, stage: Array, states: EnvState) -> EnvState:
    """Each environment's state in its row. A stage past the last stores nothing."""
    rows = jnp.arange(len(stage))
    return jax.tree.map(lambda old, new: old.at[rows, stage].set(new, mode="drop"), bank, states)


def along_solutions(
    env: FactoriaxEnv, params: EnvParams, bank: EnvState, start: EnvState
) -> EnvState:
    """A `[B, stages]` bank of evenly spaced states. The first of two plays finds each length."""
    params, stages, teacher = env.for_own_states(params), bank.timestep.shape[1], player_of(env)

    def act(state: EnvState) -> EnvState:
        return env.advance(jax.random.key(0), state, teacher(state, params), params)[0]

    def unsolved(states: EnvState) -> Array:
        return ~states.goal_reached & (states.timestep < params.max_timesteps)

    def play(_: Array, known: tuple[EnvState, Array]) -> tuple[EnvState, Array]:
        def one_step(loop: tuple[EnvState, EnvState, Array]) -> tuple[EnvState, EnvState, Array]:
            bank, states, length = loop
            stage = jnp.where(unsolved(states), length * stages // known[1], stages)
            return store(bank, stage, states), jax.vmap(act)(states), length + unsolved(states)

        first = known[0], start, start.timestep
        last = jax.lax.while_loop(lambda loop: anywhere(unsolved(loop[1])), one_step, first)
        return last[0], jnp.maximum(last[2], 1)

    bank, length = jax.lax.fori_loop(0, 2, play, (bank, start.timestep + params.max_timesteps))
    # A solution of fewer steps than stages skips some, which take the last state before them.
    last_step = (jnp.arange(1, stages + 1) * length[:, None] - 1) // stages
    rows, filled = jnp.arange(len(length))[:, None], last_step * stages // length[:, None]
    spread: EnvState = jax.tree.map(lambda leaf: leaf[rows, filled], bank)
    return spread
