"""The one network of PPO. Its carry is empty unless it has memory."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from factoriax.agents.networks.decoding import Decoder, Features
from factoriax.agents.networks.torsos import Torso, dense, first_layer, flat_inputs
from factoriax.agents.settings import AgentConfig

Carry = tuple[Array, ...]


class _Memory(nn.Module):
    """One step of a GRU, which forgets where an episode has just ended."""

    config: AgentConfig

    @nn.compact
    def __call__(self, state: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        hidden, ended = inputs
        state, output = nn.GRUCell(self.config.memory, dtype=self.config.dtype)(state, hidden)
        return jnp.where(ended[:, None], 0, state).astype(jnp.float32), output


class ActorCritic(nn.Module):
    config: AgentConfig
    decoder: Decoder | None
    num_actions: int

    def initial_carry(self, batch: int) -> Carry:
        towers = (1 + self.config.separate_critic) * bool(self.config.memory)
        return tuple(jnp.zeros((batch, self.config.memory)) for _ in range(towers))

    @nn.compact
    def __call__(
        self, carry: Carry, features: Features, ended: Array
    ) -> tuple[Carry, Array, Array]:
        """Logits and values for `[T, B]` steps. `ended` marks the last step of an episode."""
        config, (steps, batch) = self.config, ended.shape
        merged = jax.tree.map(lambda leaf: leaf.reshape(steps * batch, *leaf.shape[2:]), features)
        towers, states = [], []
        for index, first in enumerate(self._first_layers(merged)):
            hidden = Torso(config, self.decoder)(merged, first)
            if config.memory:
                scan = nn.scan(_Memory, variable_broadcast="params", split_rngs={"params": False})
                state, recalled = scan(config)(
                    carry[index], (hidden.reshape(steps, batch, -1), ended)
                )
                hidden = jnp.concatenate([hidden, recalled.reshape(steps * batch, -1)], axis=-1)
                states.append(state)
            towers.append(hidden)
        logits = dense(self.num_actions, config, 0.01)(towers[0]).reshape(steps, batch, -1)
        values = dense(1, config, 0.0)(towers[-1]).reshape(steps, batch)
        return tuple(states), logits.astype(jnp.float32), values.astype(jnp.float32)

    def _first_layers(self, features: Features) -> Sequence[Array | None]:
        """For each tower. Two MLPs read the same inputs, so one product serves both, and faster."""
        config = self.config
        if not config.separate_critic or config.torso == "cnn":
            return [None] * (1 + config.separate_critic)
        both = first_layer(flat_inputs(features, self.decoder), 2 * config.hidden[0], config)
        return jnp.split(both, 2, axis=-1)
