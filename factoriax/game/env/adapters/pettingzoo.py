"""Our levels under PettingZoo's parallel API."""

from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pettingzoo import ParallelEnv

from factoriax.common.compiling import compiled_method
from factoriax.errors import InputError, UnknownNameError
from factoriax.game.engine.constants import Machine
from factoriax.game.engine.observations import NUM_PLAYER_SCALARS, global_x_ray
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.picture.overview import rgb
from factoriax.game.engine.state import EnvState
from factoriax.game.env.adapters import gymnasium_common as common
from factoriax.game.env.adapters.teams import by_agent, make_team
from factoriax.game.env.base import action_number, players_of, shapes_of
from factoriax.game.levels.level import Level


@compiled_method
def _global_state(env: Any, state: EnvState, params: EnvParams) -> Array:
    """The whole map once, each player's scalars, the achievements and any mission."""
    views = jax.vmap(global_x_ray, (None, None, 0))(state, params, jnp.arange(players_of(env)))
    parts = [
        views[0],
        views[1:, -NUM_PLAYER_SCALARS["x_ray"] :].ravel(),
        state.achievements_unlocked[: len(env.achievement_ids)],
        state.mission[: env.level.mission_length or 0] / int(max(Machine)),
    ]
    return jnp.concatenate(parts, dtype=jnp.float32)


class FactoriaxParallelEnv(ParallelEnv):
    """A team behind PettingZoo's parallel interface, with NumPy arrays in dicts by agent.

    Each agent's mask is its `info["action_mask"]`. All the agents end together.

    Attributes:
        possible_agents: The agents' names, `player_0` and so on.
        agents: The same while an episode runs, and otherwise empty.
        state_space: The space of `state()`.
    """

    metadata = {**common.METADATA, "name": "factoriax_v0"}  # noqa: RUF012

    def __init__(
        self,
        level: Level | str,
        players: int | None = None,
        render_mode: str | None = None,
        max_cycles: int | None = None,
        *,
        discount: float | None = None,
        **options: Any,
    ) -> None:
        """Build the team.

        Args:
            level: A `Level`, a name in `LEVELS`, or the path of a level file.
            players: How many agents act. By default, as many as the level is for, or else two.
            render_mode: `"rgb_array"` makes `render` give pictures of the map.
            max_cycles: Replaces the level's time limit, for its clock and its rewards too.
            discount: Your learner's discount, which the shaped rewards must share.
            **options: The `reward`, `observation` and `radius` of `factoriax.make`.

        Raises:
            InputError: If a name is unknown, a number is out of range, or it is a factory level.
        """
        env, params = make_team(level, players, discount, **options)
        self._env, self._params = env, common.limited(params, render_mode, max_cycles)
        self.possible_agents = names = [f"player_{number}" for number in range(players_of(env))]
        self.agents: list[str] = []
        self.render_mode = render_mode
        self._random: np.random.Generator | None = None  # until it is seeded, so that copies differ
        self._state: Any = None
        shape = _global_state.eval_shape(env, shapes_of(env, params)[1], params).shape
        self.state_space = gymnasium.spaces.Box(0, 1, shape, np.float32)
        self.observation_spaces = {name: common.observation_space(env.env) for name in names}
        self.action_spaces: dict[str, Any] = {
            name: gymnasium.spaces.Discrete(env.num_actions) for name in names
        }

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        """Return one agent's observation space."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        """Return one agent's action space."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Begin an episode, and return the agents' observations and infos.

        A `seed` fixes this layout and all later ones. Any `options` are unused and warned of.
        """
        common.refuse_stale_fork()
        common.warn_of_unused(options)
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._key = common.draw_key(self._random or np.random.default_rng())
        self.agents = list(self.possible_agents)
        obs, self._state = self._env.reset(self._key, self._params)
        infos = {"action_mask": np.int8(self._env.action_mask(self._state, self._params))}
        return by_agent(self.agents, common.on_host(obs)), by_agent(self.agents, infos)

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """Take one action for each agent, given by its number or its name. This never resets.

        Returns:
            `observations, rewards, terminations, truncations, infos`, each a dict by agent.

        Raises:
            InputError: If no episode is running, or an agent is unknown or gives no action.
        """
        common.refuse_stale_fork()
        if not (agents := self.agents):
            raise InputError("No episode is running. Call reset first.")
        if unknown := actions.keys() - agents:
            raise UnknownNameError.among("agent", unknown.pop(), agents)
        if lacking := [name for name in agents if name not in actions]:
            raise InputError(
                f"Every agent gives an action on every step, and {lacking[0]} gave none."
            )
        chosen = np.array(action_number(self._env, [actions[name] for name in agents]), np.int32)
        given = self._key, self._state, chosen, self._params
        self._key, self._state, seen = common.advance(self._env, *given)
        obs, masks, (rewards, terminated, truncated, info) = common.on_host(seen)
        self.agents = [] if terminated or truncated else agents
        own = {"reward_terms": info.pop("reward_terms", {}), "action_mask": masks.astype(np.int8)}
        del info["actions"]
        return (
            by_agent(agents, obs),
            dict(zip(agents, rewards.tolist(), strict=True)),
            dict.fromkeys(agents, bool(terminated)),
            dict.fromkeys(agents, bool(truncated)),
            {name: info | one for name, one in by_agent(agents, own).items()},
        )

    def state(self) -> np.ndarray:
        """Return the whole map and every player as one vector, for a centralised critic.

        It does not depend on what the agents observe.
        """
        if self._state is None:
            raise InputError("There is no state yet. Call reset first.")
        return np.array(_global_state(self._env, self._state, self._params))

    def render(self) -> np.ndarray | None:
        """Return the map as `uint8[height, width, 3]`, or None without a `render_mode`."""
        return rgb(self._state, recipes=self._params.recipes) if self.render_mode else None


parallel_env = FactoriaxParallelEnv
