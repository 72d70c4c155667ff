"""Several players who each give an action on every tick."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.checks import whole_number
from factoriax.compiling import compiled_method
from factoriax.engine.constants import MAX_PLAYERS, NUM_ACTIONS, BlockType, Machine
from factoriax.engine.observations import BUILT_IN
from factoriax.engine.params import EnvParams
from factoriax.engine.rules import finish_tick
from factoriax.engine.state import EnvState
from factoriax.engine.tiles import label_of
from factoriax.engine.turns import act_in_turn, as_seen_by
from factoriax.env.base import Environment, Obs, Outcome
from factoriax.env.equality import EqualByParts
from factoriax.env.mixing import MixableEnv
from factoriax.env.spaces import Box, Discrete
from factoriax.levels import Level

TEAMMATE = BlockType.INVALID  # the block that a flat view shows where another player stands


class SeatEnv(MixableEnv):
    """One seat in a team. The selected player observes, and all the players act."""

    def __init__(self, level: Level, players: int, *mixing: Any, **parts: Any) -> None:
        self.players = whole_number(players, "players", 1, MAX_PLAYERS)
        super().__init__(
            level, *(mixing or (level.mission_length or 0, ())), num_players=players, **parts
        )

    def for_each_player(self, function: Any, state: EnvState, params: EnvParams) -> Any:
        """`function(state, params)` with each player selected in turn, stacked."""
        seats = np.arange(self.players, dtype=np.int32)
        return jax.vmap(lambda seat: function(state.replace(selected_player=seat), params))(seats)

    def observe(self, state: EnvState, params: EnvParams) -> Obs:
        is_flat = any(self.obs_fn is view for view in BUILT_IN)
        return super().observe(_with_teammates(state) if is_flat else state, params)

    def advance_together(
        self, state: EnvState, actions: ArrayLike, params: EnvParams
    ) -> tuple[EnvState, Outcome]:
        """With an outcome for each player. Each is paid the reward as if it were the selected one.

        A goal, an achievement or an end counts for all if it holds for any.
        """
        acted, events = act_in_turn(state, jnp.asarray(actions), params)
        new = self._remembered(state, finish_tick(acted, params), params)
        seats = np.arange(self.players, dtype=np.int32)
        latched = jax.vmap(lambda seat: self._latch(as_seen_by(new, seat, events)))(seats)
        new = new.replace(
            achievements_unlocked=latched.achievements_unlocked.any(axis=0),
            goal_reached=latched.goal_reached.any(),
        )

        def outcome(seat: Any) -> Outcome:
            before = state.replace(selected_player=seat)
            return self._outcome(before, as_seen_by(new, seat, events), params)

        each = jax.vmap(outcome)(seats)
        ends = jnp.full(self.players, each.terminated.any())
        return new, each._replace(terminated=ends, truncated=each.truncated & ~ends)

    def advance(
        self, key: Array, state: EnvState, action: ArrayLike, params: EnvParams
    ) -> tuple[EnvState, Outcome]:
        """One action is the selected player's. For one of each, the outcome is the mean."""
        if not jnp.ndim(action):
            return super().advance(key, state, action, params)
        state, each = self.advance_together(state, action, params)
        return state, jax.tree.map(_of_the_team, each)


def _of_the_team(values: Array) -> Array:
    return values.mean(axis=0) if jnp.issubdtype(values.dtype, jnp.floating) else values[0]


def _with_teammates(state: EnvState) -> EnvState:
    """For a view alone: each other player's tile is a `TEAMMATE`, with its facing if it is bare."""
    tiles, label = state.tiles, state.tiles.label
    places = (state.player_positions @ np.array([1, tiles.width], np.int32)).astype(jnp.uint16)
    for player, (place, facing) in enumerate(zip(places, state.player_directions, strict=True)):
        here = (np.arange(len(label), dtype=np.uint16) == place) & (player != state.selected_player)
        way = jnp.where(tiles.holds(Machine.NONE), facing.astype(jnp.uint16), tiles.direction)
        label = jnp.where(here, label_of(TEAMMATE, tiles.machine, way), label)
    return state.replace(tiles=tiles.replace(label=label))


class TeamEnv(EqualByParts, Environment[EnvState, EnvParams]):
    """Actions, observations, masks and rewards have the players as their first axis."""

    num_actions = NUM_ACTIONS

    def __init__(self, seat: SeatEnv) -> None:
        self.seat, self.level, self.players = seat, seat.level, seat.players
        self.default_params, self.reward_fn = seat.default_params, seat.reward_fn
        self.achievement_ids = seat.achievement_ids

    @property
    def name(self) -> str:
        return self.seat.name

    def start(self, key: Array, params: EnvParams) -> EnvState:
        return self.seat.start(key, params)

    def advance(
        self, key: Array, state: EnvState, action: ArrayLike, params: EnvParams
    ) -> tuple[EnvState, Outcome]:
        state, each = self.seat.advance_together(state, action, params)
        team = jax.tree.map(_of_the_team, each)
        terms = {name: own for name, own in each.info.items() if name == "reward_terms"}
        return state, team._replace(reward=each.reward, info=team.info | terms)

    def observe(self, state: EnvState, params: EnvParams) -> Obs:
        return self.seat.for_each_player(self.seat.observe, state, params)

    @compiled_method
    def action_mask(self, state: EnvState, params: EnvParams | None = None) -> Array:
        mask: Array = self.seat.for_each_player(
            self.seat.action_mask, state, self._or_default(params)
        )
        return mask

    def for_own_states(self, params: EnvParams) -> EnvParams:
        return self.seat.for_own_states(params)

    def time_limit(self, params: EnvParams) -> int:
        return self.seat.time_limit(params)

    def action_space(self, params: EnvParams | None = None) -> Discrete:
        return Discrete(self.num_actions, (self.players,))

    def observation_space(self, params: EnvParams | None = None) -> Any:
        own, stacked = self.seat.observation_space(params), super().observation_space(params)
        return Box(own.low, own.high, stacked.shape, own.dtype) if isinstance(own, Box) else stacked
