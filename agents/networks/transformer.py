"""The gated Transformer-XL (Parisotto et al., 2020), as a memory for `agent.core`."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.plugins import BrokenRuleError

Carry = dict[str, Array]


def _dense(name: str, size: int, bias: bool = False) -> nn.Dense:
    return nn.Dense(size, use_bias=bias, name=name)


class _Gate(nn.Module):
    """A GRU's update in place of a residual sum. It starts nearly shut, as the identity."""

    @nn.compact
    def __call__(self, x: Array, y: Array) -> Array:
        size = x.shape[-1]
        both = _dense("gates", 2 * size)(jnp.concatenate([x, y], axis=-1))
        reset, update = jnp.split(both, 2, axis=-1)
        update = nn.sigmoid(update - self.param("bias", nn.initializers.constant(2.0), (size,)))
        new = _dense("candidate", size)(jnp.concatenate([nn.sigmoid(reset) * x, y], axis=-1))
        return (1 - update) * x + update * jnp.tanh(new)


class _Attention(nn.Module):
    """From the last `T` of `[B, S, size]` steps to those that a `[B, T, S]` mask allows."""

    heads: int

    @nn.compact
    def __call__(self, x: Array, allowed: Array) -> Array:
        (batch, steps, span), size = allowed.shape, x.shape[-1]
        context, shape = span - steps, (self.heads, size // self.heads)
        query = _dense("query", size)(x[:, context:]).reshape(batch, steps, *shape)
        key, value = (_dense(n, size)(x).reshape(batch, span, *shape) for n in ("key", "value"))
        # Positions are relative: a sinusoid of how many steps ago a key was seen.
        angles = np.arange(context + 1)[:, None] * 1e-4 ** (np.arange(0, size, 2) / size)
        waves = np.concatenate([np.sin(angles), np.cos(angles)], axis=1, dtype=np.float32)
        ago = np.clip(context + np.arange(steps)[:, None] - np.arange(span), 0, context)
        position = _dense("position", size)(waves).reshape(-1, *shape)[ago]
        u, v = (self.param(f"{n}_bias", nn.initializers.zeros, shape) for n in ("key", "position"))
        scores = jnp.einsum("bthd,bshd->bhts", query + u, key)
        scores += jnp.einsum("bthd,tshd->bhts", query + v, position)
        weights = nn.softmax(jnp.where(allowed[:, None], scores / shape[1] ** 0.5, -1e9))
        read = jnp.einsum("bhts,bshd->bthd", weights, value)
        return _dense("out", size)(read.reshape(batch, steps, size))


class _Block(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, inputs: Array, allowed: Array) -> Array:
        x, size = inputs[:, -allowed.shape[1] :], inputs.shape[-1]
        attend = _Attention(self.heads, name="attention")
        read = attend(nn.LayerNorm(name="attention_norm")(inputs), allowed)
        x = _Gate(name="attention_gate")(x, nn.relu(read))
        hidden = nn.relu(_dense("hidden", size, True)(nn.LayerNorm(name="hidden_norm")(x)))
        return _Gate(name="hidden_gate")(x, nn.relu(_dense("out", size, True)(hidden)))


class GatedTransformerXL(nn.Module):
    """The gated Transformer-XL (Parisotto et al., 2020), as a memory for `agent.core`.

    Each layer attends to its own inputs of the episode's latest steps, which the carry keeps. So it
    recalls up to `layers * context` steps.

    Attributes:
        size: The width of each layer. It must be a multiple of twice the heads.
        layers: How many blocks of attention there are.
        heads: How many heads of attention each block has.
        context: How many earlier steps each block attends to.
    """

    size: int = 64
    layers: int = 2
    heads: int = 2
    context: int = 16

    @nn.nowrap
    def initial_carry(self, batch: int) -> Carry:
        """Return the memory of `batch` episodes that have seen nothing yet."""
        if min(self.size, self.layers, self.heads, self.context) < 1:
            raise BrokenRuleError("Its size, layers, heads and context must be above 0.")
        if self.size % (2 * self.heads):
            raise BrokenRuleError("Its size must be a multiple of twice its heads.")
        return {
            "inputs": jnp.zeros((batch, self.layers, self.context, self.size), jnp.float32),
            "seen": jnp.zeros((batch, self.context), bool),  # which of them are of this episode
        }

    @nn.compact
    def __call__(self, carry: Carry, x: Array, ended: Array) -> tuple[Carry, Array]:
        """Run over sequences of steps.

        Args:
            carry: The memory before the first step.
            x: `[T, B, n]`, the torso's features.
            ended: `bool[T, B]`, true at an episode's last step. No later step attends to that
                episode.

        Returns:
            The memory after the last step, and the `[T, B, size]` outputs.
        """
        steps, context = len(ended), self.context
        ends = jnp.cumsum(ended.T, axis=1)
        episode = ends - ended.T  # counted from the one that the carry is of
        of_keys = jnp.concatenate([jnp.where(carry["seen"], 0, -1), episode], axis=1)
        ago = context + np.arange(steps)[:, None] - np.arange(context + steps)
        allowed = (episode[..., None] == of_keys[:, None]) & (ago >= 0) & (ago <= context)

        x, kept = _dense("embedding", self.size, True)(x.swapaxes(0, 1)), []
        for layer in range(self.layers):
            inputs = jnp.concatenate([carry["inputs"][:, layer], x], axis=1)
            kept.append(inputs[:, steps:])
            x = _Block(self.heads, name=f"layer{layer}")(inputs, allowed)
        following = {"inputs": jnp.stack(kept, axis=1), "seen": of_keys[:, steps:] == ends[:, -1:]}
        return following, x.swapaxes(0, 1)
