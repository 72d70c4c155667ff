"""Our levels under PettingZoo's parallel API."""

from typing import Any

import gymnasium
import jax
import numpy as np
from pettingzoo import ParallelEnv

from factoriax import Level, make
from factoriax.engine.names import numbered
from factoriax.engine.observations import rgb
from factoriax.env.adapters import gymnasium_common as common
from factoriax.errors import InputError, UnknownNameError


class FactoriaxParallelEnv(ParallelEnv):
    """`options` are those of `factoriax.make`. Each agent's mask is its `info["action_mask"]`."""

    metadata = {**common.METADATA, "name": "factoriax_v0"}  # noqa: RUF012

    def __init__(
        self,
        level: Level | str,
        players: int = 2,
        render_mode: str | None = None,
        max_cycles: int | None = None,
        **options: Any,
    ) -> None:
        env, params = make(level, players=players, **options)
        self._env, self._params = env, common.limited(params, render_mode, max_cycles)
        self.possible_agents = [f"player_{number}" for number in range(players)]
        self.agents: list[str] = []
        self.render_mode, self._random = render_mode, np.random.default_rng()
        space = env.seat.observation_space()
        self.observation_spaces = {name: common.converted(space) for name in self.possible_agents}
        self.action_spaces: dict[str, gymnasium.Space[Any]] = {
            name: gymnasium.spaces.Discrete(env.num_actions) for name in self.possible_agents
        }

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self.action_spaces[agent]

    def _by_agent(self, stacked: Any) -> dict[str, Any]:
        arrays = common.on_host(stacked)
        return {
            name: jax.tree.map(lambda array, at=at: array[at], arrays)
            for at, name in enumerate(self.possible_agents)
        }

    def _masks(self) -> dict[str, Any]:
        masks = np.asarray(self._env.action_mask(self._state, self._params), np.int8)
        return self._by_agent({"action_mask": masks})

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        common.refuse_stale_fork()
        common.warn_of_unused(options)
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._key, self.agents = common.draw_key(self._random), list(self.possible_agents)
        obs, self._state = self._env.reset(self._key, self._params)
        return self._by_agent(obs), self._masks()

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        common.refuse_stale_fork()
        if not (agents := self.agents):
            raise InputError("No episode is running. Call reset first.")
        if unknown := actions.keys() - agents:
            raise UnknownNameError.among("agent", unknown.pop(), agents)
        if lacking := [name for name in agents if name not in actions]:
            raise InputError(
                f"Every agent gives an action on every step, and {lacking[0]} gave none."
            )
        chosen = np.array(numbered([actions[name] for name in agents]), np.int32)
        obs, self._state, rewards, terminated, info = self._env.step_env(
            self._key, self._state, chosen, self._params
        )
        truncated = not terminated and int(self._state.timestep) >= self._params.max_timesteps
        self.agents = [] if terminated or truncated else agents
        own = self._by_agent({"reward_terms": info.pop("reward_terms", {})})
        shared, masks = common.plain(info), self._masks()
        return (
            self._by_agent(obs),
            dict(zip(agents, rewards.tolist(), strict=True)),
            dict.fromkeys(agents, bool(terminated)),
            dict.fromkeys(agents, bool(truncated)),
            {name: shared | own[name] | masks[name] for name in agents},
        )

    def render(self) -> np.ndarray | None:
        return rgb(self._state, recipes=self._params.recipes) if self.render_mode else None


parallel_env = FactoriaxParallelEnv
