"""The wrappers that a config's `wrappers` section names."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from factoriax.errors import InputError
from factoriax.game.env.base import Environment, Outcome, shapes_of
from factoriax.game.env.wrappers import Wrapper
from factoriax.trainer.plugins import (
    PARTIAL,
    TARGET,
    BrokenRuleError,
    blamed,
    instantiate,
    require_shapes,
)


def wrapped(env: Environment[Any, Any], wrappers: Mapping[str, Any]) -> Environment[Any, Any]:
    """Return the environment inside each wrapper in turn. A section that is null is left out."""
    for name, section in wrappers.items():
        if section is None:
            continue
        if not (isinstance(section, Mapping) and section.get(TARGET)):
            raise InputError(f"wrappers.{name} needs a _target_: a subclass of factoriax.Wrapper.")
        wrap = instantiate({**section, PARTIAL: True}, f"wrappers.{name}")
        with blamed(section[TARGET]):
            env = _checked(wrap(env))
    return env


def _checked(env: Any) -> Wrapper:
    """Trace a step by itself, so that an error names the wrapper."""
    if not (isinstance(env, Wrapper) and "env" in vars(env)):
        raise BrokenRuleError("It must give a factoriax.Wrapper that calls super().__init__(env).")

    def step(state: Any) -> None:
        action, params = jnp.zeros(env.action_shape, jnp.int32), env.default_params
        match env.advance(jax.random.key(0), state, action, params):
            case (following, Outcome() as outcome):
                require_shapes("The state from its advance", following, state)
                require_shapes("Its reward", outcome.reward, action.astype(jnp.float32))
            case _:
                raise BrokenRuleError("Its advance must return the next state and an Outcome.")
        require_shapes("Its mask", env.action_mask(state, params), jnp.ones(env.num_actions, bool))

    jax.eval_shape(step, shapes_of(env)[1])
    return env
