"""One episode of a level, with its achievements, reward and observation."""

import functools
import inspect
from collections.abc import Callable, Mapping
from os import PathLike

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.checks import whole_number
from factoriax.common.compiling import compiled_method
from factoriax.common.equality import EqualByParts
from factoriax.errors import InputError
from factoriax.game.engine import achievements
from factoriax.game.engine.constants import (
    MACHINES,
    MAX_ACHIEVEMENTS,
    MAX_MAP_SIDE,
    MAX_PLAYERS,
    NUM_ACTIONS,
)
from factoriax.game.engine.observations import BUILT_IN, OBSERVATIONS, IntegerView, Observation
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rewards import Reward, WeightedSum, reward_bounds
from factoriax.game.engine.rules import action_mask, tick
from factoriax.game.engine.state import EnvState
from factoriax.game.env.base import Environment, Info, Obs, Outcome, shapes_of
from factoriax.game.env.capabilities import Capabilities, Shortcuts, View
from factoriax.game.env.spaces import Box
from factoriax.game.levels import Level, find_level
from factoriax.game.levels.rates import measure_rates


class FactoriaxEnv(EqualByParts, Environment[EnvState, EnvParams]):
    """One player on one level of the game, with any of the level's parts replaced.

    Its state is the game's `EnvState`, in which `selected_player` says who acts and who observes.
    `factoriax.make` builds one from names.

    Attributes:
        level: The level that it plays.
        reward_fn: `(state, next_state, params)` gives the reward of a tick.
        obs_fn: `(state, params, player)` gives the observation.
        obs_radius: How many tiles a local view reaches on each side of the player.
    """

    num_actions = NUM_ACTIONS
    level: Level

    def __init__(
        self,
        level: Level | str | PathLike[str] = "fill_pallet",
        achievement_fn: Callable[[EnvState], Array] | None = None,
        reward_fn: Reward | str | None = None,
        obs: Observation | str | None = None,
        obs_radius: int | None = None,
        num_players: int | None = None,
    ) -> None:
        """Build the environment. Each part that is left out is the level's own.

        Args:
            level: A `Level`, a name in `LEVELS`, or the path of a level file.
            achievement_fn: Gives a `bool` vector, of up to 64 entries, of the achievements that
                hold in a state.
            reward_fn: A function, a name in `REWARDS`, or one of the level's own rewards, such as
                `"dense"` or `"sparse"`.
            obs: A function, or a name in `OBSERVATIONS`.
            obs_radius: The radius of a local view, in tiles.
            num_players: How many players stand on the map. It keeps the level's first ones, and
                starts any more on the first one's tile, with empty hands.

        Raises:
            InputError: If a name is unknown, a file is not a level, or a number is out of range.
        """
        self.level = level = find_level(level)
        self.default_params, self.objective = level.params, level.objective
        self.reward_fn = level.reward_fn(reward_fn)
        obs = level.observation if obs is None else obs
        self.obs_fn = OBSERVATIONS[obs] if isinstance(obs, str) else obs
        radius = level.radius if obs_radius is None else obs_radius
        self.obs_radius = whole_number(radius, "The observation's radius", 0, MAX_MAP_SIDE)
        if num_players is not None:
            whole_number(num_players, "num_players", 1, MAX_PLAYERS)
        self._num_players = num_players
        self._achievement_fn = achievement_fn
        if achievement_fn is None and level.achievements:
            self._achievement_fn = achievements.achievement_fn(level.achievements)
            self.achievement_ids = tuple(achievement.id for achievement in level.achievements)

    @property
    def name(self) -> str:
        return self.level.name

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            has_world=True,
            walks=True,
            offers_done=self.level.mission_length is not None,
            view=self._view,
            reward_bounds=lambda params: Box(*reward_bounds(self.reward_fn)),
            with_world=lambda state, world: world,
            stagger=_staggered,
            shortcuts=Shortcuts(
                integer_view=self._integer_view,
                narrow_params=self._narrow_params,
                steps_between_truncations=self._steps_between_truncations,
            ),
        ).inherited_by(self, FactoriaxEnv)

    def start(self, key: Array, params: EnvParams) -> EnvState:
        state = self.level.generate(key)
        if self._num_players is None:
            return state
        index = jnp.arange(self._num_players)
        listed = index < len(state.player_positions)
        source = jnp.where(listed, index, 0)
        return state.replace(
            player_positions=state.player_positions[source],
            player_directions=state.player_directions[source],
            player_inventory=state.player_inventory[source] * listed[:, None],
        )

    def advance(
        self, key: Array, state: EnvState, action: ArrayLike, params: EnvParams
    ) -> tuple[EnvState, Outcome]:
        new = self.latched(self.tracked(state, tick(state, action, params), params))
        return new, self.outcome(state, new, params)

    def outcome(self, state: EnvState, new: EnvState, params: EnvParams) -> Outcome:
        """Return the reward, the ends and the info of a step between two states."""
        info: Info = {
            "score": self.level.score_of(new),
            "success": new.goal_reached,
            "achievements": new.achievements_unlocked,
        }
        if isinstance(self.reward_fn, WeightedSum):
            info["reward_terms"] = self.reward_fn.by_term(state, new, params)
            reward = sum(info["reward_terms"].values())
        else:
            reward = self.reward_fn(state, new, params)
        terminated = jnp.asarray(self.level.ends(new) if self.level.ends else False, bool)
        truncated = (new.timestep >= params.max_timesteps) & ~terminated
        return Outcome(jnp.asarray(reward, jnp.float32), terminated, truncated, info)

    def tracked(self, before: EnvState, after: EnvState, params: EnvParams) -> EnvState:
        """Return the state after a tick, with what the level's goals keep track of."""
        after = measure_rates(before, after, params)
        return after if self.level.track is None else self.level.track(after)

    def latched(self, state: EnvState) -> EnvState:
        """Return the state with the achievements and the goal that now hold set for good."""
        if self._achievement_fn is not None:
            holding = jnp.asarray(self._achievement_fn(state), bool)
            padded = jnp.pad(holding, (0, MAX_ACHIEVEMENTS - len(holding)))
            state = state.replace(achievements_unlocked=state.achievements_unlocked | padded)
        met = jnp.asarray(self.level.goal(state), bool)
        return state.replace(goal_reached=state.goal_reached | met)

    def observe(self, state: EnvState, params: EnvParams) -> Obs:
        if (seen := self._integer_view(state, params)) is not None:
            return seen.flat()
        view = self.obs_fn
        if "radius" in inspect.signature(view).parameters:
            view = functools.partial(view, radius=self.obs_radius)
        obs = view(state, params, state.selected_player)
        if not self.level.mission_length:
            return obs
        mission = self._mission(state)
        if isinstance(obs, Mapping):
            if "mission" in obs:
                raise InputError(f'{self.name} adds "mission" to the observation: rename yours.')
            return {**obs, "mission": mission}
        return obs if obs.ndim > 1 else jnp.concatenate([obs, mission.astype(obs.dtype)])

    def _integer_view(self, state: EnvState, params: EnvParams) -> IntegerView | None:
        if not self.has_flat_view:
            return None
        profile, extent = BUILT_IN[self.obs_fn]
        radius = self.obs_radius if extent == "local" else None
        seen = IntegerView.of(state, params, state.selected_player, profile, radius)
        return seen.replace(extras=self._mission(state)) if self.level.mission_length else seen

    def _mission(self, state: EnvState) -> Array:
        targets = state.mission[: self.level.mission_length, None] == jnp.array(MACHINES)
        return targets.ravel().astype(jnp.float32)

    @property
    def has_flat_view(self) -> bool:
        """Whether its observation is one of the four flat ones."""
        return any(self.obs_fn is view for view in BUILT_IN)  # a user's own may have no hash

    @compiled_method
    def action_mask(self, state: EnvState, params: EnvParams | None = None) -> Array:
        """Return `bool[87]`: NOOP, the moves and turns, and each action that would do something."""
        return action_mask(state, self._or_default(params), self.offers_done)

    def world(self, state: EnvState) -> EnvState:
        return state

    def _view(self, params: EnvParams) -> View | None:
        if not self.has_flat_view:
            return None
        profile, extent = BUILT_IN[self.obs_fn]
        if extent == "local":
            return View(profile, True, 2 * self.obs_radius + 1, 2 * self.obs_radius + 1)
        tiles = shapes_of(self, params)[1].tiles
        return View(profile, False, tiles.height, tiles.width)

    def _narrow_params(self, params: EnvParams) -> EnvParams:
        items = getattr(self.level.generate, "start_items", None)
        return params if items is None else params.starting_from(items)

    def time_limit(self, params: EnvParams) -> int:
        return int(params.max_timesteps)

    def _steps_between_truncations(self, params: EnvParams) -> float:
        # A user's generator might set the clock. Ours all start it at 0.
        generate = getattr(self.level.generate, "func", self.level.generate)
        is_ours = str(getattr(generate, "__module__", "")).startswith("factoriax.game.levels.")
        return self.time_limit(params) if is_ours else 1


def _staggered(state: EnvState, share: ArrayLike, params: EnvParams) -> EnvState:
    return state.replace(timestep=jnp.asarray(share * params.max_timesteps, jnp.int32))
