"""Several players who each give an action on every tick."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.compiling import compiled_method
from factoriax.game.engine.constants import Machine
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.rules import act_in_turn, as_seen_by, finish_tick
from factoriax.game.engine.state import EnvState
from factoriax.game.engine.tiles import label_of
from factoriax.game.env.base import Obs, Outcome, for_each_player, players_of
from factoriax.game.env.capabilities import TEAMMATE, AnyParams, AnyState, Capabilities, Shortcuts
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.env.wrappers import Wrapper


class Team(Wrapper):
    """A level on which all the players act at once, and the selected one observes.

    `advance` takes an action for each player, and gives a reward for each. So a wrapper that is
    written for one player's observation, or for actions and rewards of any shape, fits on top.
    """

    env: FactoriaxEnv

    def __init__(self, env: FactoriaxEnv, players: int) -> None:
        """Make a team of this many players, from a level made with `num_players=players`."""
        super().__init__(env)
        self.action_shape = (players,)

    @property
    def capabilities(self) -> Capabilities:
        """A team is the game itself for several players, so it can do all that the level can."""
        game = self.env.capabilities
        view_of = game.shortcuts.integer_view
        return (
            game.with_shortcuts(
                integer_view=lambda state, params: view_of(_with_teammates(state), params)
            )
            .replace(reward_bounds=self.env.reward_space)
            .inherited_by(self, Team)
        )

    def observe(self, state: EnvState, params: EnvParams) -> Obs:
        return self.env.observe(_with_teammates(state) if self.env.has_flat_view else state, params)

    def advance(
        self, key: Array, state: EnvState, action: ArrayLike, params: EnvParams
    ) -> tuple[EnvState, Outcome]:
        """Each player gets the reward that it would as the selected one.

        A goal, an achievement or an end counts for all if it holds for any.
        """
        game, actions = self.env, jnp.asarray(action)
        acted, events = act_in_turn(state, actions, params)
        new = game.tracked(state, finish_tick(acted, params), params)
        players = np.arange(players_of(self), dtype=np.int32)
        latched = jax.vmap(lambda player: game.latched(as_seen_by(new, player, events)))(players)
        new = new.replace(
            achievements_unlocked=latched.achievements_unlocked.any(axis=0),
            goal_reached=latched.goal_reached.any(),
        )

        def outcome_of(player: Any) -> Outcome:
            before = state.replace(selected_player=player)
            return game.outcome(before, as_seen_by(new, player, events), params)

        reward, terminated, truncated, each = jax.vmap(outcome_of)(players)
        info = each | {
            "score": jnp.asarray(each["score"], jnp.float32).mean(),
            "success": new.goal_reached,
            "achievements": new.achievements_unlocked,
            "actions": actions[None],
        }
        return new, Outcome(reward, terminated.any(), truncated[0] & ~terminated.any(), info)


def _with_teammates(state: EnvState) -> EnvState:
    """Return the state for a view to show, in which each other player's tile is a `TEAMMATE`.

    The tile also shows which way that player faces, unless a machine stands on it.
    """
    tiles, label = state.tiles, state.tiles.label
    places = (state.player_positions @ np.array([1, tiles.width], np.int32)).astype(jnp.uint16)
    for player, (place, facing) in enumerate(zip(places, state.player_directions, strict=True)):
        here = (np.arange(len(label), dtype=np.uint16) == place) & (player != state.selected_player)
        way = jnp.where(tiles.holds(Machine.NONE), facing.astype(jnp.uint16), tiles.direction)
        label = jnp.where(here, label_of(TEAMMATE, tiles.machine, way), label)
    return state.replace(tiles=tiles.replace(label=label))


class TeamEnv(Wrapper):
    """A team whose observations and masks have the players as their first axis too."""

    @property
    def capabilities(self) -> Capabilities:
        """The `view` describes each player's row of the observation."""
        return (
            self._passed_on()
            .with_shortcuts(integer_view=Shortcuts.integer_view)
            .inherited_by(self, TeamEnv)
        )

    def observe(self, state: AnyState, params: AnyParams) -> Obs:
        return for_each_player(self, self.env.observe, state, params)

    @compiled_method
    def action_mask(self, state: AnyState, params: AnyParams = None) -> Array:
        return for_each_player(self, self.env.action_mask, state, self._or_default(params))
