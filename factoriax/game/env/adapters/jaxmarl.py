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
    """A team behind the pure, jittable interface of JaxMARL's `MultiAgentEnv`.

    Observations, actions, rewards and masks are dicts by agent. As in JaxMARL, a time limit counts
    as done, and nothing is bootstrapped from it.

    Attributes:
        agents: The agents' names, `agent_0` and so on.
        num_agents: How many there are.
        env: The team's own `Environment`.
        params: Its settings.
    """

    def __init__(
        self,
        level: Level | str,
        players: int | None = None,
        *,
        discount: float | None = None,
        **options: Any,
    ) -> None:
        """Build the team.

        Args:
            level: A `Level`, a name in `LEVELS`, or the path of a level file.
            players: How many agents act. By default, as many as the level is for, or else two.
            discount: Your learner's discount, which the shaped rewards must share.
            **options: The `reward`, `observation` and `radius` of `factoriax.make`.

        Raises:
            InputError: If a name is unknown, a number is out of range, or it is a factory level.
        """
        self.env, params = make_team(level, players, discount, **options)
        self.params = params.replace(bootstrap_time_limit=np.False_)  # nothing follows a done
        self.name, self.num_agents = self.env.name, players_of(self.env)
        self.agents = [f"agent_{number}" for number in range(self.num_agents)]
        self.agent_classes = {"agents": self.agents}
        self.observation_spaces = dict.fromkeys(self.agents, self.env.env.observation_space())
        self.action_spaces = dict.fromkeys(self.agents, self.env.unwrapped.action_space())

    def observation_space(self, agent: str = "agent_0") -> Any:
        """Return one agent's observation space, which is the same for all."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str = "agent_0") -> Any:
        """Return one agent's action space, which is the same for all."""
        return self.action_spaces[agent]

    def _read(self, function: Callable[..., Any], state: Any) -> ByAgent:
        """Return the function of a state, by agent. It may be a wrapper's state, or a batch."""
        while hasattr(state, "env_state"):
            state = state.env_state
        if jnp.ndim(state.timestep):
            return jax.vmap(functools.partial(self._read, function))(state)
        return by_agent(self.agents, function(state, self.params))

    @compiled_method
    def get_obs(self, state: EnvState) -> ByAgent:
        """Return each agent's observation of a state."""
        return self._read(self.env.observe, state)

    @compiled_method
    def get_avail_actions(self, state: EnvState) -> ByAgent:
        """Return each agent's `bool[num_actions]` mask of legal actions."""
        return self._read(self.env.action_mask, state)

    @compiled_method
    def reset(self, key: Array) -> tuple[ByAgent, EnvState]:
        """Return the agents' first observations, and a first state that is drawn from the key."""
        state = self.env.start(key, self.params)
        return self.get_obs(state), state

    @compiled_method
    def step_env(self, key: Array, state: EnvState, actions: ByAgent) -> tuple[Any, ...]:
        """Return what `step` does, but never reset."""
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
        """Take one action for each agent, and begin a new episode if this one ends.

        Args:
            key: A random key, for the step and for the next episode's layout.
            state: The state from `reset` or from the previous step.
            actions: Each agent's action, as a single integer.
            reset_state: The state to go on from after an end. By default a new one is drawn.

        Returns:
            `obs, state, rewards, dones, info`. `dones` also has `"__all__"`. `info` has `score`
            and `success`, each repeated to the shape `[num_agents]`.
        """
        step_key, reset_key = jax.random.split(key)
        _, state, rewards, dones, info = self.step_env(step_key, state, actions)

        def draw(_: Array) -> EnvState:
            return self.env.start(reset_key, self.params) if reset_state is None else reset_state

        state = auto_reset(dones["__all__"], draw, state)
        return self.get_obs(state), state, rewards, dones, info
