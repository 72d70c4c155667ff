"""Calling the Flax modules that `agent.network` and `agent.core` name, and checking the results."""

from typing import Any

import flax.linen as nn
import jax
from jax import Array

from factoriax.plugins import BrokenRuleError, blamed, require_shapes


def features(network: nn.Module, name: str, obs: Any) -> Array:
    with blamed(network):
        found: Array = _call(network, name, obs)
        _require_rank(found, jax.tree.leaves(obs)[0].shape[:1], "[batch, n]")
    return found


def initial_carry(core: Any, batch: int) -> Any:
    with blamed(core, "initial_carry"):
        return core.initial_carry(batch)


def recall(core: nn.Module, name: str, carry: Any, x: Array, ended: Array) -> tuple[Any, Array]:
    with blamed(core):
        following, recalled = _call(core, name, carry, x, ended)
        require_shapes("Its carry", following, carry)
        _require_rank(recalled, ended.shape, "[steps, batch, n]")
    return following, recalled


def _call(module: nn.Module, name: str, *arguments: Any) -> Any:
    bound = module.copy(name=name)
    result = bound(*arguments)
    if others := sorted(bound.variables.keys() - {"params", "labels"}):
        raise BrokenRuleError(f"It keeps {others[0]}, and only params are trained and saved.")
    return result


def _require_rank(found: Any, leading: tuple[int, ...], wanted: str) -> None:
    shape = getattr(found, "shape", None)
    if shape is None or shape[:-1] != leading:
        has = type(found).__name__ if shape is None else list(shape)
        given = f"for {' x '.join(map(str, leading))} observations"
        raise BrokenRuleError(f"It must return features of shape {wanted}, not {has} {given}.")
