"""Our levels under the API of JaxMARL's `MultiAgentEnv`. It needs nothing of JaxMARL's."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.common.compiling import compiled_method
from factoriax.game.engine.state import EnvState
from factoriax.game.env.adapters.teams import by_agent, make_team
from factoriax.game.env.base import auto_reset, players_of
from factoriax.game.levels.level import Level

ByAgent = dict[str, Any]


class JaxMARLEnv:
    """`options` are those of `factoriax.make`. As in JaxMARL, a time limit counts as done."""

    def __init__(
        self,
        level: Level | str,
        players: int | None = None,
        *,
        discount: float | None = None,
        **options: Any,
    ) -> None:
        self.env, params = make_team(level, players, discount, **options)
        self.params = params.replace(bootstrap_time_limit=np.False_)  # nothing follows a done
        self.name, self.num_agents = self.env.name, players_of(self.env)
        self.agents = [f"agent_{number}" for number in range(self.num_agents)]
        self.agent_classes = {"agents": self.agents}
        self.observation_spaces = dict.fromkeys(self.agents, self.env.env.observation_space())
        self.action_spaces = dict.fromkeys(self.agents, self.env.unwrapped.action_space())

    def observation_space(self, agent: str = "agent_0") -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str = "agent_0") -> Any:
        return self.action_spaces[agent]

    def _read(self, function: Callable[..., Any], state: Any) -> ByAgent:
        """A wrapper hands such a call on as it is: with its own state round ours, or a batch."""
        while hasattr(state, "env_state"):
            state = state.env_state
        if jnp.ndim(state.timestep):
            return jax.vmap(functools.partial(self._read, function))(state)
        return by_agent(self.agents, function(state, self.params))

    @compiled_method
    def get_obs(self, state: EnvState) -> ByAgent:
        return self._read(self.env.observe, state)

    @compiled_method
    def get_avail_actions(self, state: EnvState) -> ByAgent:
        return self._read(self.env.action_mask, state)

    @compiled_method
    def reset(self, key: Array) -> tuple[ByAgent, EnvState]:
        state = self.env.start(key, self.params)
        return self.get_obs(state), state

    @compiled_method
    def step_env(self, key: Array, state: EnvState, actions: ByAgent) -> tuple[Any, ...]:
        """Gives `obs, state, rewards, dones, info`. The parts of `info` go by agent."""
        chosen = jnp.stack([jnp.reshape(actions[name], ()) for name in self.agents])
        state, (rewards, terminated, truncated, info) = self.env.advance(
            key, state, chosen, self.params
        )
        dones = dict.fromkeys([*self.agents, "__all__"], terminated | truncated)
        each = {name: jnp.full(self.num_agents, info[name]) for name in ("score", "success")}
        return self.get_obs(state), state, by_agent(self.agents, rewards), dones, each

    @compiled_method
    def step(
        self, key: Array, state: EnvState, actions: ByAgent, reset_state: EnvState | None = None
    ) -> tuple[Any, ...]:
        """A finished episode gives way to `reset_state`, or to a new layout."""
        step_key, reset_key = jax.random.split(key)
        _, state, rewards, dones, info = self.step_env(step_key, state, actions)

        def draw(_: Array) -> EnvState:
            return self.env.start(reset_key, self.params) if reset_state is None else reset_state

        state = auto_reset(dones["__all__"], draw, state)
        return self.get_obs(state), state, rewards, dones, info
