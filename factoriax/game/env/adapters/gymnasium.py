"""Our environments through Gymnasium. Importing this registers `factoriax/<level>-v0` for each
level that is for one player.
"""

import functools
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.envs.registration import WrapperSpec

from factoriax.common.compiling import compiled_method
from factoriax.common.settings import flatten
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.picture.overview import rgb
from factoriax.game.env.adapters import gymnasium_common as common
from factoriax.game.env.adapters.gymnasium_vector import GymnasiumVectorEnv
from factoriax.game.env.adapters.learners import with_discount
from factoriax.game.env.adapters.packing import pack
from factoriax.game.env.base import Environment, action_number
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.levels import LEVELS
from factoriax.game.levels.level import Level

__all__ = ["GymnasiumEnv", "GymnasiumVectorEnv", "ShareTimeLimit"]

_PUBLIC_MODULE = "factoriax.env.adapters.gymnasium"


@functools.lru_cache(256)
def _placed(action: int) -> jax.Array:
    return jax.device_put(np.int32(action))


@compiled_method
def _reset(env: Environment[Any, Any], seed: Any, settings: Any) -> Any:
    key, params = jax.random.key(seed), settings[1].unpack(settings[0])
    obs, state = env.reset(key, params)
    return pack((key, state)), pack((obs, env.action_mask(state, params)))


@compiled_method
def _step(env: Environment[Any, Any], now: Any, settings: Any, action: Any) -> Any:
    """Run `advance` on packed trees. Return the next key and state, and all that the host needs."""
    (key, state), params = now[1].unpack(now[0]), settings[1].unpack(settings[0])
    key, after, (obs, mask, (*ends, info)) = common.advance(env, key, state, action, params)
    seen = obs, mask, ends, flatten(info, separator="/")
    return pack((key, after)), pack(seen)


class GymnasiumEnv(common.OwnSeed, common.SpecWithLimit, gymnasium.Env[Any, int]):
    """One episode at a time behind Gymnasium's interface, with NumPy observations.

    `gymnasium.make("factoriax/<level>-v0")` builds one. Every `info` has `action_mask`, and the
    entries of an `Outcome`'s, with nested keys joined by "/".

    Attributes:
        params: The environment's settings. Assign new ones to change them.
    """

    metadata = {**common.METADATA}  # noqa: RUF012

    def __init__(
        self,
        level: Level | str | Environment[Any, Any],
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        *,
        discount: float | None = None,
        **options: Any,
    ) -> None:
        """Build the environment.

        Args:
            level: A level as `factoriax.make` takes it, or an `Environment` for one player.
            render_mode: `"rgb_array"` makes `render` give pictures of the map.
            max_episode_steps: Replaces the level's time limit, for its clock and its rewards too.
            discount: Your learner's discount, which the shaped rewards must share.
            **options: Those of `make`, or of `make_factory`. An `Environment` takes none.

        Raises:
            InputError: If an option is unknown or out of range, or the level is for a team.
        """
        self._env, self.render_mode = common.build(level, **options), render_mode
        params = with_discount(self._env.default_params, discount)
        self.params = common.limited(params, render_mode, max_episode_steps)
        self._now: Any = None  # the packed key and state
        self._packed: tuple[Any, Any] = (), None  # `params` as it was last packed, and the result
        self.observation_space = common.observation_space(self._env)
        self.action_space = gymnasium.spaces.Discrete(self._env.num_actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode.

        Args:
            seed: Seeds this episode's layout and those of all later ones.
            options: Unused. Any that are given cause a warning.

        Returns:
            The first observation, and an `info` in which all but `action_mask` is zero.
        """
        common.refuse_stale_fork()
        common.warn_of_unused(options)
        super().reset(seed=seed)
        self._now, (seen, layout) = _reset(
            self._env, common.draw_seed(self.np_random), self._settings()
        )
        obs, self._mask = layout.unpack(np.array(seen))
        info = {name: zeros.copy() for name, zeros in self._blank_info.items()}
        return obs, info | {"action_mask": self._mask.astype(np.int8)}

    @functools.cached_property
    def _blank_info(self) -> dict[str, np.ndarray]:
        return common.blank_info(self._env, self.params)

    def _settings(self) -> Any:
        # Ours are frozen. Another game's may have been changed in place.
        if self._packed[0] is not self.params or not isinstance(self.params, EnvParams):
            self._packed = self.params, pack(self.params)
        return self._packed[1]

    def step(self, action: int | str) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one action, given by its number or its name. This never resets.

        Returns:
            `obs, reward, terminated, truncated, info`.

        Raises:
            gymnasium.error.ResetNeeded: If `reset` has not been called.
        """
        common.refuse_stale_fork()
        common.require_reset(self._now)
        number = int(action_number(self._env, action))
        self._now, (seen, layout) = _step(self._env, self._now, self._settings(), _placed(number))
        obs, self._mask, (reward, terminated, truncated), info = layout.unpack(np.array(seen))
        info["action_mask"] = self._mask.astype(np.int8)
        return obs, float(reward), bool(terminated), bool(truncated), info

    def action_masks(self) -> np.ndarray:
        """Return `bool[num_actions]`, under the name that sb3-contrib looks for."""
        common.require_reset(self._now)
        return self._mask.copy()

    def render(self) -> Any:
        """Return the map as `uint8[height, width, 3]`, or None without a `render_mode`."""
        if self.render_mode is None:
            return None
        common.require_reset(self._now)
        _, state = self._now[1].unpack(np.array(self._now[0]))
        return rgb(self._env.world(state), recipes=self.params.recipes)


class ShareTimeLimit(gymnasium.Wrapper[Any, int, Any, int], gymnasium.utils.RecordConstructorArgs):
    """Hands the limit of Gymnasium's `TimeLimit` to the game, whose clock and rewards need it."""

    # Gymnasium names a wrapper's module in its specs, which datasets store.
    __module__ = _PUBLIC_MODULE

    def __init__(self, env: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        game = env.unwrapped
        game.params = common.limited(game.params, None, env.spec and env.spec.max_episode_steps)


class _NotForBatches(tuple[WrapperSpec, ...]):
    """`make_vec` refuses a spec that counts any wrappers, and gives a batch the limit itself."""

    def __len__(self) -> int:
        return 0


for _name in (*(name for name in LEVELS if (LEVELS[name].players or 1) == 1), *FACTORY_LEVELS):
    gymnasium.register(
        f"factoriax/{_name}-v0",
        entry_point=f"{_PUBLIC_MODULE}:GymnasiumEnv",
        vector_entry_point=f"{_PUBLIC_MODULE}:GymnasiumVectorEnv",
        additional_wrappers=_NotForBatches([ShareTimeLimit.wrapper_spec()]),
        kwargs={"level": _name},
    )
