"""The LSTM (Hochreiter and Schmidhuber, 1997), as a memory for `agent.core`."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from factoriax.plugins import BrokenRuleError

from .dense import Dense
from .gates import keeping_bias

Carry = dict[str, Array]


class LSTM(nn.Module):
    """One layer of an LSTM with forget gates, as a memory for `agent.core`.

    It has the equations of Flax's `LSTMCell`, but multiplies the inputs of all the steps at once.

    Attributes:
        size: How many cells it has.
    """

    size: int = 64

    @nn.nowrap
    def initial_carry(self, batch: int) -> Carry:
        """Return the `cell` and the `output`, each `float32[batch, size]`, of new episodes."""
        if self.size < 1:
            raise BrokenRuleError("Its size must be above 0.")
        return {name: jnp.zeros((batch, self.size), jnp.float32) for name in ("cell", "output")}

    @nn.compact
    def __call__(self, carry: Carry, x: Array, ended: Array) -> tuple[Carry, Array]:
        """Run over sequences of steps.

        Args:
            carry: The memory before the first step.
            x: `[T, B, n]`, the torso's features.
            ended: `bool[T, B]`, true at an episode's last step, after which the memory is cleared.

        Returns:
            The memory after the last step, and the `[T, B, size]` outputs.
        """
        size, bias = self.size, keeping_bias(self.size)
        recurrent = self.param("recurrent", nn.initializers.orthogonal(2.0), (size, 4 * size))

        def advance(carry: Carry, step: tuple[Array, Array]) -> tuple[Carry, Array]:
            sums, last = step
            write, keep, candidate, show = jnp.split(sums + carry["output"] @ recurrent, 4, axis=-1)
            written = nn.sigmoid(write - bias) * jnp.tanh(candidate)
            cell = nn.sigmoid(keep + bias) * carry["cell"] + written
            following = {"cell": cell, "output": nn.sigmoid(show) * jnp.tanh(cell)}
            cleared = jax.tree.map(lambda a: jnp.where(last[:, None], 0, a), following)
            return cleared, following["output"]

        sums = Dense(4 * size, "float32", 2.0, name="input")(x)
        return jax.lax.scan(advance, carry, (sums, ended))
