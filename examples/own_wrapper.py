"""Wrappers of your own: `python own_wrapper.py`."""

import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

import factoriax
from factoriax import Environment, Outcome, StatefulWrapper, Wrapper, WrapperState


class StickyActions(StatefulWrapper):
    """With this chance, the last action is taken again in place of the agent's."""

    def __init__(self, env: Environment[Any, Any], chance: float = 0.25) -> None:
        super().__init__(env)
        self.chance = float(chance)

    def initial_carry(self, inner: Any) -> Array:
        return jnp.full(self.action_shape, -1)  # there is no last action yet

    def advance(
        self, key: Array, state: WrapperState, action: Any, params: Any
    ) -> tuple[WrapperState, Outcome]:
        own_key, key = jax.random.split(key)
        sticks = jax.random.bernoulli(own_key, self.chance, self.action_shape) & (state.carry >= 0)
        action = jnp.where(sticks, state.carry, action)
        inner, outcome = self.env.advance(key, state.inner, action, params)
        return WrapperState(inner, action), outcome


class ClippedRewards(Wrapper):
    def advance(self, key: Array, state: Any, action: Any, params: Any) -> tuple[Any, Outcome]:
        state, outcome = self.env.advance(key, state, action, params)
        return state, outcome._replace(reward=outcome.reward.clip(-1, 1))


if __name__ == "__main__":
    factoriax.train(sys.argv[1:], config_dir=Path(__file__).parent, config_name="own_wrapper")
