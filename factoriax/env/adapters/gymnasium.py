"""Our levels through Gymnasium. Importing this registers `factoriax/<level>-v0` for each."""

from typing import Any, ClassVar

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from jax import Array

from factoriax import LEVELS, FactoriaxEnv, Level, VectorEnv, make
from factoriax.engine.observations import rgb
from factoriax.errors import UnknownNameError
from factoriax.settings import flatten


def _spaces(env: FactoriaxEnv) -> tuple[gymnasium.spaces.Box, gymnasium.spaces.Discrete]:
    box = env.observation_space()
    observations = gymnasium.spaces.Box(box.low, box.high, box.shape, np.dtype(box.dtype).type)
    return observations, gymnasium.spaces.Discrete(env.num_actions)


def _draw_key(random: np.random.Generator) -> Array:
    return jax.random.key(int(random.integers(2**32)))


def _plain(info: dict[str, Any]) -> dict[str, Any]:
    return {key: np.array(value) for key, value in flatten(info, separator="/").items()}


class GymnasiumEnv(gymnasium.Env[np.ndarray, int]):
    """`options` are those of `factoriax.make`. The mask is `info["action_mask"]`, as `int8`."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}  # type: ignore[misc]

    def __init__(self, level: Level | str, render_mode: str | None = None, **options: Any) -> None:
        if render_mode not in (None, "rgb_array"):
            raise UnknownNameError.among("render_mode", render_mode, ["rgb_array"])
        self._env, self._params = make(level, **options)
        self.observation_space, self.action_space = _spaces(self._env)
        self.render_mode = render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._key = _draw_key(self.np_random)
        obs, self._state = self._env.reset(self._key, self._params)
        return np.array(obs), {"action_mask": self.action_masks().astype(np.int8)}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        obs, self._state, reward, terminated, info = self._env.step_env(
            self._key, self._state, np.int32(action), self._params
        )
        truncated = not terminated and int(self._state.timestep) >= self._params.max_timesteps
        info = _plain(info) | {"action_mask": self.action_masks().astype(np.int8)}
        return np.array(obs), float(reward), bool(terminated), bool(truncated), info

    def action_masks(self) -> np.ndarray:
        """`bool[87]`, under the name that sb3-contrib looks for."""
        return np.array(self._env.action_mask(self._state, self._params))

    def render(self) -> Any:
        return rgb(self._state) if self.render_mode else None


class GymnasiumVectorEnv(gymnasium.vector.VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Resets a finished episode in the same step, with its last view in `info["final_obs"]`."""

    metadata: ClassVar[dict[str, Any]] = {"autoreset_mode": AutoresetMode.SAME_STEP}  # type: ignore[misc]

    def __init__(self, level: Level | str, num_envs: int, **options: Any) -> None:
        env, self._params = make(level, **options)
        self._envs, self.num_envs = VectorEnv(env, num_envs), num_envs
        self.single_observation_space, self.single_action_space = _spaces(env)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        obs, self._batch = self._envs.reset(_draw_key(self.np_random), self._params)
        return np.array(obs), self._with_mask({})

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        obs, self._batch, reward, terminated, truncated, found = self._envs.step(
            _draw_key(self.np_random), self._batch, np.asarray(actions, np.int32), self._params
        )
        final = np.array(found.pop("final_observation"))
        info, done = self._with_mask(_plain(found)), np.array(terminated | truncated)
        if done.any():
            ended = _plain(found)
            ended |= {f"_{key}": done for key in ended}
            info |= {
                "final_obs": final,
                "_final_obs": done,
                "final_info": ended,
                "_final_info": done,
            }
        return np.array(obs), np.array(reward), np.array(terminated), np.array(truncated), info

    def action_masks(self) -> np.ndarray:
        return np.array(self._envs.action_mask(self._batch, self._params))

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        """Beside each key, Gymnasium expects `_key`: which environments have it."""
        info = info | {"action_mask": self.action_masks().astype(np.int8)}
        return info | {f"_{key}": np.ones(self.num_envs, bool) for key in info}


for _name in LEVELS:
    gymnasium.register(
        f"factoriax/{_name}-v0",
        entry_point=f"{__name__}:GymnasiumEnv",
        vector_entry_point=f"{__name__}:GymnasiumVectorEnv",
        kwargs={"level": _name},
    )
