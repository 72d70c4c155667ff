"""Our environments through Gymnasium. Importing this registers `factoriax/<level>-v0` for each
level that is for one player.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import WrapperSpec

from factoriax import LEVELS, Environment, Level
from factoriax.engine.observations import rgb
from factoriax.env.adapters import gymnasium_common as common
from factoriax.env.adapters.gymnasium_vector import GymnasiumVectorEnv
from factoriax.factories import FACTORY_LEVELS
from factoriax.settings import flatten

__all__ = ["GymnasiumEnv", "GymnasiumVectorEnv"]


class GymnasiumEnv(common.OwnSeed, gymnasium.Env[Any, int]):
    """Takes a level with the options of `make` or `make_factory`, or an `Environment`."""

    metadata = {**common.METADATA}  # noqa: RUF012

    def __init__(
        self,
        level: Level | str | Environment[Any, Any],
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self._env, self.render_mode = common.build(level, **options), render_mode
        self.params = common.limited(self._env.default_params, render_mode, max_episode_steps)
        self.observation_space = common.observation_space(self._env)
        self.action_space = gymnasium.spaces.Discrete(self._env.num_actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        common.refuse_stale_fork()
        common.warn_of_unused(options)
        super().reset(seed=seed)
        self._key = common.draw_key(self.np_random)
        obs, self._state = self._env.reset(self._key, self.params)
        return common.on_host(obs), {"action_mask": self.action_masks().astype(np.int8)}

    def step(self, action: int | str) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        common.refuse_stale_fork()
        given = self._key, self._state, np.int32(self._env.action_number(action)), self.params
        self._key, self._state, seen = common.advance(self._env, *given)
        obs, mask, (reward, terminated, truncated, info) = common.on_host(seen)
        info = flatten(info, separator="/") | {"action_mask": mask.astype(np.int8)}
        return obs, float(reward), bool(terminated), bool(truncated), info

    def action_masks(self) -> np.ndarray:
        """Return `bool[num_actions]`, under the name that sb3-contrib looks for."""
        return np.array(self._env.action_mask(self._state, self.params))

    def render(self) -> Any:
        world = self._env.world
        return rgb(world(self._state), recipes=self.params.recipes) if self.render_mode else None


class ShareTimeLimit(gymnasium.Wrapper[Any, int, Any, int], gymnasium.utils.RecordConstructorArgs):
    """Hands the limit of Gymnasium's `TimeLimit` to the game, whose clock and rewards need it."""

    def __init__(self, env: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        own = env.unwrapped
        own.params = common.limited(own.params, None, env.spec and env.spec.max_episode_steps)


class _NotForBatches(tuple[WrapperSpec, ...]):
    """`make_vec` refuses a spec that counts any wrappers, and gives a batch the limit itself."""

    def __len__(self) -> int:
        return 0


for _name in (*(name for name in LEVELS if (LEVELS[name].players or 1) == 1), *FACTORY_LEVELS):
    gymnasium.register(
        f"factoriax/{_name}-v0",
        entry_point=f"{__name__}:GymnasiumEnv",
        vector_entry_point=f"{__name__}:GymnasiumVectorEnv",
        additional_wrappers=_NotForBatches([ShareTimeLimit.wrapper_spec()]),
        kwargs={"level": _name},
    )
