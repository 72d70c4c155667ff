"""The minimal GRU (Feng et al., 2024) with highway gates, as a memory for `agent.core`."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from factoriax.engine import by_platform
from factoriax.plugins import BrokenRuleError

from .dense import Dense
from .gates import keeping_bias

_Step = tuple[Array, Array]  # `(keep, add)`, which takes a state `h` to `keep * h + add`


class MinGRU(nn.Module):
    """The minimal GRU (Feng et al., 2024) with highway gates, as a memory for `agent.core`.

    Its gates read the input and not the state. So every product of matrices is taken for all the
    steps at once, and what is left is a linear recurrence, which a parallel scan can solve. A
    highway gate then mixes each layer's state with its input. Unlike the paper's, its candidates
    pass through `tanh`, which bounds the state.

    Attributes:
        size: The width of each layer.
        layers: How many layers there are. The gates of a later one read what an earlier recalls.
    """

    size: int = 64
    layers: int = 1

    @nn.nowrap
    def initial_carry(self, batch: int) -> Array:
        """Return the `float32[batch, layers, size]` memory of episodes that have seen nothing."""
        if min(self.size, self.layers) < 1:
            raise BrokenRuleError("Its size and its layers must be above 0.")
        return jnp.zeros((batch, self.layers, self.size), jnp.float32)

    @nn.compact
    def __call__(self, carry: Array, x: Array, ended: Array) -> tuple[Array, Array]:
        """Run over sequences of steps.

        Args:
            carry: The memory before the first step.
            x: `[T, B, n]`, the torso's features.
            ended: `bool[T, B]`, true at an episode's last step, after which the memory is cleared.

        Returns:
            The memory after the last step, and the `[T, B, size]` outputs.
        """
        begins = jnp.concatenate([jnp.zeros_like(ended[:1]), ended[:-1]])[..., None]
        x, last = Dense(self.size, "float32", 1.0, name="embedding")(x), []
        for layer in range(self.layers):
            sums = Dense(3 * self.size, "float32", 3**0.5, name=f"layer{layer}")(x)
            candidate, keep, highway = jnp.split(sums, 3, axis=-1)
            keep, highway = nn.sigmoid(keep + keeping_bias(self.size)), nn.sigmoid(highway)
            written = (1 - keep) * jnp.tanh(candidate)
            states = linear_recurrence(jnp.where(begins, 0, keep), written, carry[:, layer])
            last.append(jnp.where(ended[-1, :, None], 0, states[-1]))
            x = highway * states + (1 - highway) * x
        return jnp.stack(last, axis=1), x


@jax.custom_vjp
def linear_recurrence(keep: Array, add: Array, first: Array) -> Array:
    """Return the `[T, ...]` states `h[t] = keep[t] * h[t - 1] + add[t]`, where `h[-1]` is `first`.

    An accelerator takes a parallel scan, in about `2 log T` stages. A CPU is faster step by step.
    """
    if len(keep) == 1:
        return keep * first + add
    return by_platform(
        lambda: _step_by_step(keep, add, first), lambda: _in_parallel(keep, add, first)
    )


def _step_by_step(keep: Array, add: Array, first: Array) -> Array:
    def advance(state: Array, step: _Step) -> tuple[Array, Array]:
        state = step[0] * state + step[1]
        return state, state

    return jax.lax.scan(advance, first, (keep, add))[1]


def _in_parallel(keep: Array, add: Array, first: Array) -> Array:
    def joined(earlier: _Step, later: _Step) -> _Step:
        return later[0] * earlier[0], later[0] * earlier[1] + later[1]

    kept, added = jax.lax.associative_scan(joined, (keep, add))
    states: Array = kept * first + added
    return states


def _forward(keep: Array, add: Array, first: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    states = linear_recurrence(keep, add, first)
    return states, (keep, first, states)


def _backward(saved: tuple[Array, Array, Array], change: Array) -> tuple[Array, Array, Array]:
    """Solve the same recurrence backwards in time.

    Left to itself, `by_platform` would give every platform the gradient of the CPU's loop.
    """
    keep, first, states = saved
    of_states = linear_recurrence(jnp.roll(keep[::-1], 1, 0), change[::-1], jnp.zeros_like(first))
    of_states, earlier = of_states[::-1], jnp.concatenate([first[None], states[:-1]])
    return of_states * earlier, of_states, of_states[0] * keep[0]


linear_recurrence.defvjp(_forward, _backward)
