"""A level's scripted player as a teacher."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.game.engine.batching import anywhere
from factoriax.game.env.base import Environment, for_each_player, narrow_params
from factoriax.game.env.requirements import require
from factoriax.game.scripted import scripted_player
from factoriax.trainer.teachers.base import Advice, Teacher


class ScriptTeacher(Teacher):
    def __init__(self, env: Environment[Any, Any]) -> None:
        require("script", env)
        assert env.level is not None
        super().__init__(env)
        self._player = scripted_player(env.level)

    def advise(self, state: Any, params: Any) -> Advice:
        return Advice(self._player(self.env.world(state), params))

    def stages(self, starts: Any, params: Any, count: int) -> Any:
        """It plays twice, since the first play finds each solution's length."""
        env, params = self.env, narrow_params(self.env, params)
        none = env.world(starts).timestep
        rows = jnp.arange(len(none))

        def act(state: Any, length: Array) -> Any:
            action = for_each_player(env, self.advise, state, params).action
            key = jax.random.fold_in(jax.random.key(0), length)
            return env.advance(key, state, action, params)[0]

        def unsolved(states: Any) -> Array:
            worlds = env.world(states)
            return ~worlds.goal_reached & (worlds.timestep < params.max_timesteps)

        def play(_: Array, known: tuple[Any, Array]) -> tuple[Any, Array]:
            def one_step(loop: tuple[Any, Any, Array]) -> tuple[Any, Any, Array]:
                bank, states, length = loop
                stage = jnp.where(unsolved(states), length * count // known[1], count)
                bank = jax.tree.map(
                    lambda a, b: a.at[rows, stage].set(b, mode="drop"), bank, states
                )
                return bank, jax.vmap(act)(states, length), length + unsolved(states)

            first = known[0], starts, none
            last = jax.lax.while_loop(lambda loop: anywhere(unsolved(loop[1])), one_step, first)
            return last[0], jnp.maximum(last[2], 1)

        blank = super().stages(starts, params, count)
        bank, length = jax.lax.fori_loop(0, 2, play, (blank, none + params.max_timesteps))
        # A solution of fewer steps than stages skips some, which take the last state before them.
        last_step = (jnp.arange(1, count + 1) * length[:, None] - 1) // count
        filled = last_step * count // length[:, None]
        return jax.tree.map(lambda leaf: leaf[rows[:, None], filled], bank)
