"""An observation that has the same shape on several levels, and says which one is played."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from factoriax.errors import InputError
from factoriax.game.engine.constants import MACHINES
from factoriax.game.engine.observations import IntegerView
from factoriax.game.env.base import Environment, Obs
from factoriax.game.env.capabilities import Capabilities
from factoriax.game.env.wrappers import Wrapper


class MixedObservation(Wrapper):
    """Pads the mission with zeros to `targets` targets, and adds a one-hot of `levels`."""

    def __init__(self, env: Environment[Any, Any], targets: int, levels: Sequence[str]) -> None:
        super().__init__(env)
        length = (env.level and env.level.mission_length) or 0
        if targets < length:
            raise InputError(f"observation.targets must be at least {length}, for {env.name}.")
        self._padding = np.zeros((targets - length) * len(MACHINES), np.float32)
        self._flags = np.array([name == env.name for name in levels], np.float32)

    @property
    def capabilities(self) -> Capabilities:
        """The planes of a flat view still come first, so a network can still decode them."""
        record = self._passed_on().with_shortcuts(integer_view=self._integer_view)
        return record.inherited_by(self, MixedObservation)

    def _integer_view(self, state: Any, params: Any) -> IntegerView | None:
        view_of = self.env.capabilities.shortcuts.integer_view
        if self.env.level is None or (seen := view_of(state, params)) is None:
            return None
        return seen.replace(extras=jnp.concatenate([seen.extras, self._padding, self._flags]))

    def observe(self, state: Any, params: Any) -> Obs:
        obs = self.env.observe(state, params)
        if isinstance(obs, Mapping):
            mission = jnp.concatenate([obs.get("mission", self._padding[:0]), self._padding])
            if "level" in obs and self._flags.size:
                raise InputError('observation.levels adds the key "level": rename yours.')
            added = {"mission": mission, "level": jnp.asarray(self._flags)}
            return {**obs, **{name: part for name, part in added.items() if part.size}}
        if obs.ndim == 1:
            return jnp.concatenate([obs, self._padding, self._flags], dtype=obs.dtype)
        if self._flags.size:
            raise InputError("observation.levels needs an observation that is flat, or a dict.")
        return obs
