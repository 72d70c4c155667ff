"""One compiled batch as a Stable-Baselines3 `VecEnv`. It needs `stable-baselines3` installed."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from factoriax.errors import InputError
from factoriax.game.env.adapters.gymnasium_vector import GymnasiumVectorEnv
from factoriax.game.env.base import Environment
from factoriax.game.levels.level import Level


class SB3VecEnv(VecEnv):
    """One compiled batch of `B` episodes as a Stable-Baselines3 `VecEnv`, with action masks.

    An episode is reset on the step that ends it. That step's info has `terminal_observation`,
    `is_success` and `score`.
    """

    def __init__(
        self, level: Level | str | Environment[Any, Any], num_envs: int, **options: Any
    ) -> None:
        """Build the batch.

        Args:
            level: A level as `factoriax.make` takes it, or an `Environment` for one player.
            num_envs: The number of episodes, `B`.
            **options: Those of `GymnasiumVectorEnv`, except for `autoreset_mode`.

        Raises:
            InputError: If an option is unknown or out of range, or the level is for a team.
        """
        self._batch = GymnasiumVectorEnv(level, num_envs, autoreset_mode="SameStep", **options)
        spaces = self._batch.single_observation_space, self._batch.single_action_space
        self._seed: int | None = None
        super().__init__(num_envs, *spaces)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the batch as a whole, at its next reset."""
        self._seed = seed
        return [seed] * self.num_envs

    def set_options(self, options: Any = None) -> None:
        if options:
            raise InputError("This batch takes no options at a reset.")

    def reset(self) -> Any:
        """Begin all the episodes, and return their `[B, ...]` observations."""
        obs, info = self._batch.reset(seed=self._seed)
        self._seed, self._masks = None, info["action_mask"]
        return obs

    def step_async(self, actions: np.ndarray) -> None:
        """Keep `[B]` actions for `step_wait` to take."""
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """Take those actions, and return `obs, rewards, dones` and a list of `B` infos."""
        obs, reward, terminated, truncated, info = self._batch.step(self._actions)
        self._masks, done = info["action_mask"], terminated | truncated
        infos = [{"TimeLimit.truncated": cut} for cut in (truncated & ~terminated).tolist()]
        for index in np.flatnonzero(done):
            infos[index] |= {
                "terminal_observation": jax.tree.map(np.array, info["final_obs"][index]),
                "is_success": bool(info["final_info"]["success"][index]),
                "score": float(info["final_info"]["score"][index]),
            }
        return obs, reward, done, infos

    def action_masks(self) -> np.ndarray:
        """Return `bool[B, num_actions]`, which is true for each episode's legal actions."""
        return np.array(self._masks, bool)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        """Only `action_masks` has a result for each environment. sb3-contrib asks for it so."""
        if method_name != "action_masks":
            raise AttributeError(f"This batch has no single environments to call {method_name} on.")
        return self._each(self.action_masks(), indices)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self._each([getattr(self._batch, attr_name)] * self.num_envs, indices)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(f"This batch has no single environments to set {attr_name} on.")

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return self._each([False] * self.num_envs, indices)

    def get_images(self) -> Any:
        return self._batch.render() or [None] * self.num_envs

    def close(self) -> None:
        self._batch.close()

    def _each(self, values: Any, indices: Any) -> list[Any]:
        chosen = np.arange(self.num_envs) if indices is None else np.atleast_1d(indices)
        return [values[index] for index in chosen]
