"""The observation that a config's `observation` section describes."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from factoriax.errors import InputError
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.levels.level import Level
from factoriax.trainer.config.schema import ObservationConfig
from factoriax.trainer.plugins import TARGET, BrokenRuleError, blamed, check_call, function_from


def common_view(view: ObservationConfig, levels: Sequence[Level]) -> ObservationConfig:
    """With what is left open filled in. A mix gets a view that covers its levels' own."""
    own = {level.observation for level in levels}
    mixed, name, radius = len(levels) > 1, view.name, view.radius
    if view._target_:
        if name is not None:
            raise InputError(f"observation={name} and observation._target_ both name one. Set one.")
        takes = inspect.signature(observation_of(view)).parameters
        if radius is None and type(getattr(takes.get("radius"), "default", None)) is int:
            radius = takes["radius"].default
    elif name is None and mixed:
        name = "x_ray_local" if any(n.startswith("x_ray") for n in own) else "superficial_local"
    elif name is None:
        (name,) = own
    radius = max(level.radius for level in levels) if radius is None else radius
    view = dataclasses.replace(view, name=name, radius=radius)
    targets, names = max(level.mission_length or 0 for level in levels), view.levels
    if not mixed:  # what changes nothing is not stored, so that equal runs have equal configs
        targets = None if view.targets == targets else view.targets  # type: ignore[assignment]
        return dataclasses.replace(view, targets=targets, levels=names or None)
    if names is None:
        names = tuple(level.name for level in levels) if _has_room(view, levels[0]) else ()
    targets = targets if view.targets is None else view.targets
    return dataclasses.replace(view, targets=targets, levels=names)


def _has_room(view: ObservationConfig, level: Level) -> bool:
    """Whether the observation is flat or a dict, so that more can be added to it."""
    env = FactoriaxEnv(level, obs=observation_of(view), obs_radius=view.radius)
    obs = check_own_observation(env)
    return isinstance(obs, Mapping) or obs.ndim == 1


def observation_of(view: ObservationConfig) -> Any:
    """A name or a function, as `FactoriaxEnv` takes it."""
    if not view._target_:
        return view.name
    data = {TARGET: view._target_, **view.arguments}
    function = function_from(data, "observation", "observation")
    radius = {"radius": 0} if "radius" in inspect.signature(function).parameters else {}
    check_call(function, "observation", ("state", "params", "player_idx"), radius)
    return function


def check_own_observation(env: FactoriaxEnv) -> Any:
    """Traces the function by itself, so that an error names it. Gives the shapes of its result."""

    def observe() -> Any:
        state = env.start(jax.random.key(0), env.default_params)
        takes_radius = "radius" in inspect.signature(env.obs_fn).parameters
        radius = {"radius": env.obs_radius} if takes_radius else {}
        with blamed(env.obs_fn):
            obs = env.obs_fn(state, env.default_params, state.selected_player, **radius)
            _require_arrays(obs)
        return obs

    return jax.eval_shape(observe)


def _require_arrays(obs: Any) -> None:
    if isinstance(obs, Mapping) and obs:
        for part in obs.values():
            _require_arrays(part)
    elif not isinstance(obs, jax.Array | np.ndarray):
        raise BrokenRuleError(f"It must return an array or a dict of arrays, not {obs!r:.40}.")
