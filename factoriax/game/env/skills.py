"""Skills as actions: one step of the agent is up to 32 ticks of the game."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from factoriax.common.compiling import compiled_method
from factoriax.errors import InputError
from factoriax.game.engine.batching import anywhere
from factoriax.game.engine.constants import NUM_ACTIONS, Action
from factoriax.game.engine.names import in_full, numbered
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.players.skills import (
    MOVE_NAMES,
    NUM_MOVES,
    REPEATABLE,
    TO_LOOSE_END,
    TO_MACHINE,
    TO_ORE,
    TO_ROOM,
    WAIT,
    move_mask,
    next_action,
)
from factoriax.game.env.base import AnyEnvironment, Outcome, for_each_player
from factoriax.game.env.capabilities import AnyState, Capabilities, Kinds
from factoriax.game.env.requirements import require
from factoriax.game.env.spaces import Box
from factoriax.game.env.wrappers import Wrapper

MAX_TICKS = 32
REPEATS = (4, 16)
# Each skill's move, and the most ticks that it takes. The game's own actions keep their numbers.
SKILLS = (
    *((move, 1 if move < NUM_ACTIONS else MAX_TICKS) for move in range(NUM_MOVES)),
    *((int(action), times) for times in REPEATS for action in REPEATABLE),
)
SKILL_NAMES = tuple(MOVE_NAMES[move] + (f"_X{n}" if n in REPEATS else "") for move, n in SKILLS)
_NUMBERS = {in_full(name): number for number, name in enumerate(SKILL_NAMES)}
_MOVES, _LENGTHS = np.array(SKILLS, np.int32).T


class _RunningSkill(NamedTuple):
    """What passes from one tick of a skill to the next."""

    state: AnyState  # of the environment inside
    last: Outcome  # of the latest tick
    rewards: dict[str, Any]  # the reward and its terms, summed over the ticks so far
    discounted: dict[str, Any]  # the same sums, with each tick discounted
    actions: Array  # the game's action on each tick, padded with zeros to `MAX_TICKS`
    ticks: Array  # how many have passed
    running: Array  # whether the skill takes another tick


class SkillEnv(Wrapper):
    """A wrapper that adds walks, waits and repeats to the game's actions, which keep their numbers.

    One step runs a skill for up to 32 ticks, and its reward is the sum over those ticks. A team's
    step ends as soon as any player's skill does. `info` is the last tick's, and gains three keys:

    - `ticks`, their number.
    - `actions`, the game's action on each, with zeros after the last. It is `int32[32]`, or
      `int32[32, players]` where a team's actions are stacked.
    - `discounted`, a dict of the `reward` and any `reward_terms`, each summed under
      `params.discount`.

    Attributes:
        action_names: The name of each of the 230 actions. `step` takes these names too.
    """

    num_actions = len(SKILLS)
    action_names = SKILL_NAMES
    walks = True

    def __init__(self, env: AnyEnvironment) -> None:
        """Add skills to an environment in which a player takes the game's actions.

        Raises:
            InputError: If `env` has no such player, or has skills already.
        """
        require("skills", env)
        if env.num_actions != NUM_ACTIONS:
            raise InputError(f"{env.name} has skills already.")
        super().__init__(env)

    @property
    def capabilities(self) -> Capabilities:
        inside = self._passed_on()
        fewest_ticks = inside.shortcuts.steps_between_truncations
        record = inside.replace(
            is_direct=False,
            possible_actions=self._possible_actions,
            action_number=_skill_number,
            reward_bounds=self._reward_bounds,
        ).with_shortcuts(
            steps_between_truncations=lambda params: max(fewest_ticks(params) / MAX_TICKS, 1),
            scores_late=False,
        )
        return record.inherited_by(self, SkillEnv)

    @compiled_method
    def action_mask(self, state: AnyState, params: EnvParams | None = None) -> Array:
        """Return `bool[230]`, which is true for each action or skill that can begin."""
        masks = self.env.action_mask(state, self._or_default(params))

        def with_moves(state: AnyState, _: object = None) -> Array:
            world = self.world(state)
            mask = masks if masks.ndim == 1 else masks[world.selected_player]
            return move_mask(world, mask)[_MOVES]

        return (
            with_moves(state) if masks.ndim == 1 else for_each_player(self, with_moves, state, ())
        )

    def _possible_actions(self, of_game: Kinds, blocks: Kinds, machines: Kinds) -> Kinds:
        actions = self.env.capabilities.possible_actions(of_game, blocks, machines)
        moves = {*actions, TO_ROOM, TO_LOOSE_END, WAIT}
        moves |= {walk for block, walk in TO_ORE.items() if block in blocks}
        moves |= {walk for kind, walk in TO_MACHINE.items() if kind in machines}
        return tuple(skill for skill, (move, _) in enumerate(SKILLS) if move in moves)

    def _reward_bounds(self, params: EnvParams | None) -> Box:
        one = self.env.reward_space(params)
        return Box(min(one.low, MAX_TICKS * one.low), max(one.high, MAX_TICKS * one.high))

    def advance(
        self, key: Array, state: AnyState, action: ArrayLike, params: EnvParams
    ) -> tuple[Any, Outcome]:
        """Run one skill to its end. A skill that cannot begin is one tick of `NOOP`."""
        skill = jnp.asarray(action).astype(jnp.int32)
        skill = jnp.where((skill >= 0) & (skill < len(SKILLS)), skill, 0)
        move, length = jnp.asarray(_MOVES)[skill], jnp.asarray(_LENGTHS)[skill].min()

        def next_of_player(state: AnyState, params: EnvParams) -> tuple[Array, Array]:
            world = self.world(state)
            its_move = move[world.selected_player] if self.action_shape else move
            chosen, can = next_action(world, params, its_move, self.offers_done)
            return jnp.where(can | (its_move < NUM_ACTIONS), chosen, Action.NOOP), can

        @jax.jit  # so that it is traced once
        def one_tick(now: _RunningSkill) -> _RunningSkill:
            chosen, each_can = for_each_player(self, next_of_player, now.state, params)
            tick_key, can = jax.random.fold_in(key, now.ticks), each_can.all()
            state, outcome = self.env.advance(tick_key, now.state, chosen, params)
            if not self.env.capabilities.is_direct:  # a wrapper may have passed on another action
                chosen = outcome.info.get("actions", self.world(state).last_action[None])[-1]
            rewards, weight = _rewards(outcome), jnp.float32(params.discount) ** now.ticks
            is_now = np.arange(MAX_TICKS).reshape(-1, *[1] * move.ndim) == now.ticks
            after = _RunningSkill(
                state,
                outcome,
                jax.tree.map(jnp.add, now.rewards, rewards),
                jax.tree.map(lambda total, more: total + weight * more, now.discounted, rewards),
                jnp.where(is_now, chosen, now.actions),
                now.ticks + 1,
                can & (now.ticks + 1 < length) & ~outcome.terminated & ~outcome.truncated,
            )
            happens = now.running & (can | (now.ticks == 0))
            stopped = now._replace(running=jnp.bool_(False))
            kept: _RunningSkill = jax.tree.map(
                lambda a, b: jnp.where(happens, a, b), after, stopped
            )
            return kept

        like = jax.eval_shape(self.env.advance, key, state, move, params)[1]
        blank = jax.tree.map(jnp.zeros_like, like)
        nothing, none = _rewards(blank), jnp.zeros((MAX_TICKS, *move.shape), jnp.int32)
        first = _RunningSkill(state, blank, nothing, nothing, none, jnp.int32(0), jnp.bool_(True))
        end = lax.while_loop(lambda now: anywhere(now.running), one_tick, first)
        rewards = dict(end.rewards)
        of_skill = {"ticks": end.ticks, "actions": end.actions, "discounted": end.discounted}
        return end.state, end.last._replace(
            reward=rewards.pop("reward"), info=end.last.info | rewards | of_skill
        )


def _skill_number(action: Any) -> Any:
    if isinstance(action, list | tuple):  # a team's
        return np.array([_skill_number(one) for one in action])
    is_skill = isinstance(action, str) and in_full(action) in _NUMBERS
    return _NUMBERS[in_full(action)] if is_skill else numbered(action)


def _rewards(outcome: Outcome) -> dict[str, Any]:
    terms = {key: value for key, value in outcome.info.items() if key == "reward_terms"}
    return {"reward": outcome.reward, **terms}
