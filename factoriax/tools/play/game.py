"""An episode that goes on one action at a time, and can be saved as a recording."""

from typing import Any

import jax
import numpy as np
from jax import Array

from factoriax.common.compiling import compiled_method
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.recordings.recording import Recording
from factoriax.game.render.hud import Scene


@compiled_method
def _start(env: FactoriaxEnv, key: Array, params: EnvParams) -> tuple[EnvState, Array, Array]:
    state = env.start(key, params)
    return state, env.action_mask(state, params), env.level.score_of(state)


@compiled_method
def _step(env: FactoriaxEnv, key: Array, state: EnvState, action: Array, params: EnvParams) -> Any:
    state, outcome = env.advance(key, state, action, params)
    return state, env.action_mask(state, params), outcome._replace(reward=outcome.reward.mean())


class Game:
    def __init__(self, env: FactoriaxEnv, params: EnvParams, seed: int) -> None:
        self.env, self.params, self.key = env, params, jax.random.key(seed)
        self.start, self.legal, score = jax.device_get(_start(env, self.key, params))
        idle = np.zeros(env.action_shape, np.int32)
        _step(env, self.key, self.start, idle, params)  # compiles before the first key press
        self.scene = Scene(
            env.level.name, params, self.start, dict.fromkeys(env.achievement_ids), score=score
        )
        self.over = False
        self._history: list[Any] = []  # of actions

    def __len__(self) -> int:
        return len(self._history)

    def step(self, action: int | list[int]) -> None:
        if self.over:
            return
        before = self.scene
        after = _step(self.env, self.key, before.state, np.array(action, np.int32), self.params)
        state, self.legal, (reward, terminated, truncated, info) = jax.device_get(after)
        self.over = bool(terminated | truncated)
        self._history.append(action)
        unlock_steps = {
            id_: len(self) if step is None and state.achievements_unlocked[bit] else step
            for bit, (id_, step) in enumerate(before.unlock_steps.items())
        }
        total = before.total_reward + float(reward)
        self.scene = Scene(
            before.title, self.params, state, unlock_steps, action, reward, total, info["score"]
        )

    def recording(self) -> Recording:
        return Recording.from_actions(self.env, self.params, self.start, self._history)
