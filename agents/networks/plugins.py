"""Calling the Flax modules that `agent.network` and `agent.core` name, and checking the results."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
from jax import Array

from factoriax.plugins import BrokenRuleError, blamed, require_shapes
from factoriax.training import Carry, Obs

from ..encoders import Encoder
from .layers import Layers


def outputs(
    layers: Layers, name: str, obs: Obs, encoder: Encoder, sizes: dict[str, int], served: list[str]
) -> dict[str, Array]:
    """Return the network's outputs by head, and its `features` for the rest of those `served`."""
    assert layers.network is not None
    batch = len(jax.tree.leaves(obs)[0])
    with blamed(layers.network):
        result = _call(layers.network, name, encoder.network_input(obs))
        found = dict(result) if isinstance(result, Mapping) else {"features": result}
        for head in [key for key in found if key != "features"]:
            if head not in sizes:
                raise BrokenRuleError(
                    f"It gives {head!r}. Choose from: {', '.join(sizes)}, features."
                )
            by_action = sizes[head] == encoder.num_choices
            wanted = [batch, encoder.num_actions if by_action else sizes[head]]
            if (shape := list(getattr(found[head], "shape", ()))) != wanted:
                raise BrokenRuleError(f"Its {head} must have the shape {wanted}, not {shape}.")
            found[head] = encoder.by_choice(obs, found[head]) if by_action else found[head]
        if any(head not in found for head in served):
            _require_rank(found.get("features"), (batch,), "[batch, n]")
        elif layers.has_memory:
            raise BrokenRuleError(f"It gives {' and '.join(served)}, so no head reads the memory.")
    return found


def initial_carry(core: Any, batch: int) -> Carry:
    with blamed(core, "initial_carry"):
        return core.initial_carry(batch)


def recall(core: nn.Module, name: str, carry: Carry, x: Array, ended: Array) -> tuple[Carry, Array]:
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
