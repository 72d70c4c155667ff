"""A Flax NNX module where a setting takes a Linen one."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
from flax import nnx
from jax import Array

from factoriax.errors import InputError
from factoriax.trainer.plugins import BrokenRuleError, name_of, signature_of


def as_linen(value: Callable[..., Any], key: str) -> Any:
    """What builds an NNX module from `rngs`, as a Linen module. Anything else stays as it is."""
    if isinstance(value, nnx.Module):
        raise InputError(
            f"{name_of(value)} must take rngs, and {key} must leave it unset: "
            "a run draws the first weights from its seed."
        )
    if "rngs" not in signature_of(value).parameters:
        return value
    if len(unset := _unset(value)) > 1:
        raise InputError(
            f"{name_of(value)} gets the size of its input as {unset[0]}, and {key} must give its "
            f"other arguments: {', '.join(unset[1:])}."
        )
    return _FromNnx(value)


def _unset(build: Callable[..., Any]) -> list[str]:
    return [
        name
        for name, p in signature_of(build).parameters.items()
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        if name != "rngs"
    ]


class _FromNnx(nn.Module):
    """Unlike Flax's `ToLinen`, it learns its input's size when called, and stores plain arrays
    under names that are all text.
    """

    func: Callable[..., nnx.Module]

    @nn.nowrap
    def _built(self, key: Array, size: Any) -> Any:
        return self.func(**dict.fromkeys(_unset(self.func), size), rngs=nnx.Rngs(key))

    @nn.nowrap
    def initial_carry(self, batch: int) -> Any:
        return self._built(jax.random.key(0), 1).initial_carry(batch)

    @nn.compact
    def __call__(self, *inputs: Any) -> Any:
        """A network gets `(obs)`, and a memory `(carry, x, ended)`."""
        batch = inputs[0] if len(inputs) == 1 else inputs[1]
        size = jax.tree.map(lambda leaf: leaf.shape[-1] if leaf.ndim > 1 else 1, batch)
        if self.is_initializing():
            for name, first in _params(self._built(self.make_rng("params"), size)).items():
                self.put_variable("params", name, first.get_value())
        module = self._built(jax.random.key(0), size)  # the compiler drops the weights drawn here
        for name, param in _params(module).items():
            param.set_value(self.get_variable("params", name))
        return module(*inputs)


def _params(module: nnx.Module) -> dict[str, nnx.Variable[Any]]:
    found = {
        "-".join(map(str, path)): node
        for path, node in nnx.iter_graph(module)
        if isinstance(node, nnx.Variable)
    }
    for name, variable in found.items():
        if not isinstance(variable, nnx.Param):
            raise BrokenRuleError(f"It keeps {name}, and only params are trained and saved.")
    return found
